"""ESM-2: ours from sequences into shards, the peers' forward pass alone. The weights are random."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import psutil
import pyarrow as pa
import torch
from transformers import EsmConfig, EsmForMaskedLM

from benchmarks.measure import GPU, Timing, timed
from benchmarks.plain.esm import FairEsm, TransformersEsm
from protfad_dist.common.storage import Folder
from protfad_dist.compute.device import compute_dtype, default_device
from protfad_dist.config.schema import Machine
from protfad_dist.embedders.esm2 import VOCABULARY, read_esm
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.intake import sequence_model
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.proteins.records import Record, to_batch
from protfad_dist.runtime.ray import RayPool

UNIT = "residues"
WIDTH, LAYERS, PROTEINS, BATCH_TOKENS = (1280, 33, 8000, 16384) if GPU else (320, 6, 400, 2048)  # 650M, or 8M


def prepare(real, scratch):
    sizes = {
        "hidden_size": WIDTH,
        "intermediate_size": 4 * WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 20,
    }
    config = EsmConfig(
        vocab_size=33, pad_token_id=1, mask_token_id=32, position_embedding_type="rotary", token_dropout=True, **sizes
    )
    with default_device():
        EsmForMaskedLM(config).save_pretrained(scratch / "esm")
    torch.cuda.empty_cache()
    (scratch / "esm/vocab.txt").write_text("\n".join(VOCABULARY))
    sequences = pa.Table.from_batches(read_proteins(real / "ecoli/proteins.faa.gz"))["sequence"].to_pylist()
    sequences += [sequence[::-1] for sequence in sequences]  # enough for a steady rate on a GPU
    return scratch, list(dict.fromkeys(sequence[:1022] for sequence in sequences))[:PROTEINS]


def shard_jobs(folder, model, sequences, shard_size):
    folder.mkdir()
    records = to_batch(Record(str(number), sequence) for number, sequence in enumerate(sequences))
    plan = Plan(Catalog({folder: [records]}, folder), folder, shard_size)
    return [(Folder(folder), unit) for _, unit in plan.units(sequence_model(plan, str(model), "auto"))]


def ours(scratch, sequences):
    """One GPU needs one worker. Cores get an actor each, as in `protfad featurize`."""
    cores = psutil.cpu_count()
    warm_proteins, warm_shard = (256, 256) if GPU else (64, max(1, 32 // cores))
    shard_size = 1024 if GPU else PROTEINS // (8 * cores) + 1
    with nullcontext(LocalPool()) if GPU else RayPool(Machine()) as pool:
        list(pool.map("shard", shard_jobs(scratch / "warm", scratch / "esm", sequences[:warm_proteins], warm_shard)))
        jobs = shard_jobs(scratch / "timed", scratch / "esm", sequences, shard_size)
        seconds, _ = timed(lambda: list(pool.map("shard", jobs)))
        children = psutil.Process().children(recursive=True)
        actors = [child.memory_info().rss for child in children if "Worker" in child.name()]
    lengths = np.array([len(sequence) + 2 for sequence in sequences])
    flops = LAYERS * (24 * WIDTH**2 * lengths.sum() + 4 * WIDTH * (lengths**2).sum())
    return Timing(sum(map(len, sequences)), seconds, float(flops), sum(actors))


def peer(load, scratch, sequences):
    """On a CPU, in the better of float32 and half precision. On a GPU, in a second pass, as each shape costs once."""
    sequences = sequences[:: 2 if GPU else 1]
    batches = [[]]
    for sequence in sorted(sequences, key=len):
        if (len(batches[-1]) + 1) * (len(sequence) + 2) > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(sequence)
    trials = []
    for dtype in {compute_dtype(default_device())} | (set() if GPU else {torch.float32}):
        model = load(str(scratch / "esm"), default_device(), dtype)
        tokens = [model.tokens(batch) for batch in batches]
        _forward(model, tokens[: None if GPU else 1])
        trials.append((timed(partial(_forward, model, tokens[:: len(tokens) // 3]))[0], model, tokens))
    _, model, tokens = min(trials, key=lambda trial: trial[0])
    return Timing(sum(map(len, sequences)), timed(partial(_forward, model, tokens))[0])


def _forward(model, batches):
    for tokens in batches:
        model.states(tokens)


def _fair_esm(name, device, dtype):
    return FairEsm(read_esm(name), device, dtype)


def fair_esm(scratch, sequences):
    return peer(_fair_esm, scratch, sequences[::4])


SIDES = {"ours": ours, "transformers, SDPA": partial(peer, TransformersEsm), "fair-esm": fair_esm}
