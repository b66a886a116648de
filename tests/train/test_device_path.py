"""The path of a GPU: on one if it is there, and as far as it goes without."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.utils._pytree import tree_map_only

from benchmarks.plain.cdconv import EdgewiseEncoder
from protfad_dist.compute.device import default_device
from protfad_dist.compute.loader import Loader
from protfad_dist.config.schema import Inputs, Training
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.models.trained import Model
from protfad_dist.ops import edges
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.blueprint import plan_network
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.graphs import GraphedEngine
from protfad_dist.train.loop import make_engine, make_optimizer
from protfad_dist.train.protfad import ProtFadObjective, Streams
from protfad_dist.train.task_data import TaskData
from tests.helpers import choices, featurized, trained

NO_DROPOUT = {f"{name}dropout": 0 for name in ("network.", "network.attention_", "structure.")}


def objective_for(data, **changes):
    settings = choices(data, **changes).settings()
    task_data = TaskData(data, data.task(settings.task), Training(min_proteins=1))
    blueprint, _ = plan_network(data, task_data, None, settings)
    torch.manual_seed(0)
    network = ProtFAD(replace(blueprint, network=settings.network))
    stream = ProteinStream(data, task_data.train.rows, 1e9)
    return ProtFadObjective(network, task_data, Streams(stream, stream), settings, 0).to(default_device())


@pytest.mark.parametrize("changes", [{"task": "ec"}, {"contrast.crop": "views"}, {"contrast.loss": "infonce"}], ids=str)
def test_a_step_never_reads_a_value_back_to_the_host(data, changes):
    """Meta tensors have shapes and no values, so any synchronisation, or a stray host tensor, is an error."""
    objective = objective_for(data, **changes)
    batch = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), next(objective.batches(0, 0)))
    sum(objective.to("meta")(batch).values()).backward()
    assert all(parameter.grad is not None for parameter in objective.parameters())


# In half precision, activations near zero change sides, which moves the gradient of eight proteins by a tenth or two.
@pytest.mark.parametrize(
    ("dtype", "gradient_error"), [(torch.float32, 0.01), (torch.float16, 0.2), (torch.bfloat16, 0.4)]
)
def test_on_real_chains_the_loss_follows_the_plain_forms(benchmarks, dtype, gradient_error, monkeypatch):
    """The loss falls from 0.72 to 0.02. In float16 it is scaled and the edges are spread, as on a V100."""
    if dtype == torch.float16:
        monkeypatch.setattr(edges, "_sorted", edges._spread)
    data = featurized("data", Inputs(benchmark=benchmarks / "ec", domains=benchmarks / "ec/domains.tsv", esm="none"))
    quiet = NO_DROPOUT | {
        "task": "ec",
        "contrast.noise": 0,
        "train.batch": 8,
        "train.drop_modality": 0,
        "train.optimizer": "sgd",
        "train.rate": 3,
        "train.weight_decay": 0,
    }
    ours, plain = objective_for(data, **quiet), objective_for(data, **quiet)
    plain.network.structure = EdgewiseEncoder(plain.settings.structure).to(default_device())
    plain._examples = Loader(replace(plain._examples._make, static=False), default_device())
    fast = make_engine(TorchEngine, ours, make_optimizer(ours, ours.settings.train), 10, dtype)
    optimizer = torch.optim.SGD(plain.parameters(), 1)
    exact, losses = TorchEngine(plain, optimizer, 10, torch.float32), []
    before = torch.zeros(())
    for batch, plain_batch in islice(zip(ours.batches(0, 0), plain.batches(0, 0), strict=True), 15):
        plain.load_state_dict(ours.state_dict())  # at this rate, rounding alone would soon part two runs
        start = parameters_to_vector(ours.network.structure.parameters())
        losses.append([engine.step(given)["task"].item() for engine, given in ((fast, batch), (exact, plain_batch))])
        step, plain_step = (
            parameters_to_vector(objective.network.structure.parameters()) - start for objective in (ours, plain)
        )
        # Our optimiser has momentum and a rate of 3; the plain one takes the gradient as it is.
        gradient, before = (step - 0.9 * before) / 3, step
        assert (gradient - plain_step).norm() < gradient_error * plain_step.norm()
    fast_losses, plain_losses = np.transpose(losses)
    assert plain_losses[-1] < 0.1 * plain_losses[0]
    np.testing.assert_allclose(fast_losses, plain_losses, rtol=0.01)


@pytest.mark.parametrize(
    "changes",
    [{"train.optimizer": "sgd", "contrast.loss": "infonce"}, {"contrast.crop": "views", "network.pooling": "mean"}],
    ids=str,
)
def test_cuda_graphs_make_the_updates_of_plain_steps(gpu, data, changes):
    """With dropout, noise and a changing rate, all of which a graph must take anew."""
    curves = []
    for graphed in (True, False):
        objective = objective_for(data, **changes | {"train.batch": 16})
        optimizer = make_optimizer(objective, objective.settings.train)
        engine = TorchEngine(objective, optimizer, 10, torch.float32)
        engine, losses = GraphedEngine(engine, optimizer) if graphed else engine, []
        for step, batch in enumerate(batch for epoch in range(4) for batch in objective.batches(epoch, 0)):
            torch.manual_seed(step)
            for group in optimizer.param_groups:
                group["lr"] = 1e-3 * (1 + step % 3)
            losses.append(sum(engine.step(batch).values()).item())
        assert not graphed or len(engine._graphs) < step / 2
        curves.append(losses)
    np.testing.assert_allclose(*curves, atol=2e-3)


def assert_learns(data, preset, precision):
    chosen = {"preset": preset, "machine.precision": precision, "train.epochs": 15, "pretrain.epochs": 100}
    if preset == "tiny":  # it has no transfers, so its network must do all
        chosen |= {"train.epochs": 40, "network.width": 128}
    card = Model.load(trained(data, "model", **chosen)).card
    assert card.pretraining_history[-1]["loss"] < card.pretraining_history[0]["loss"]
    assert card.validation["fmax as given"] > 0.8


@pytest.mark.parametrize(
    ("preset", "precision", "kernels"),
    [("best", "auto", "1"), ("tiny", "float16", "1"), ("best", "float16", "0"), ("domain-pfp", "auto", "1")],
)
def test_a_model_learns_on_a_gpu(gpu, data, monkeypatch, preset, precision, kernels):
    monkeypatch.setenv("PROTFAD_KERNELS", kernels)
    assert_learns(data, preset, precision)


def test_the_tiny_model_reaches_the_same_bound_on_a_cpu(data):
    assert_learns(data, "tiny", "float32")


def test_loading_in_worker_processes_changes_nothing(data, monkeypatch):
    plain = Model.load(trained(data, "plain")).card.history
    monkeypatch.setattr("protfad_dist.train.protfad.spare_cores", lambda *_: 2)
    loaded = Model.load(trained(data, "loaded")).card.history
    for name in ("loss", "valid_fmax"):
        assert [row[name] for row in loaded] == pytest.approx([row[name] for row in plain], rel=1e-3)
