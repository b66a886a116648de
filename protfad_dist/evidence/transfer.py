"""Scores by transfer: from domain neighbours, homologues, interaction partners, priors and mappings."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.ontology import co_occurrence, incidence
from protfad_dist.common.arrays import owners, positions, ragged, sorted_positions

ZERO_DISTANCE_WEIGHT = 1000.0
CHUNK_CELLS = 1 << 25
ROUNDING = 2e-5  # of a float32 product, relative to the squared lengths, with room to spare
PRIOR_STRENGTH = 1.0  # proteins' worth of doubt in what a rare domain's few proteins have in common


class Evidence(NamedTuple):
    scores: list[np.ndarray]  # each [proteins, terms]; the first is the source's answer
    strength: np.ndarray  # [proteins], 0 to 1; 0 where it has no answer

    def at(self, rows: np.ndarray, columns: np.ndarray) -> "Evidence":
        """One value for each pair."""
        cells = rows * self.scores[0].shape[1] + columns
        return Evidence([scores.take(cells) for scores in self.scores], self.strength[rows])


def weighted_share(weights: sparse.csr_array, labels: sparse.csr_array) -> np.ndarray:
    """The share of each row's weight [proteins, reference] that lies on proteins with each term."""
    totals = weights.sum(1)[:, None]
    return np.asarray(
        (weights.astype(np.float32, copy=False) @ labels).toarray() / np.where(totals > 0, totals, 1), np.float32
    )


