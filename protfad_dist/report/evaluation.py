"""metrics.json as a summary, as MLflow metrics and as a page."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protfad_dist.models.trained import Card
from protfad_dist.report.classes import class_section
from protfad_dist.report.sections import Section, Table, write_sections

Metrics = dict[str, Any]

CLASS_METRICS = {"accuracy": "accuracy", "macro_f1": "macro F1", "mcc": "MCC"}
GROUP_TEXT = {
    "identity": "Proteins whose closest training protein is less identical than this. The groups are cumulative.",
    "novelty": "Proteins by whether the model has seen their sequence, and its labels, under another id.",
    "modalities": "Proteins by the inputs that they have.",
    "term frequency": "Terms by the number of training proteins that have them.",
}


def headline(metrics: Metrics, figures: Metrics) -> Metrics:
    """Of one method's figures, the estimate that heads the report."""
    estimate: Metrics = figures["fmax"][metrics["protocol"]] if metrics["protocol"] else figures[metrics["metric"]]
    return estimate


def with_interval(estimate: Metrics | None) -> str:
    return f"{estimate['value']:.3f} ({estimate['low']:.3f} to {estimate['high']:.3f})" if estimate else ""


def summary_table(metrics: Metrics) -> Table:
    """The headline of each method, and for a flat task also the other figures of its calls."""
    title = f"Fmax, {metrics['protocol']}" if metrics["protocol"] else CLASS_METRICS[metrics["metric"]]
    first = next(iter(metrics["splits"].values()))["methods"]["model"]
    further = [name for name in CLASS_METRICS if name in first and name != metrics["metric"]]
    rows = []
    for split, result in metrics["splits"].items():
        for method, figures in result["methods"].items():
            estimate = headline(metrics, figures)
            values = [f"{figures[name]['value']:.3f}" for name in further]
            rows.append((split, method, f"{estimate['proteins']:,}", with_interval(estimate), *values))
    return ("split", "method", "proteins", f"{title} (95%)", *(CLASS_METRICS[name] for name in further)), rows


def flat_metrics(metrics: Metrics) -> dict[str, float]:
    """For MLflow: `test/fmax_cafa` of the model, and `test/naive/fmax_cafa` of a baseline."""
    flat: dict[str, float] = {}
    for split, result in metrics["splits"].items():
        for method, figures in result["methods"].items():
            parts = [split] if method == "model" else [split, method]
            prefix = "/".join(re.sub(r"\W+", "_", part) for part in parts)
            flat |= {f"{prefix}/{name}": estimate["value"] for name, estimate in _estimates(figures).items()}
    return flat


def write_report(folder: Path, metrics: Metrics, card: Card | None) -> list[Path]:
    """Gives the pictures, which are also kept as files."""
    from protfad_dist.report.figures import learning_curves

    pictures = folder / "figures"
    sections = []
    for number, (split, result) in enumerate(metrics["splits"].items()):
        suffix = f"-{number + 1}" if number else ""
        sections.append(_overview(metrics["task"], split, result, pictures / f"precision-recall{suffix}.png"))
        if "classes" in result["methods"]["model"]:
            sections.append(
                class_section(split, result["methods"]["model"], pictures / f"confusion-matrix{suffix}.png")
            )
        sections += _breakdowns(f"{split}: {metrics['metric']}", result["methods"])
    histories = {"training": card.history, "pretraining": card.pretraining_history} if card else {}
    if curves := [learning_curves(pictures / f"{name}.png", name, rows) for name, rows in histories.items() if rows]:
        sections.append(Section("Learning curves", figures=curves))
    subtitle = metrics["subject"]
    if metrics["protocol"]:
        subtitle += f". The headline protocol is “{metrics['protocol']}”."
    write_sections(folder / "report.html", f"Evaluation of {metrics['task']}", subtitle, metrics["notes"], sections)
    return [figure for section in sections for figure in section.figures]


def _overview(task: str, split: str, result: Metrics, picture: Path) -> Section:
    from protfad_dist.report.figures import precision_recall

    methods = result["methods"]
    estimates = [_estimates(figures) for figures in methods.values()]
    rows = [
        [
            CLASS_METRICS.get(name, name.replace("_", " ")),
            *(with_interval(of_method.get(name)) for of_method in estimates),
        ]
        for name in estimates[0]
    ]
    rows.append(["coverage", *(f"{figures['coverage']:.3f}" for figures in methods.values())])
    text = f"{result['proteins']:,} proteins were scored, and {result['labelled']:,} have a label. "
    text += "Intervals are 95%, from resampling proteins."
    if refused := result.get("not_an_enzyme"):
        text += f" The model says “not an enzyme” for {refused['non_enzymes']:.1%} of the proteins without"
        text += f" an EC number, and for {refused['enzymes']:.1%} of those with one."
    curves = {method: figures["curve"] for method, figures in methods.items() if "curve" in figures}
    pictures = [precision_recall(picture, f"{task}, {split}", curves)] if curves else []
    return Section(split, text, (["", *methods], rows), pictures)


def _breakdowns(title: str, methods: Metrics) -> Iterator[Section]:
    for kind, groups in methods["model"]["by"].items():
        rows = []
        for group, estimate in groups.items():
            of_methods = [with_interval(figures["by"][kind].get(group)) for figures in methods.values()]
            rows.append([group, f"{estimate['proteins']:,}", *of_methods])
        if rows:
            yield Section(f"{title} by {kind}", GROUP_TEXT[kind], (["", "proteins", *methods], rows))


def _estimates(figures: Metrics) -> dict[str, Metrics]:
    named = {f"fmax_{protocol}": estimate for protocol, estimate in figures.get("fmax", {}).items()}
    return named | {
        name: figures[name] for name in (*CLASS_METRICS, "weighted_fmax", "smin", "aupr") if name in figures
    }
