"""All the figures of one method on one set of proteins."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from protfad_dist.biology.ontology import Ontology
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.evaluate.groups import Groups
from protfad_dist.metrics.bootstrap import interval
from protfad_dist.metrics.classes import ClassCalls
from protfad_dist.metrics.curves import Curves, Protocol, accretion, curves, ratio
from protfad_dist.metrics.truth import Truth, dense
from protfad_dist.shards.labels import Labels
from protfad_dist.tasks import Metric

PROTOCOLS: tuple[Protocol, ...] = ("cafa", "benchmark", "expanded")
FREQUENCY_BINS = {"under 30": (0, 30), "30 to 99": (30, 100), "100 to 999": (100, 1000), "1,000 or more": (1000, 2**62)}

Figures = dict[str, Any]


class Background:
    """How often these terms and their ancestors are among the training labels, and the information in each."""

    def __init__(self, training: Labels, terms: Iterable[str], ontology: Ontology | None) -> None:
        self.ontology = ontology
        self.hierarchy = training.task.hierarchy({*terms, *training.terms}, ontology)
        labels = training.propagated(self.hierarchy)
        self.counts = labels.sum(0)
        self.accretion = accretion(labels, self.hierarchy) if labels.nnz else None


def judge(
    prediction: Prediction, labels: Labels, background: Background, groups: dict[str, Groups], single_label: bool
) -> Figures:
    """`groups` are the ways in which the figures are broken down, beside the terms' frequency."""
    truth = Truth(labels, prediction.terms, background.ontology)
    columns = background.hierarchy.columns(truth.hierarchy.terms)
    counts = background.counts[columns]
    bins = {name: (counts >= low) & (counts < high) for name, (low, high) in FREQUENCY_BINS.items()}
    if single_label:
        by_frequency = {name: truth.given[:, terms].sum(1) > 0 for name, terms in bins.items()}
        return _single_label(
            truth, dense(prediction.scores), groups | {"term frequency": by_frequency}, labels.task.single_label_metric
        )
    figures: Figures = {"fmax": {}}
    lacks_ancestors = labels.task.needs_ontology and background.ontology is None
    for protocol in PROTOCOLS:
        if protocol != "benchmark" and lacks_ancestors:
            continue
        as_trained = protocol == "benchmark" and labels.benchmark_terms and prediction.separate is not None
        passed = truth.passed(prediction.separate if as_trained else prediction.scores, protocol)
        true_terms = truth.given if protocol == "benchmark" else truth.expanded
        counted = truth.counted(protocol)
        every = curves(passed, true_terms, protocol)
        figures["fmax"][protocol] = _fmax(every[counted])
        if protocol == "cafa" and background.accretion is not None:
            weighted = curves(passed, true_terms, protocol, background.accretion[columns])[counted]
            figures |= {"weighted_fmax": _fmax(weighted), "smin": _estimate(weighted.smin, len(weighted))}
        if protocol == truth.protocol:
            figures |= _details(every[counted])
            figures["by"] = {
                kind: {name: _fmax(every[mask & counted]) for name, mask in masks.items() if (mask & counted).any()}
                for kind, masks in groups.items()
            }
            by_bin = {name: curves(passed[:, terms], true_terms[:, terms], protocol) for name, terms in bins.items()}
            figures["by"]["term frequency"] = {
                name: _fmax(of_bin[of_bin.true > 0]) for name, of_bin in by_bin.items() if of_bin.true.any()
            }
    if labels.task.is_flat:
        threshold = prediction.threshold or figures["fmax"]["cafa"]["threshold"]
        calls = truth.class_calls(dense(prediction.scores), threshold)
        figures["macro_f1"] = _estimate(calls.macro_f1, len(calls)) | {"threshold": threshold}
        figures["mcc"] = _estimate(calls.mean_mcc, len(calls)) | {"threshold": threshold}
        figures["classes"] = _each_class(calls, truth.hierarchy.terms)
    return figures


def _single_label(truth: Truth, scores: np.ndarray, groups: dict[str, Groups], metric: Metric) -> Figures:
    calls = truth.class_calls(scores)
    classes = truth.hierarchy.terms
    figures: Figures = {name: _estimate(getattr(calls, name), len(calls)) for name in ("accuracy", "macro_f1", "mcc")}
    figures["coverage"] = float((scores.max(1) > 0)[truth.labelled].mean())
    figures["by"] = {}
    for kind, masks in groups.items():
        members = {name: calls[mask[truth.labelled]] for name, mask in masks.items()}
        figures["by"][kind] = {
            name: _estimate(getattr(group, metric), len(group)) for name, group in members.items() if len(group)
        }
    figures["classes"] = _each_class(calls, classes)
    confusion = calls.confusion()
    cells = zip(confusion.row.tolist(), confusion.col.tolist(), confusion.data.tolist(), strict=True)
    figures["confusion"] = [
        {"true": classes[true], "called": classes[called], "proteins": count} for true, called, count in sorted(cells)
    ]
    return figures


def _each_class(calls: ClassCalls, classes: list[str]) -> list[Figures]:
    """For the classes that some protein has or is given, the commonest first."""
    true, called, right = calls.counts()
    precision, recall, f1 = ratio(right, called), ratio(right, true), ratio(2 * right, true + called)
    return [
        {
            "class": classes[column],
            "proteins": int(true[column]),
            "called": int(called[column]),
            "precision": float(precision[column]),
            "recall": float(recall[column]),
            "f1": float(f1[column]),
        }
        for column in np.argsort(-true, kind="stable")
        if true[column] or called[column]
    ]


def _details(measured: Curves) -> Figures:
    precision, recall = measured.precision_recall()
    answered = measured.coverage() > 0
    return {
        "aupr": _estimate(measured.aupr, len(measured)),
        "coverage": float(measured.coverage()[measured.f1().argmax()]),
        "curve": {"precision": precision[answered].round(4).tolist(), "recall": recall[answered].round(4).tolist()},
    }


def _fmax(measured: Curves) -> Figures:
    return _estimate(measured.fmax, len(measured)) | {"threshold": float(measured.thresholds[measured.f1().argmax()])}


def _estimate(metric: Callable[[np.ndarray | None], Any], proteins: int) -> Figures:
    low, high = interval(metric, proteins)
    return {"value": float(metric(None)), "low": low, "high": high, "proteins": proteins}