def partner_weights(
    query: np.ndarray, target: np.ndarray, weight: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """The greatest weight of each pair. A pair with a negative member is left out."""
    order = np.flatnonzero((query >= 0) & (target >= 0))
    order = order[np.argsort(-weight[order], kind="stable")]
    first = order[np.unique(query[order] * shape[1] + target[order], return_index=True)[1]]
    return sparse.csr_array((weight[first].astype(np.float32), (query[first], target[first])), shape=shape)


def greatest(weights: sparse.csr_array) -> np.ndarray:
    """Of each row; 0 for an empty one."""
    best = np.zeros(weights.shape[0])
    np.maximum.at(best, owners(np.diff(weights.indptr)), weights.data)
    return best


def row_maxima(weights: sparse.csr_array, values: sparse.csr_array) -> np.ndarray:
    """[i, t]: the greatest weights[i, j] * values[j, t]."""
    picked, best = values[weights.indices], np.zeros((weights.shape[0], values.shape[1]), np.float32)
    pair = owners(np.diff(picked.indptr))
    cells = owners(np.diff(weights.indptr))[pair] * values.shape[1] + picked.indices
    np.maximum.at(best.ravel(), cells, (weights.data[pair] * picked.data).astype(np.float32))
    return best


def domain_matrix(lists: pa.ChunkedArray, entries: np.ndarray, rows: np.ndarray, size: int) -> sparse.csr_array:
    """[proteins, domain rows], true once for each distinct known domain."""
    numbers, counts = ragged(lists)
    found = sorted_positions(numbers, entries)
    return incidence(owners(counts)[found >= 0], rows[found[found >= 0]], (len(counts), size))


def mean_rows(domains: sparse.csr_array, table: np.ndarray) -> np.ndarray:
    """A protein as the mean of its domains' rows; zeros if it has none."""
    counts = np.maximum(np.diff(domains.indptr), 1).astype(np.float32)
    return np.asarray(domains.astype(np.float32) @ table / counts[:, None])


class Neighbours:
    """Domain-PFP's predictor: the k nearest training proteins, weighted by inverse Euclidean distance."""

    def __init__(self, vectors: np.ndarray, labels: sparse.csr_array) -> None:
        self.vectors, self.labels = vectors, labels.astype(np.float32)
        # With a 1 after each query, one product gives |v|² - 2 q·v, which orders the vectors as their distance does.
        self._extended = np.column_stack([-2 * vectors, np.einsum("ij,ij->i", vectors, vectors)])

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weights, both [queries, k], nearest first."""
        k, step = min(k, len(self.vectors)), max(1, CHUNK_CELLS // max(1, len(self.vectors)))
        rows, squared = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
        products = np.empty((min(step, len(queries)), len(self.vectors)), np.float32)
        group = max(1, len(self.vectors) // (4 * k + 512))
        for start in range(0, len(queries), step):
            chunk = np.pad(queries[start : start + step], [(0, 0), (0, 1)], constant_values=1)
            partial = np.matmul(chunk, self._extended.T, out=products[: len(chunk)])  # on AMD, faster than torch's MKL
            # The k-th least of the minima of groups lets through the k nearest and only a few more.
            minima = partial[:, : partial.shape[1] // group * group].reshape(len(chunk), group, -1).min(1)
            bounds = np.partition(minima, k - 1)[:, k - 1]
            for query, (own, bound) in enumerate(zip(partial, bounds, strict=True), start):
                rows[query], squared[query] = self._closest(queries[query], own, bound, k)
        return rows, np.divide(1, np.sqrt(squared), out=np.full_like(squared, ZERO_DISTANCE_WEIGHT), where=squared > 0)

    def _closest(self, query: np.ndarray, partial: np.ndarray, bound: float, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The product's rounding varies with the batch, so the distances where it would matter are computed directly.

        Those are the ones near zero, whose weights are large, and ties for the last place, which go to the earlier row.
        """
        square = query @ query
        slack = ROUNDING * (2 * square + bound)
        found = np.flatnonzero(partial <= bound + slack)
        squared = partial[found] + square
        last = np.partition(squared, k - 1)[k - 1]
        redo = np.flatnonzero((squared <= 1e-3 * square) | (np.abs(squared - last) <= slack))
        squared[redo] = np.square(self.vectors[found[redo]] - query).sum(1)
        order = np.argsort(squared, kind="stable")[:k]
        return found[order], squared[order]

    def vote(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        bounds = np.arange(len(rows) + 1) * rows.shape[1]
        matrix = sparse.csr_array((weights.ravel(), rows.ravel(), bounds), shape=(len(rows), len(self.vectors)))
        return weighted_share(matrix, self.labels)


class DomainPriors:
    """What the training proteins with each of a protein's domains have in common, on the task's own labels."""

    def __init__(self, domains: sparse.csr_array, labels: sparse.csr_array) -> None:
        self.counts = domains.sum(0)
        both = co_occurrence(domains, labels)
        self.shares = (sparse.diags_array(1 / (self.counts + PRIOR_STRENGTH)) @ both).tocsr().astype(np.float32)

    def __call__(self, domains: sparse.csr_array) -> Evidence:
        seen = domains.astype(np.float32) @ sparse.diags_array((self.counts > 0).astype(np.float32))
        # A domain of few proteins, such as a family, says more than one of many, such as a fold.
        specific = seen @ sparse.diags_array(np.maximum(self.counts, 1) ** -0.5)
        scores = [row_maxima(seen.tocsr(), self.shares), weighted_share(specific.tocsr(), self.shares)]
        return Evidence(scores, greatest(specific.tocsr()))


class DomainMapping:
    """The greatest scores that a mapping (entry, term, scores) gives to any of a protein's entries."""

    def __init__(self, table: pa.Table, terms: list[str]) -> None:
        self.entries, rows = np.unique(table["entry"], return_inverse=True)
        cells, shape = (rows, positions(table["term"], terms)), (len(self.entries), len(terms))
        self.scores = [sparse.csr_array((own.to_numpy(), cells), shape) for own in table.columns[2:]]

    def __call__(self, entries: pa.ChunkedArray) -> Evidence:
        domains = domain_matrix(entries, self.entries, np.arange(len(self.entries)), len(self.entries))
        scores = [row_maxima(domains, own) for own in self.scores]
        return Evidence(scores, (np.diff(domains.indptr) > 0).astype(np.float32))
