"""Protein-centric precision and recall at every threshold, from one histogram of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import owners

Protocol = Literal["benchmark", "expanded", "cafa"]

STEPS = 100
TILE = 64  # proteins at a time: a cache line for each term
SLACK = 1e-4  # of a step, so that a written 0.29 reaches the threshold 0.29 in any float type


def thresholds(protocol: Protocol) -> np.ndarray:
    return np.arange(1 if protocol == "cafa" else 0, STEPS) / STEPS


def levels(scores: np.ndarray, protocol: Protocol) -> np.ndarray:
    """How many thresholds each score passes. Maxima commute with this, so propagation can work on bytes."""
    if protocol == "cafa":
        return np.minimum(scores * STEPS + SLACK, STEPS - 1).astype(np.uint8)
    return np.maximum(np.ceil(scores * STEPS - SLACK), scores > 0).astype(np.uint8)


@dataclass(frozen=True)
class Curves:
    """Amounts of terms, or of information if they are weighted. `weights` below are [resamples, proteins]."""

    thresholds: np.ndarray
    right: np.ndarray  # [proteins, thresholds]
    called: np.ndarray  # [proteins, thresholds]
    true: np.ndarray  # [proteins]

    @classmethod
    def joined(cls, parts: Sequence["Curves"]) -> "Curves":
        columns = zip(*((part.right, part.called, part.true) for part in parts), strict=True)
        return cls(parts[0].thresholds, *map(np.concatenate, columns))

    def __getitem__(self, proteins: np.ndarray) -> "Curves":
        return Curves(self.thresholds, self.right[proteins], self.called[proteins], self.true[proteins])

    def __len__(self) -> int:
        return len(self.true)

    def precision_recall(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Precision is a mean over the proteins with a call, and recall over all."""
        precision = ratio(self._mean(ratio(self.right, self.called), weights), self.coverage(weights))
        return precision, self._mean(ratio(self.right, self.true[:, None]), weights)

    def coverage(self, weights: np.ndarray | None = None) -> np.ndarray:
        return self._mean((self.called > 0).astype(float), weights)

    def f1(self, weights: np.ndarray | None = None) -> np.ndarray:
        precision, recall = self.precision_recall(weights)
        return ratio(2 * precision * recall, precision + recall)

    def fmax(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.asarray(self.f1(weights).max(-1))

    def smin(self, weights: np.ndarray | None = None) -> np.ndarray:
        missed, wrong = self.true[:, None] - self.right, self.called - self.right
        return np.asarray(np.hypot(self._mean(missed, weights), self._mean(wrong, weights)).min(-1))

    def aupr(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Average precision over all protein-term pairs, at the resolution of the thresholds."""
        right, called = self._mean(self.right, weights), self._mean(self.called, weights)
        recall = ratio(right, self._mean(self.true[:, None], weights))
        return np.asarray((-np.diff(recall, append=0) * ratio(right, called)).sum(-1))

    def _mean(self, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.asarray((values.sum(0) if weights is None else weights @ values) / max(1, len(self)))


def curves(
    passed: np.ndarray, truth: sparse.csr_array, protocol: Protocol, weights: np.ndarray | None = None
) -> Curves:
    """From `levels` [proteins, terms] and the labels, both as they are to be compared. `weights` are per term."""
    taus = thresholds(protocol)
    count = len(passed)
    bins = len(taus) + 1
    called = np.zeros((count, bins))
    for start in range(0, count, TILE):
        chunk = np.ascontiguousarray(passed[start : start + TILE].T)  # propagation leaves each term's scores adjacent
        cells, size = np.flatnonzero(chunk > 0), chunk.shape[1]  # several times as fast as `nonzero` of numbers
        term = cells // size
        amounts = None if weights is None else weights[term]
        histogram = np.bincount((cells - term * size) * bins + chunk.take(cells), amounts, size * bins)
        called[start : start + size] = histogram.reshape(-1, bins)
    row = owners(np.diff(truth.indptr))
    column = truth.indices
    right = np.bincount(row * bins + passed[row, column], None if weights is None else weights[column], count * bins)
    right = right.reshape(count, bins).astype(float)
    return Curves(taus, _at_least(right), _at_least(called), right.sum(1))


def accretion(labels: sparse.csr_array, hierarchy: Hierarchy) -> np.ndarray:
    """-log2 p(term | all its parents), from propagated training labels. A term never seen counts as seen once."""
    parents = np.diff(hierarchy.links.indptr)
    held = (labels.astype(np.int32) @ hierarchy.links.T.astype(np.int32)).tocoo()
    with_parents = np.bincount(held.col[held.data == parents[held.col]], minlength=len(hierarchy))
    with_parents[parents == 0] = np.count_nonzero(np.diff(labels.indptr))
    counts = np.bincount(labels.indices, minlength=len(hierarchy))
    return np.asarray(np.log2(np.maximum(with_parents, 1) / np.maximum(counts, 1)))


def _at_least(histogram: np.ndarray) -> np.ndarray:
    return histogram[:, :0:-1].cumsum(1)[:, ::-1]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, 1))
