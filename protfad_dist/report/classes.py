"""The results of a flat task class by class: two tables, and their part of the report."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from protfad_dist.common.tsv import save_tsv
from protfad_dist.report.sections import Section

MOST_LISTED = 100  # classes on the page; the files hold all
MOST_DRAWN = 20
OTHERS = "other classes"


def write_class_tables(folder: Path, metrics: dict[str, Any]) -> list[Path]:
    """classes.tsv and confusion.tsv, where the task has them."""
    paths = []
    for name in ("classes", "confusion"):
        by_split = {split: result["methods"]["model"].get(name, []) for split, result in metrics["splits"].items()}
        if rows := [{"split": split, **row} for split, listed in by_split.items() for row in listed]:
            paths.append(folder / f"{name}.tsv")
            save_tsv(paths[-1], [pa.Table.from_pylist(rows)])
    return paths


def class_section(split: str, figures: dict[str, Any], picture: Path) -> Section:
    from protfad_dist.report.figures import confusion_matrix

    classes = figures["classes"]
    rows = [
        [
            row["class"],
            f"{row['proteins']:,}",
            f"{row['called']:,}",
            *(f"{row[name]:.3f}" for name in ("precision", "recall", "f1")),
        ]
        for row in classes[:MOST_LISTED]
    ]
    text = "Macro F1 is the mean of the last column."
    if threshold := figures["macro_f1"].get("threshold"):
        text += f" A class is called from a score of {threshold:g}."
    if len(classes) > MOST_LISTED:
        text += f" These are the {MOST_LISTED} commonest of {len(classes):,} classes; classes.tsv has all."
    pictures = [confusion_matrix(picture, *_counts(figures))] if "confusion" in figures else []
    return Section(
        f"{split}: each class", text, (["class", "proteins", "called", "precision", "recall", "F1"], rows), pictures
    )


def _counts(figures: dict[str, Any]) -> tuple[list[str], np.ndarray]:
    """The commonest classes, and the proteins of each by the class that they were given. Rarer ones share a row."""
    drawn = [row["class"] for row in figures["classes"][:MOST_DRAWN]]
    names = [*drawn, OTHERS] if len(figures["classes"]) > MOST_DRAWN else drawn
    place = {name: number for number, name in enumerate(drawn)}
    counts = np.zeros((len(names), len(names)), int)
    for cell in figures["confusion"]:
        counts[place.get(cell["true"], -1), place.get(cell["called"], -1)] += cell["proteins"]
    return names, counts
