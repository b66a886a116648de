"""ProtFAD training, go-cc `paper`: whole steps, with decoding, batching and the neighbour search."""

import os
from dataclasses import replace
from itertools import chain, count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from benchmarks.measure import GPU, Timing, count_flops, timed
from benchmarks.plain.cdconv import EdgewiseEncoder
from protfad_dist.bio.proteins import read_proteins
from protfad_dist.config.schema import Inputs
from protfad_dist.config.sources import Choices
from protfad_dist.featurize.job import featurize
from protfad_dist.featurize.worker import LocalPool
from protfad_dist.models.protfad import ProtFAD, Shape
from protfad_dist.ops.device import compute_dtype, default_device, keep_freed_memory
from protfad_dist.predict.model import layout_of
from protfad_dist.shards import batches
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train import protfad
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.loop import make_optimizer
from protfad_dist.train.task import Task
from protfad_dist.train.vocabulary import domain_vocabulary

UNIT = "proteins"
BATCH, WARM_UP, STEPS = (64, 10, 40) if GPU else (8, 1, 5)


def prepare(real, scratch):
    """Every fourth E. coli protein, with its structure and domains, and a random vector as wide as ESM-2 650M's."""
    records = pa.Table.from_batches(read_proteins(real / "ecoli/proteins.faa.gz")).to_pylist()[::4]
    (scratch / "sample.faa").write_text("".join(f">{own['protein']}\n{own['sequence']}\n" for own in records))
    vectors = np.random.default_rng(0).normal(size=(len(records), 1280))
    pq.write_table(
        pa.table({"protein": [own["protein"] for own in records], "embedding": list(vectors)}), scratch / "v"
    )
    files = {
        "domains": "ecoli/interproscan.tsv.gz",
        "structures": "ecoli/structures.tar.xz",
        "labels": "ecoli/uniprot.tsv.gz",
    }
    files |= {"splits": "corpus/splits.tsv.gz", "ontology": "corpus/go-basic.obo.gz"}
    inputs = Inputs(
        proteins=scratch / "sample.faa", embeddings=scratch / "v", **{k: real / v for k, v in files.items()}
    )
    featurize(scratch / "data", inputs, LocalPool())
    return (scratch / "data",)


def objective_for(folder, plain, batch=BATCH):
    data, settings = Data(folder), Choices({"preset": "paper", "task": "go-cc", "train.batch": batch}).settings()
    task = Task(data, "go-cc", 1)
    domains = domain_vocabulary(data, task, None, settings)
    shape = Shape(task.outputs, 1280, len(domains), 768, True)
    torch.manual_seed(0)
    network, layout = (
        ProtFAD(shape, settings.network, settings.structure),
        layout_of(shape, domains, settings.structure),
    )
    if plain:  # it searches by itself, and takes no padding
        network.structure, layout = EdgewiseEncoder(settings.structure), replace(layout, radii=(0.01,))
        protfad.collate = lambda *arguments, static: batches.collate(*arguments)
    stream = ProteinStream(data, task.train.rows, 1e10)
    objective = protfad.ProtFadObjective(network, layout, task, (stream, stream), settings, 0).to(default_device())
    return objective, make_optimizer(objective, settings.train)


def run(objective, engine):
    stream = chain.from_iterable(objective.batches(epoch, 0) for epoch in count())

    def steps(number):
        return sum(engine.step(batch := next(stream)) and batch.batch.real.sum() for _ in range(number))

    steps(WARM_UP)
    seconds, proteins = timed(lambda: steps(STEPS))
    return Timing(int(proteins), seconds)


def ours(folder):
    from protfad_dist.runtime.deepspeed import ranks

    os.environ |= {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}
    keep_freed_memory()
    with ranks() as engine:
        objective, optimizer = objective_for(folder, plain=False)
        timing = run(objective, engine(objective, optimizer, 10, compute_dtype(default_device())))
        with torch.no_grad():
            forward = count_flops(
                lambda: [objective(b) for _, b in zip(range(2), objective.batches(0, WARM_UP), strict=False)]
            )
    return replace(timing, flops=3 * forward / (2 * BATCH) * timing.items)


def baseline(folder):
    objective, optimizer = objective_for(folder, plain=True)
    return run(objective, TorchEngine(objective, optimizer, 10, torch.float32))


SIDES = {"ours": ours, "edge-wise PyG, float32": baseline}
