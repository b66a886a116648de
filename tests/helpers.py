import csv
import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import torch

from protfad_dist.config.schema import Inputs
from protfad_dist.config.sources import Choices
from protfad_dist.featurize.job import featurize
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.modalities.structure import Chains
from protfad_dist.ops.geometry import Nodes, build_levels, chain_frames
from protfad_dist.shards.reader import Data

ROOT = Path(__file__).parents[1]
QUICK = {
    "task": "go-mf",
    "preset": "tiny",
    "tracking.enabled": False,
    "machine.precision": "float32",
    "network.width": 32,
    "pretrain.width": 16,
    "pretrain.epochs": 10,
    "pretrain.min_steps": 0,
    "train.epochs": 2,
}
NO_NOISE = {f"{name}dropout": 0 for name in ("network.", "network.attention_", "structure.", "pretrain.")}
NO_NOISE |= {"structure.noise": 0, "contrast.noise": 0}


def inputs_of(proteome, esm, **changes):
    files = {"proteins": "proteins.faa", "domains": "interproscan.tsv", "structures": "structures"}
    files |= {"labels": "labels.tsv", "splits": "splits.tsv", "ontology": "go.obo"}
    return Inputs(**{name: proteome / file for name, file in files.items()} | {"esm": esm, "shard_size": 64} | changes)


def featurized(folder, inputs):
    featurize(Path(folder), inputs, LocalPool())
    return Data(Path(folder))


def choices(data, model=None, **changes):
    return Choices(QUICK | {"data": data.folder, "model": model} | changes)


def trained(data, model, **changes):
    """The folder of the model."""
    from protfad_dist.workflows.runs import Launch
    from protfad_dist.workflows.train import train

    return train(choices(data, Path(model), **changes), Launch()).folder


def pretrained(data, settings):
    """The folder of the domain embeddings."""
    from protfad_dist.workflows.pretrain import require_pretrained
    from protfad_dist.workflows.runs import Launch

    return require_pretrained(data, settings, Launch())


def evaluated(settings, out="out", **question):
    """The content of metrics.json."""
    from protfad_dist.workflows.evaluate import Question, evaluate

    return evaluate(settings, Question(Path(out), **question)).metrics


def chains(lengths, radii, static, dtype=np.float32):
    rng, owner = np.random.default_rng(0), np.repeat(np.arange(len(lengths)), lengths)
    position = np.cumsum(rng.normal(0, 2.2, (len(owner), 3)), axis=0, dtype=dtype)
    index = np.concatenate([np.sort(rng.choice(length + 5, length, replace=False)) for length in lengths])  # with gaps
    levels = build_levels(
        Nodes(position, chain_frames(position, np.array(lengths)), index, owner), len(lengths), radii, static
    )
    residue = torch.arange(len(levels[0].owner)) % 21
    return Chains(residue, levels, torch.ones(len(lengths), dtype=torch.bool))


def sets(values):
    return [word for key, value in values.items() for word in ("--set", f"{key}={value}")]


def protfad(*words):
    """The exit status of a command, run in this process."""
    from protfad_dist.cli import main

    return main([str(word) for word in words])


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def rows_of(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def run_id_of(record):
    """Of the one run in ./mlflow.db that has this file's key."""
    from mlflow import MlflowClient

    client, key = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}"), json.loads(record.read_text())["key"]
    experiment = client.get_experiment_by_name("protfad").experiment_id
    (found,) = client.search_runs([experiment], f"tags.`protfad.key` = '{key}'")
    return found.info.run_id


def all_end(processes, seconds=30):
    """A zombie has ended, and only waits for whoever adopted it."""

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return wait_until(lambda: not any(map(runs, processes)), seconds)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(*words, grace=20, **options):
    """A process that is ended with its children when the block ends."""
    process = psutil.Popen([str(word) for word in words], **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            psutil.wait_procs([process], timeout=grace)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
