"""The labels of a set of proteins, ready to judge scores by any protocol."""

import copy
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy, Ontology
from protfad_dist.common.arrays import owners
from protfad_dist.common.matrices import incidence
from protfad_dist.metrics.classes import ClassCalls
from protfad_dist.metrics.curves import STEPS, TILE, Curves, Protocol, curves, levels
from protfad_dist.shards.labels import Labels
from protfad_dist.tasks import Metric

Scores: TypeAlias = np.ndarray | sparse.csr_array
Rows: TypeAlias = slice | np.ndarray


class Truth:
    """Scores come as [proteins, `terms`]. A true term outside `terms` counts as missed."""

    def __init__(self, labels: Labels, terms: Sequence[str], ontology: Ontology | None) -> None:
        self.hierarchy = labels.task.hierarchy([*terms, *labels.terms], ontology)
        self.columns = self.hierarchy.columns(terms)
        self.given = labels.over(self.hierarchy.terms)
        self.expanded = labels.propagated(self.hierarchy)
        self.labelled = labels.labelled
        # A benchmark is judged as its authors do; other data as CAFA does.
        self.protocol: Protocol = "cafa" if labels.benchmark_terms is None else "benchmark"

    def __getitem__(self, proteins: Rows) -> "Truth":
        part = copy.copy(self)
        part.given, part.expanded, part.labelled = (
            array[proteins] for array in (self.given, self.expanded, self.labelled)
        )
        return part

    def counted(self, protocol: Protocol) -> np.ndarray:
        """The proteins that take part. Outside a benchmark, no label means unknown, not negative."""
        return np.ones_like(self.labelled) if protocol != "cafa" and self.protocol != "cafa" else self.labelled

    def passed(self, scores: Scores, protocol: Protocol) -> np.ndarray:
        return levels_over(scores, self.columns, self.hierarchy, protocol)

    def curves(self, scores: np.ndarray, protocol: Protocol | None = None) -> Curves:
        protocol = protocol or self.protocol
        truth = self.given if protocol == "benchmark" else self.expanded
        return curves(self.passed(scores, protocol), truth, protocol)[self.counted(protocol)]

    def class_calls(self, scores: np.ndarray, threshold: float | None = None) -> ClassCalls:
        """For the labelled proteins: each one's best term, or with a threshold, every term that reaches it."""
        if threshold is None:
            rows = np.flatnonzero(scores.max(1) > 0)
            terms = scores.argmax(1)[rows]
        else:
            rows, terms = np.nonzero(levels(scores, "cafa") >= round(threshold * STEPS))
        return ClassCalls(self.given, incidence(rows, self.columns[terms], self.given.shape))[self.labelled]


class Tally:
    """Judges scores that come a few proteins at a time, so that they are never all held."""

    def __init__(self, truth: Truth, metric: Metric, protocol: Protocol | None = None) -> None:
        self.truth, self.metric, self.protocol = truth, metric, protocol
        self._calls: list[ClassCalls] = []
        self._curves: list[Curves] = []

    def add(self, proteins: Rows, scores: np.ndarray) -> None:
        if self.metric == "fmax":
            self._curves.append(self.truth[proteins].curves(scores, self.protocol))
        else:
            self._calls.append(self.truth[proteins].class_calls(scores))

    def curves(self) -> Curves:
        return Curves.joined(self._curves)

    def headline(self) -> float:
        """The figure that selection goes by."""
        if self.metric == "fmax":
            return float(self.curves().fmax())
        return float(getattr(ClassCalls.joined(self._calls), self.metric)())


def levels_over(scores: Scores, columns: np.ndarray, hierarchy: Hierarchy, protocol: Protocol) -> np.ndarray:
    """`levels` as [proteins, terms of the hierarchy], from scores for its `columns`, propagated if the protocol is."""
    count = scores.shape[0]
    wide = np.zeros((len(hierarchy), count), np.uint8)
    for start in range(0, count, TILE):
        if isinstance(scores, np.ndarray):
            wide[columns, start : start + TILE] = levels(scores[start : start + TILE], protocol).T
        else:
            ends = scores.indptr[start : start + TILE + 1]
            stored = slice(ends[0], ends[-1])
            cells = columns[scores.indices[stored]] * count + (start + owners(np.diff(ends)))
            wide.ravel()[cells] = levels(scores.data[stored], protocol)
    return wide.T if protocol == "benchmark" else hierarchy.propagate(wide.T, copy=False)


def dense(scores: Scores) -> np.ndarray:
    return scores if isinstance(scores, np.ndarray) else scores.toarray()
