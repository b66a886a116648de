"""The labels of a set of proteins, ready to judge scores by any protocol."""

from collections.abc import Sequence

import numpy as np

from protfad_dist.bio.ontology import Hierarchy, Ontology
from protfad_dist.metrics.curves import Curves, Protocol, curves, levels
from protfad_dist.shards.labels import Labels


class Truth:
    """Scores come as [proteins, `terms`]. A true term outside `terms` counts as missed."""

    def __init__(self, labels: Labels, terms: Sequence[str], ontology: Ontology | None) -> None:
        self.hierarchy = Hierarchy.over([*terms, *labels.terms], labels.task, ontology)
        self.columns = self.hierarchy.columns(terms)
        self.given = labels.over(self.hierarchy.terms)
        self.expanded = labels.propagated(self.hierarchy)
        self.labelled = labels.labelled
        # A benchmark is judged as its authors do; other data as CAFA does.
        self.protocol: Protocol = "cafa" if labels.official is None else "benchmark"

    def counted(self, protocol: Protocol) -> np.ndarray:
        """The proteins that take part. Outside a benchmark, no label means unknown, not negative."""
        return np.ones_like(self.labelled) if protocol != "cafa" and self.protocol != "cafa" else self.labelled

    def passed(self, scores: np.ndarray, protocol: Protocol) -> np.ndarray:
        wide = np.zeros((len(self.hierarchy), len(scores)), np.uint8)
        wide[self.columns] = levels(scores, protocol).T
        return wide.T if protocol == "benchmark" else self.hierarchy.propagate(wide.T)

    def curves(self, scores: np.ndarray, protocol: Protocol | None = None) -> Curves:
        protocol = protocol or self.protocol
        truth = self.given if protocol == "benchmark" else self.expanded
        return curves(self.passed(scores, protocol), truth, protocol)[self.counted(protocol)]

    def correct(self, scores: np.ndarray) -> np.ndarray:
        """For a single-label task: whether each protein's best term is its label."""
        right = self.given[np.arange(len(scores)), self.columns[scores.argmax(1)]]
        return np.asarray(right & (scores.max(1) > 0))

    def headline(self, scores: np.ndarray, single_label: bool) -> float:
        """Accuracy or Fmax: the figure that selection goes by."""
        return float(self.correct(scores)[self.labelled].mean() if single_label else self.curves(scores).fmax())
