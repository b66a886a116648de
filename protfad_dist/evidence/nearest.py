"""Exact nearest neighbours, whose result does not depend on which other queries share a batch."""

import numpy as np
from scipy import sparse

from protfad_dist.evidence.transfer import weighted_share

ZERO_DISTANCE_WEIGHT = 1000.0
CHUNK_CELLS = 1 << 25
ROUNDING = 2e-5  # of a float32 product, relative to the squared lengths, with room to spare


class Neighbours:
    """The k nearest training proteins, weighted by inverse Euclidean distance."""

    def __init__(self, vectors: np.ndarray, labels: sparse.csr_array) -> None:
        self.vectors = vectors
        self.labels = labels.astype(np.float32)
        # With a 1 after each query, one product gives |v|² - 2 q·v, which orders the vectors as their distance does.
        self._extended = np.column_stack([-2 * vectors, np.einsum("ij,ij->i", vectors, vectors)])

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weights, both [queries, k], nearest first."""
        k = min(k, len(self.vectors))
        step = max(1, CHUNK_CELLS // max(1, len(self.vectors)))
        rows, squared = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
        products = np.empty((min(step, len(queries)), len(self.vectors)), np.float32)
        group = max(1, len(self.vectors) // (4 * k + 512))
        for start in range(0, len(queries), step):
            chunk = np.pad(queries[start : start + step], [(0, 0), (0, 1)], constant_values=1)
            partial = np.matmul(chunk, self._extended.T, out=products[: len(chunk)])  # on AMD, faster than torch's MKL
            # The k-th least of the minima of groups lets through the k nearest and only a few more.
            minima = partial[:, : partial.shape[1] // group * group].reshape(len(chunk), group, -1).min(1)
            bounds = np.partition(minima, k - 1)[:, k - 1]
            for query, (products_of_query, bound) in enumerate(zip(partial, bounds, strict=True), start):
                rows[query], squared[query] = self._closest(queries[query], products_of_query, bound, k)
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
