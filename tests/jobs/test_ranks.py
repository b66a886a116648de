import json
from pathlib import Path

import psutil
import pytest
import torch

from protfad_dist.predict.model import Model
from tests.helpers import QUICK, ROOT, featurized, inputs_of, run, sets, started, trained, wait_until

TWO_RANKS = ["deepspeed", "--num_gpus", "2", ROOT / "jobs/train.py"]
NO_NOISE = {f"{name}dropout": 0 for name in ("network.", "network.attention_", "structure.", "pretrain.")}
NO_NOISE |= {"structure.noise": 0, "contrast.noise": 0}


def test_two_deepspeed_ranks_make_the_updates_of_one_process(proteome, small_esm):
    # With a fifth of the structures and an odd batch, a rank often holds one structure or none. The last batch has
    # one protein, which leaves a rank empty.
    structures = sorted((proteome / "structures").iterdir())[::3]
    text = {"entries": proteome / "entry.list", "text_model": "sentence-transformers/all-MiniLM-L6-v2"}
    data = featurized("data", inputs_of(proteome, small_esm, structures=structures, blocks=True, **text))
    chosen = NO_NOISE | {"task": "ec", "train.batch": 17, "pretrain.batch": 301, "pretrain.epochs": 2}
    chosen |= {"contrast.crop": "views", "contrast.weight": 1, "train.optimizer": "sgd", "pretrain.optimizer": "sgd"}
    one = Model.load(trained(data, "one", work=Path("work-one"), **chosen))
    run(*TWO_RANKS, "--data", "data", "--model", "two", *sets(QUICK | chosen))
    two = Model.load(Path("two"))
    for curve in ("history", "pretraining_history"):
        losses = [[epoch["loss"] for epoch in getattr(own.card, curve)] for own in (one, two)]
        assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    networks = (
        {name: tensor for name, tensor in own.tensors.items() if name.startswith("network")} for own in (one, two)
    )
    torch.testing.assert_close(*networks, atol=1e-3, rtol=1e-3)


def test_a_killed_rank_resumes_on_other_ranks_in_the_same_mlflow_run(data):
    chosen = {"train.epochs": 8, "machine.checkpoint_seconds": 0, "tracking.enabled": True, "machine.precision": "auto"}
    flags = ["--data", data.folder, "--model", "model", *sets(QUICK | chosen)]
    with started(*TWO_RANKS, *flags) as launcher:
        wait_until(lambda: list(Path("model").rglob("checkpoint.safetensors")))
        family = launcher.children(recursive=True)
        next(own for own in family if "--local_rank=1" in own.cmdline()).kill()
        assert launcher.wait(60) != 0
        assert not psutil.wait_procs(family, timeout=10)[1]
    run_id = json.loads(Path("model/checkpoints/run.json").read_text())["run_id"]
    assert "resuming at step" in run("protfad", "train", *flags)
    card = Model.load(Path("model")).card
    assert (card.run_id, len(card.history)) == (run_id, 8)
