import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import torch

from protfad_dist.models.trained import Model
from tests.helpers import (
    NO_NOISE,
    QUICK,
    ROOT,
    all_end,
    featurized,
    inputs_of,
    rows_of,
    run,
    run_id_of,
    sets,
    started,
    trained,
    wait_until,
)

LAUNCHER = ["deepspeed", "--num_gpus", "2"]
TWO_RANKS = [*LAUNCHER, ROOT / "jobs/train.py"]


def test_two_deepspeed_ranks_make_the_updates_of_one_process(proteome, small_esm):
    # With a fifth of the structures and an odd batch, a rank often holds one structure or none. The last batch has
    # one protein, which leaves a rank empty.
    structures = sorted((proteome / "structures").iterdir())[::3]
    text = {"entries": proteome / "entry.list", "text_model": "sentence-transformers/all-MiniLM-L6-v2"}
    data = featurized("data", inputs_of(proteome, small_esm, structures=structures, blocks=True, **text))
    chosen = NO_NOISE | {"task": "ec", "train.batch": 17, "pretrain.batch": 301, "pretrain.epochs": 2}
    chosen |= {"contrast.crop": "views", "contrast.weight": 1, "train.optimizer": "sgd", "pretrain.optimizer": "sgd"}
    one = Model.load(trained(data, "one", work=Path("work-one"), **chosen))
    Path("temporary").mkdir()
    Path("temporary/protfad-ranks-999999999-1.0").touch()  # of ranks that were killed
    env = os.environ | {"TMPDIR": str(Path("temporary").resolve())}
    run(*TWO_RANKS, "--data", "data", "--model", "two", *sets(QUICK | chosen), env=env)
    assert not any(Path("temporary").glob("protfad-*"))
    two = Model.load(Path("two"))
    for curve in ("history", "pretraining_history"):
        losses = [[epoch["loss"] for epoch in getattr(model.card, curve)] for model in (one, two)]
        assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    networks = (
        {name: tensor for name, tensor in model.tensors.items() if name.startswith("network")} for model in (one, two)
    )
    torch.testing.assert_close(*networks, atol=1e-3, rtol=1e-3)


def test_stopped_and_killed_ranks_resume_on_other_ranks_in_the_same_mlflow_run(data):
    chosen = {"train.epochs": 30, "tracking.enabled": True, "machine.precision": "auto", "network.structure": False}
    chosen |= {"network.domain_table": "learnt", "train.batch": 4}
    flags = ["--data", data.folder, "--model", "model", *sets(QUICK | chosen)]
    checkpoint = Path("model/checkpoints/network-0/checkpoint.safetensors")
    with started(*TWO_RANKS, *flags, "--set", "machine.checkpoint_seconds=1000") as launcher:
        wait_until(lambda: Path("model/checkpoints/run.json").exists() and logged_metrics())
        family = launcher.children(recursive=True)
        launcher.terminate()  # which DeepSpeed passes on to nobody
        assert all_end(family)
    run_id, stopped = run_id_of(Path("model/checkpoints/run.json")), checkpoint.stat().st_mtime_ns

    with started(*TWO_RANKS, *flags, "--set", "machine.checkpoint_seconds=0") as launcher:
        wait_until(lambda: checkpoint.stat().st_mtime_ns != stopped)
        family = launcher.children(recursive=True)
        next(process for process in family if "--local_rank=1" in process.cmdline()).kill()
        assert launcher.wait(60) != 0
        assert all_end(family)
    assert "resuming at step" in run("protfad", "train", *flags, "--set", "machine.checkpoint_seconds=1000")
    card = Model.load(Path("model")).card
    assert (card.run_id, len(card.history)) == (run_id, 30)


def test_ranks_wait_for_the_first_beyond_the_time_limit_of_a_collective(data):
    """Alone, it waits for another job's domain embeddings, calibrates, and evaluates."""
    flags = ["--data", data.folder, "--task", "go-mf", "--variant", "full", "--seeds", 1, "--out", "out"]
    output = run(*LAUNCHER, ROOT / "tests/jobs/slow_first_rank.py", "study", *flags, *sets(QUICK))
    assert "Waiting for another job, which is writing work/fad/" in output
    assert len(rows_of("out/study.tsv")) == 1


def logged_metrics():
    with closing(sqlite3.connect("mlflow.db")) as database:
        return database.execute("select count(*) from metrics").fetchone()[0]


def test_a_process_killed_within_a_checkpoint_and_then_terminated_ends_bit_exact(data):
    chosen = {"train.epochs": 6, "network.domain_table": "learnt"}
    command = ["protfad", "train", "--data", data.folder, "--model", "model", *sets(QUICK | chosen)]
    command += ["--set", "machine.checkpoint_seconds=0"]
    folder = Path("model/checkpoints/network-0")
    with started(*command) as process:
        wait_until((folder / "checkpoint.safetensors").exists)
        while not any(folder.glob(".*.partial")):
            process.resume()
            time.sleep(0.002)
            process.suspend()
            wait_until(lambda: process.status() == psutil.STATUS_STOPPED, pause=0)
        process.kill()
    killed = (folder / "checkpoint.safetensors").stat().st_mtime_ns
    with started(*command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: (folder / "checkpoint.safetensors").stat().st_mtime_ns != killed)
        process.terminate()
        assert "the same command goes on from here" in process.communicate(timeout=30)[1]
    assert process.returncode == 1
    resumed, clean = (Model.load(trained(data, name, **chosen)).tensors for name in ("model", "clean"))
    torch.testing.assert_close(resumed, clean, atol=0, rtol=0)
    assert not any(Path("model").rglob("*.partial"))
