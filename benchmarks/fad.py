"""FAD pretraining at the paper's size. The corpus's priors are repeated up to it; the text vectors are random."""

from itertools import chain, count

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch_geometric.loader import DataLoader

from benchmarks.measure import GPU, Timing, timed
from benchmarks.plain.fad import PairSamples, PlainFad
from benchmarks.priors import corpus_matrices
from protfad_dist.compute.device import compute_dtype, default_device, keep_freed_memory
from protfad_dist.config.schema import Pretraining
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.fad import FadObjective
from protfad_dist.train.loop import make_engine, make_optimizer
from protfad_dist.train.priors import Priors, conditional

UNIT = "pairs"
DOMAINS = 31_929
TERMS = 28_944
SETTINGS = Pretraining()
WARM_UP, STEPS = (16, 40) if GPU else (2, 2)


def prepare(real, scratch):
    probability = conditional(*corpus_matrices(real))
    probability = probability[np.arange(DOMAINS) % probability.shape[0]]
    probability.resize(DOMAINS, TERMS)
    text = np.random.default_rng(0).normal(size=(DOMAINS, SETTINGS.width)).astype(np.float16)
    hidden = sparse.csr_array(probability.shape, dtype=bool)
    return (Priors(np.arange(DOMAINS), [""] * TERMS, probability, hidden, text, pa.table({})),)


def run(engine, batches, after_step=lambda: None):
    def steps(number):
        for _ in range(number):
            engine.step(next(batches))
            after_step()

    steps(WARM_UP)
    return timed(lambda: steps(STEPS))[0]


def ours(priors):
    keep_freed_memory()
    objective = FadObjective(priors, SETTINGS, 0).to(default_device())
    optimizer = make_optimizer(objective, SETTINGS)
    dtype = compute_dtype(default_device())
    engine = make_engine(TorchEngine, objective, optimizer, SETTINGS.clip, dtype)
    batches = chain.from_iterable(objective.batches(epoch, 0) for epoch in count())
    seconds = run(engine, batches, objective.after_step)
    distinct = len(next(objective.batches(0, 0)).distinct)
    width = SETTINGS.width
    flops = 6 * (distinct**2 * width + 2 * distinct * 4 * width**2 + SETTINGS.batch * width * 128)
    return Timing(STEPS * SETTINGS.batch, seconds, STEPS * flops)


def baseline(priors):
    pairs = priors.probability.tocoo()
    columns = np.tile(pairs.row, 2), np.append(pairs.col, np.random.default_rng(0).integers(TERMS, size=pairs.nnz))
    targets = torch.tensor(np.append(pairs.data, 0 * pairs.data))
    samples = PairSamples(
        *(torch.tensor(column).long() for column in columns), targets, torch.tensor(priors.text).float()
    )
    loader = DataLoader(
        samples, SETTINGS.batch, shuffle=True, num_workers=8 * GPU, multiprocessing_context="fork" if GPU else None
    )
    batches = (batch.to(default_device()) for batch in loader)
    model = PlainFad(DOMAINS, TERMS, SETTINGS.width).to(default_device())
    engine = TorchEngine(model, make_optimizer(model, SETTINGS), SETTINGS.clip, torch.float32)
    return Timing(STEPS * SETTINGS.batch, run(engine, batches))


SIDES = {"ours": ours, "sample objects, full matrix, float32": baseline}
