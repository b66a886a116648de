"""What can be checked of the GPU path without a GPU."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map_only

from benchmarks.plain.cdconv import EdgewiseEncoder
from protfad_dist.config.schema import Inputs
from protfad_dist.models.protfad import ProtFAD, Shape
from protfad_dist.predict.model import layout_of
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.loop import make_optimizer
from protfad_dist.train.protfad import ProtFadObjective
from protfad_dist.train.task import Task
from protfad_dist.train.vocabulary import domain_vocabulary
from tests.helpers import choices, featurized


def objective_for(data, **changes):
    settings = choices(data, **changes).settings()
    task = Task(data, settings.task, 1)
    domains = domain_vocabulary(data, task, None, settings)
    shape = Shape(task.outputs, data.manifest.embedder.width if data.manifest.embedder else 0, len(domains), 16, True)
    torch.manual_seed(0)
    network, stream = ProtFAD(shape, settings.network, settings.structure), ProteinStream(data, task.train.rows, 1e9)
    return ProtFadObjective(network, layout_of(shape, domains, settings.structure), task, (stream, stream), settings, 0)


@pytest.mark.parametrize("changes", [{"task": "ec"}, {"contrast.crop": "views"}, {"contrast.loss": "infonce"}], ids=str)
def test_a_step_never_reads_a_value_back_to_the_host(data, changes):
    """Meta tensors have shapes and no values, so any synchronisation, or a stray host tensor, is an error."""
    objective = objective_for(data, **changes)
    batch = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), next(objective.batches(0, 0)))
    sum(objective.to("meta")(batch).values()).backward()
    assert all(parameter.grad is not None for parameter in objective.parameters())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_on_real_chains_the_loss_follows_the_plain_forms(benchmarks, dtype):
    """The loss falls from 0.72 to 0.02. In float16 it is also scaled, as on a V100."""
    data = featurized("data", Inputs(benchmark=benchmarks / "ec", domains=benchmarks / "ec/domains.tsv", esm="none"))
    quiet = {f"{name}dropout": 0 for name in ("network.", "network.attention_", "structure.")}
    quiet |= {
        "task": "ec",
        "train.batch": 8,
        "train.drop_modality": 0,
        "train.optimizer": "sgd",
        "train.rate": 3,
        "train.weight_decay": 0,
    }
    ours, plain = objective_for(data, **quiet), objective_for(data, **quiet)
    plain.network.structure = EdgewiseEncoder(plain.settings.structure)
    plain.load_state_dict(ours.state_dict())
    curves = []
    for objective, own in ((ours, dtype), (plain, torch.float32)):
        engine = TorchEngine(objective, make_optimizer(objective, objective.settings.train), 10, own)
        curves.append(
            [engine.step(batch)["task"].item() for _, batch in zip(range(15), objective.batches(0, 0), strict=False)]
        )
    assert curves[1][-1] < 0.1 * curves[1][0]
    np.testing.assert_allclose(*curves, atol=0.025)  # the plain form itself moves by 0.003 with the thread count
