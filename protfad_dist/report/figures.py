"""Figures, as PNG files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from protfad_dist.common.files import atomic

COLOURS = ["#0072b2", "#8c8c8c", "#e69f00", "#009e73", "#cc79a7", "#d55e00"]  # told apart with any colour vision
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # titles hold users' text
}


@contextmanager
def panels(path: Path, count: int = 1, scale: float = 1) -> Iterator[list[Any]]:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.2 * count * scale, 3.5 * scale), layout="constrained")
        yield list(figure.subplots(1, count, squeeze=False)[0])
        with atomic(path) as temporary:
            figure.savefig(temporary, format="png", dpi=150)


def precision_recall(path: Path, title: str, methods: Mapping[str, Mapping[str, Sequence[float]]]) -> Path:
    with panels(path) as (axes,):
        levels = np.linspace(0.02, 1, 100)
        precision, recall = np.meshgrid(levels, levels)
        contours = axes.contour(
            recall,
            precision,
            2 * precision * recall / (precision + recall),
            [0.2, 0.4, 0.6, 0.8],
            colors="0.85",
            linewidths=0.7,
        )
        axes.clabel(contours, fmt="F %.1f", fontsize=7, colors="0.6")
        for name, curve in methods.items():
            precision, recall = np.array(curve["precision"]), np.array(curve["recall"])
            (line,) = axes.plot(recall, precision, label=name)
            if len(recall):
                best = np.argmax(precision * recall / (precision + recall + 1e-12))
                axes.plot(recall[best], precision[best], "o", color=line.get_color(), markersize=5)
        axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="recall", ylabel="precision", title=title)
        axes.legend(loc="lower left")
    return path


def learning_curves(path: Path, title: str, history: Sequence[Mapping[str, float]]) -> Path:
    """Each loss has its own panel, since they differ in scale and sign."""
    names = [name for name in history[0] if name.startswith(("loss_", "valid_"))]
    groups = {name: "loss_contrast" if "contrast" in name else name for name in names if name != "loss_enzyme"}
    order = list(dict.fromkeys(groups.values()))
    with panels(path, len(order)) as row:
        for name, group in groups.items():
            axes = row[order.index(group)]
            axes.plot(
                [epoch["epoch"] for epoch in history],
                [epoch[name] for epoch in history],
                ".-",
                label=name.split("_")[-1],
            )
            kind, _, what = group.partition("_")
            axes.set(xlabel="epoch", title=f"{title}: {what} loss" if kind == "loss" else f"{title}: validation {what}")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            if group != name:
                axes.legend()
    return path


def confusion_matrix(path: Path, classes: Sequence[str], counts: np.ndarray) -> Path:
    """`counts` is [true class, called class]. A cell's shade is its share of its row."""
    labels = [name if len(name) <= 24 else f"{name[:23]}…" for name in classes]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    with panels(path, scale=max(1, len(classes) / 9)) as (axes,):
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=8)
        axes.set_xticks(range(len(classes)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(classes)), labels)
        axes.set(xlabel="called class", ylabel="true class")
    return path
