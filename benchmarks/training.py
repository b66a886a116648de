"""ProtFAD training, go-cc `paper`: whole steps, with decoding, batching and the neighbour search."""

import os
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.utils._pytree import tree_map_only

from benchmarks.measure import GPU, Timing, count_flops, timed
from benchmarks.plain.cdconv import EdgewiseEncoder
from protfad_dist.compute.device import compute_dtype, default_device, keep_freed_memory
from protfad_dist.config.schema import Inputs, Training
from protfad_dist.config.sources import Choices
from protfad_dist.featurize.job import featurize
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.modalities import batches
from protfad_dist.modalities.modality import Blueprint, Shape
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.ops import kernels
from protfad_dist.runtime.deepspeed import join_ranks, leave_ranks
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train import examples, protfad
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.loop import make_engine, make_optimizer
from protfad_dist.train.task_data import TaskData
from protfad_dist.train.vocabulary import domain_vocabulary

UNIT = "proteins"
BATCH, WARM_UP, STEPS = (64, 10, 40) if GPU else (8, 2, 16)
EPOCH = 30_000  # proteins, as in the published recipe


def prepare(real, scratch):
    """Every eighth E. coli protein, with its structure and domains, and a random vector as wide as ESM-2 650M's."""
    records = pa.Table.from_batches(read_proteins(real / "ecoli/proteins.faa.gz")).to_pylist()[::8]
    (scratch / "sample.faa").write_text("".join(f">{record['protein']}\n{record['sequence']}\n" for record in records))
    vectors = np.random.default_rng(0).normal(size=(len(records), 1280))
    pq.write_table(
        pa.table({"protein": [record["protein"] for record in records], "embedding": list(vectors)}), scratch / "v"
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


class Repeated(ProteinStream):
    """The sample, drawn again and again."""

    def batches(self, size, rng=None, skip=0):
        while True:
            places = rng.choice(len(self.rows), size, replace=False)
            yield places, self._held.take(places)


def use_plain_encoder(network, settings):
    """On a GPU it gets our neighbour lists for nothing, since a search in stock torch would slow it."""
    network.structure = EdgewiseEncoder(settings.structure)
    network.structure.searches = not GPU
    if not GPU:  # our own search is then given nothing to find
        no_neighbours = settings.structure.model_copy(update={"radii": [0.01]})
        network.blueprint = replace(network.blueprint, structure=no_neighbours)
    examples.collate = lambda *arguments, size, static: batches.collate(*arguments, size=size)


def objective_for(folder, plain, batch=BATCH):
    data = Data(folder)
    settings = Choices({"preset": "paper", "task": "go-cc", "train.batch": batch}).settings()
    task_data = TaskData(data, data.task("go-cc"), Training(min_proteins=1))
    domains = domain_vocabulary(data, task_data, None, settings)
    shape = Shape(task_data.outputs, 1280, len(domains), 768, True)
    torch.manual_seed(0)
    network = ProtFAD(Blueprint(shape, settings.network, settings.structure, domains))
    if plain:
        use_plain_encoder(network, settings)
    stream = Repeated(data, task_data.train.rows, 1e10)
    objective = protfad.ProtFadObjective(network, task_data, protfad.Streams(stream, stream), settings, 0)
    objective.to(default_device())
    return objective, make_optimizer(objective, settings.train)


def run(objective, engine, warm_up=WARM_UP, number=STEPS):
    stream = objective.batches(0, 0)

    def steps(number):
        for _ in range(number):
            engine.step(next(stream))

    first = timed(lambda: steps(warm_up))[0]
    return Timing(number * BATCH, timed(lambda: steps(number))[0], note=f"first {warm_up} steps: {first:.1f} s")


def ours(folder, precision="auto"):
    """On a GPU it runs two epochs and times the second, as CUDA graphs are recorded in the first."""
    if find_spec("deepspeed"):
        os.environ |= {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}
    keep_freed_memory()
    factory = join_ranks()
    objective, optimizer = objective_for(folder, plain=False)
    engine = make_engine(factory, objective, optimizer, 10, compute_dtype(default_device(), precision))
    if kernels.usable(default_device()):
        timing = run(objective, engine, EPOCH // BATCH, EPOCH // BATCH)
    else:
        timing = run(objective, engine)
    some = [move_to_meta(batch) for batch in islice(objective.batches(0, 0), WARM_UP, WARM_UP + STEPS)]
    forward = count_flops(lambda: [objective.to("meta")(batch) for batch in some])
    leave_ranks()
    flops = 3 * forward / (STEPS * BATCH) * timing.items
    return replace(timing, flops=flops, note=f"{factory.__name__}; {timing.note}")


def move_to_meta(batch):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), batch)


def as_on_a_v100(folder):
    os.environ["PROTFAD_KERNELS"] = "0"
    torch.cuda.set_per_process_memory_fraction(min(1, 15 * 2**30 / torch.cuda.mem_get_info()[1]))
    return ours(folder, "float16")


def baseline(folder):
    os.environ["PROTFAD_KERNELS"] = "0"
    objective, optimizer = objective_for(folder, plain=True)
    return run(objective, TorchEngine(objective, optimizer, 10, torch.float32))


SIDES = {"ours": ours, "edge-wise PyG, float32": baseline}
SIDES |= {"ours, stock operators, float16, 15 GiB": as_on_a_v100} if GPU else {}
