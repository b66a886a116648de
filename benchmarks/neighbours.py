"""Domain-PFP's vote of 1,000 neighbours: 5,000 queries on 100,000 proteins.

The proteins are the corpus's, over random domain rows, each moved a little so that no two are the same.
"""

import numpy as np

from benchmarks.measure import Timing, timed
from benchmarks.plain.loops import neighbour_scores
from benchmarks.priors import corpus_matrices
from protfad_dist.evidence.nearest import Neighbours, mean_rows

UNIT = "queries"
QUERIES = 5000
PROTEINS = 100_000
WIDTH = 256
TERMS = 5000
K = 1000
BASELINE_QUERIES = 500  # its time is linear in them


def prepare(real, scratch):
    (domains, terms) = corpus_matrices(real)
    rng = np.random.default_rng(0)
    drawn = rng.choice(np.flatnonzero(domains.sum(1)), QUERIES + PROTEINS)
    vectors = mean_rows(domains[drawn], rng.standard_normal((domains.shape[1], WIDTH), np.float32))
    vectors += 0.05 * rng.standard_normal(vectors.shape, np.float32)
    return vectors[:QUERIES], vectors[QUERIES:], terms[drawn[QUERIES:]][:, np.argsort(-terms.sum(0))[:TERMS]]


def ours(queries, vectors, labels):
    def work():
        neighbours = Neighbours(vectors, labels)
        return neighbours.vote(*neighbours.nearest(queries, K))

    seconds, scores = timed(work)
    return Timing(QUERIES, seconds, 2 * QUERIES * PROTEINS * WIDTH, check=float(scores[:BASELINE_QUERIES].sum()))


def baseline(queries, vectors, labels):
    terms_of = np.split(labels.indices, labels.indptr[1:-1])
    seconds, scores = timed(lambda: neighbour_scores(queries[:BASELINE_QUERIES], vectors, terms_of, TERMS, K))
    return Timing(BASELINE_QUERIES, seconds, check=scores.sum())


SIDES = {"ours": ours, "cdist and a loop": baseline}
