"""metrics.json as a summary, as MLflow metrics and as a page."""

import re
from pathlib import Path
from typing import Any

from protfad_dist.models.trained import Card
from protfad_dist.report.sections import Section, Table, write_sections

Metrics = dict[str, Any]

GROUP_TEXT = {
    "identity": "Proteins whose closest training protein is less identical than this. The groups are cumulative.",
    "novelty": "Proteins by whether the model has seen their sequence, and its labels, under another id.",
    "modalities": "Proteins by the inputs that they have.",
    "term frequency": "Terms by the number of training proteins that have them.",
}


def headline(metrics: Metrics, figures: Metrics) -> Metrics:
    own: Metrics = figures["fmax"][metrics["protocol"]] if metrics["protocol"] else figures["accuracy"]
    return own


def with_interval(estimate: Metrics | None) -> str:
    return f"{estimate['value']:.3f} ({estimate['low']:.3f} to {estimate['high']:.3f})" if estimate else ""


def summary_table(metrics: Metrics) -> Table:
    name = f"Fmax, {metrics['protocol']} (95%)" if metrics["protocol"] else "accuracy (95%)"
    rows = [
        (split, method, f"{headline(metrics, figures)['proteins']:,}", with_interval(headline(metrics, figures)))
        for split, result in metrics["splits"].items()
        for method, figures in result["methods"].items()
    ]
    return ("split", "method", "proteins", name), rows


def flat_metrics(metrics: Metrics) -> dict[str, float]:
    flat: dict[str, float] = {}
    for split, result in metrics["splits"].items():
        for method, figures in result["methods"].items():
            prefix = re.sub(r"\W", "_", split) + ("" if method == "model" else "/" + re.sub(r"\W+", "_", method))
            flat |= {f"{prefix}/{name}": own["value"] for name, own in _estimates(figures).items()}
    return flat


def write_report(folder: Path, metrics: Metrics, card: Card | None) -> list[Path]:
    """Returns the figures, which are also kept as files."""
    from protfad_dist.report.figures import learning_curves, precision_recall

    sections = []
    for number, (split, result) in enumerate(metrics["splits"].items()):
        methods = result["methods"]
        estimates = {method: _estimates(figures) for method, figures in methods.items()}
        rows = [
            [name.replace("_", " "), *(with_interval(own.get(name)) for own in estimates.values())]
            for name in estimates["model"]
        ]
        rows.append(["coverage", *(f"{figures['coverage']:.3f}" for figures in methods.values())])
        text = f"{result['proteins']:,} proteins were scored, and {result['labelled']:,} have a label. "
        text += "Intervals are 95%, from resampling proteins."
        if refused := result.get("not_an_enzyme"):
            text += f" The model says “not an enzyme” for {refused['non_enzymes']:.1%} of the proteins without"
            text += f" an EC number, and for {refused['enzymes']:.1%} of those with one."
        curves = {method: figures["curve"] for method, figures in methods.items() if "curve" in figures}
        path = folder / "figures" / f"precision-recall{f'-{number + 1}' if number else ''}.png"
        figures = [precision_recall(path, f"{metrics['task']}, {split}", curves)] if curves else []
        sections.append(Section(split, text, (["", *methods], rows), figures))
        for kind, groups in methods["model"]["by"].items():
            rows = [
                [
                    name,
                    f"{own['proteins']:,}",
                    *(with_interval(figures["by"][kind].get(name)) for figures in methods.values()),
                ]
                for name, own in groups.items()
            ]
            if rows:
                sections.append(
                    Section(
                        f"{split}: {metrics['metric']} by {kind}", GROUP_TEXT[kind], (["", "proteins", *methods], rows)
                    )
                )
    histories = {"training": card.history, "pretraining": card.pretraining_history} if card else {}
    figures = [learning_curves(folder / "figures" / f"{name}.png", name, own) for name, own in histories.items() if own]
    sections += [Section("Learning curves", figures=figures)] if figures else []
    subtitle = metrics["subject"] + (
        f". The headline protocol is “{metrics['protocol']}”." if metrics["protocol"] else ""
    )
    write_sections(folder / "report.html", f"Evaluation of {metrics['task']}", subtitle, metrics["notes"], sections)
    return [figure for section in sections for figure in section.figures]


def _estimates(figures: Metrics) -> dict[str, Metrics]:
    named = {f"fmax_{protocol}": own for protocol, own in figures.get("fmax", {}).items()}
    return named | {name: figures[name] for name in ("accuracy", "weighted_fmax", "smin", "aupr") if name in figures}
