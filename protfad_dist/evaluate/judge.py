"""All the figures of one method on one set of proteins."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from protfad_dist.biology.ontology import Hierarchy, Ontology
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.evaluate.groups import Groups
from protfad_dist.metrics.bootstrap import interval
from protfad_dist.metrics.curves import Curves, Protocol, accretion, curves
from protfad_dist.metrics.truth import Truth, dense
from protfad_dist.shards.labels import Labels

PROTOCOLS: tuple[Protocol, ...] = ("cafa", "benchmark", "expanded")
FREQUENCY_BINS = {"under 30": (0, 30), "30 to 99": (30, 100), "100 to 999": (100, 1000), "1,000 or more": (1000, 2**62)}

Figures = dict[str, Any]


class Background:
    """How often these terms and their ancestors are among the training labels, and the information in each."""

    def __init__(self, training: Labels, terms: Iterable[str], ontology: Ontology | None) -> None:
        self.ontology, self.hierarchy = ontology, Hierarchy.over({*terms, *training.terms}, training.task, ontology)
        labels = training.propagated(self.hierarchy)
        self.counts = labels.sum(0)
        self.accretion = accretion(labels, self.hierarchy) if labels.nnz else None


def judge(
    prediction: Prediction, labels: Labels, background: Background, groups: dict[str, Groups], single_label: bool
) -> Figures:
    truth = Truth(labels, prediction.terms, background.ontology)
    own_columns = background.hierarchy.columns(truth.hierarchy.terms)
    counts = background.counts[own_columns]
    bins = {name: (counts >= low) & (counts < high) for name, (low, high) in FREQUENCY_BINS.items()}
    if single_label:
        by_frequency = {name: truth.given[:, terms].sum(1) > 0 for name, terms in bins.items()}
        return _single_label(truth, dense(prediction.scores), groups | {"term frequency": by_frequency})

    figures: Figures = {"fmax": {}}
    for protocol in PROTOCOLS:
        if protocol != "benchmark" and labels.task.startswith("go") and background.ontology is None:
            continue  # they add ancestors
        as_trained = protocol == "benchmark" and labels.official and prediction.separate is not None
        passed = truth.passed(prediction.separate if as_trained else prediction.scores, protocol)
        wanted, counted = truth.given if protocol == "benchmark" else truth.expanded, truth.counted(protocol)
        every = curves(passed, wanted, protocol)
        figures["fmax"][protocol] = _fmax(every[counted])
        if protocol == "cafa" and background.accretion is not None:
            weighted = curves(passed, wanted, protocol, background.accretion[own_columns])[counted]
            figures |= {"weighted_fmax": _fmax(weighted), "smin": _estimate(weighted.smin, len(weighted))}
        if protocol == truth.protocol:
            figures |= _details(every[counted])
            figures["by"] = {
                kind: {name: _fmax(every[mask & counted]) for name, mask in masks.items() if (mask & counted).any()}
                for kind, masks in groups.items()
            }
            parts = {name: curves(passed[:, terms], wanted[:, terms], protocol) for name, terms in bins.items()}
            figures["by"]["term frequency"] = {
                name: _fmax(own[own.true > 0]) for name, own in parts.items() if own.true.any()
            }
    return figures


def _single_label(truth: Truth, scores: np.ndarray, groups: dict[str, Groups]) -> Figures:
    correct = truth.correct(scores).astype(float)

    def accuracy(mask: np.ndarray) -> Figures:
        own = correct[mask & truth.labelled]
        return _estimate(lambda weights: own.mean() if weights is None else weights @ own / len(own), len(own))

    by = {
        kind: {name: accuracy(mask) for name, mask in masks.items() if (mask & truth.labelled).any()}
        for kind, masks in groups.items()
    }
    return {
        "accuracy": accuracy(truth.labelled),
        "coverage": float((scores.max(1) > 0)[truth.labelled].mean()),
        "by": by,
    }


def _details(own: Curves) -> Figures:
    precision, recall = own.precision_recall()
    answered = own.coverage() > 0
    return {
        "aupr": _estimate(own.aupr, len(own)),
        "coverage": float(own.coverage()[own.f1().argmax()]),
        "curve": {"precision": precision[answered].round(4).tolist(), "recall": recall[answered].round(4).tolist()},
    }


def _fmax(own: Curves) -> Figures:
    return _estimate(own.fmax, len(own)) | {"threshold": float(own.thresholds[own.f1().argmax()])}


def _estimate(metric: Callable[[np.ndarray | None], Any], proteins: int) -> Figures:
    low, high = interval(metric, proteins)
    return {"value": float(metric(None)), "low": low, "high": high, "proteins": proteins}
