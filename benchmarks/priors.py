"""Counting priors on as many proteins as Swiss-Prot has, drawn from the corpus."""

import numpy as np
import pyarrow as pa

from benchmarks.measure import Timing, timed
from benchmarks.plain.loops import priors_by_sets
from protfad_dist.common.arrays import owners, ragged
from protfad_dist.common.matrices import incidence
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.train.priors import conditional

UNIT = "proteins"
PROTEINS = 551_756


def corpus_matrices(real):
    """[proteins, domains] and [proteins, terms]."""
    table = pa.Table.from_batches(read_proteins(real / "corpus/uniprot.tsv.gz"))
    matrices = []
    for name in ("domains", "terms"):
        values, counts = ragged(table[name])
        distinct, columns = np.unique(values, return_inverse=True)
        matrices.append(incidence(owners(counts), columns, (len(table), len(distinct))))
    return matrices


def lists(matrix):
    return [columns.tolist() for columns in np.split(matrix.indices, matrix.indptr[1:-1])]


def prepare(real, scratch):
    domains, terms = corpus_matrices(real)
    drawn = np.random.default_rng(0).choice(np.flatnonzero(domains.sum(1)), PROTEINS)
    return domains[drawn], terms[drawn]


def ours(domains, terms):
    seconds, priors = timed(lambda: conditional(domains, terms))
    return Timing(PROTEINS, seconds, check=float(priors.data.sum(dtype=float)))


def baseline(domains, terms):
    as_lists = lists(domains), lists(terms)
    seconds, priors = timed(lambda: priors_by_sets(*as_lists))
    return Timing(PROTEINS, seconds, check=sum(priors.values()))


SIDES = {"ours": ours, "set intersections": baseline}
