"""The table and the figure of a study."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import stats

from protfad_dist.config.variants import PUBLISHED
from protfad_dist.report.figures import panels
from protfad_dist.report.sections import Table


@dataclass(frozen=True)
class Result:
    """One variant on one test set, over its seeds."""

    variant: str
    task: str
    split: str
    values: list[float]
    leaked: bool
    label_evidence: str
    width: int  # of the domain embeddings
    pretrained: bool

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def margin(self) -> float | None:
        """Half the 95% t interval of the mean over seeds."""
        count = len(self.values)
        return float(stats.t.ppf(0.975, count - 1) * stats.sem(self.values)) if count > 1 else None


def study_table(results: list[Result], with_published: bool) -> Table:
    columns = list(dict.fromkeys((own.task, own.split) for own in results))
    cells: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for own in results:
        text = f"{own.mean:.3f}" + ("" if own.margin is None else f" ± {own.margin:.3f}")
        if with_published and (published := PUBLISHED.get((own.variant, own.task, own.split))):
            text += f" (published {published:.3f})"
        cells[own.variant + (" (LEAKAGE)" if own.leaked else "")][own.task, own.split] = text
    header = ["variant", *(f"{task} {split}" for task, split in columns)]
    return header, [[variant, *(own.get(column, "") for column in columns)] for variant, own in cells.items()]


def study_rows(results: list[Result]) -> pa.Table:
    names = ("variant", "task", "split", "mean", "margin", "leaked")
    seeds = [" ".join(f"{value:.4f}" for value in own.values) for own in results]
    columns = {name: [getattr(result, name) for result in results] for name in names}
    return pa.table(columns | {"by_seed": seeds, "label_evidence": [result.label_evidence for result in results]})


def dimension_figure(path: Path, results: list[Result]) -> list[Path]:
    """Drawn from the variants that set the width, if there are several."""
    chosen = sorted((own for own in results if "width" in own.variant), key=lambda own: own.width)
    if len(widths := sorted({own.width for own in chosen})) < 2:
        return []
    columns = list(dict.fromkeys((own.task, own.split) for own in chosen))
    with panels(path, len(columns)) as row:
        for axes, column in zip(row, columns, strict=True):
            for pretrained, label in ((True, "pretrained"), (False, "learnt with the task")):
                if line := [own for own in chosen if (own.task, own.split) == column and own.pretrained == pretrained]:
                    points = [own.width for own in line], [own.mean for own in line], [own.margin or 0 for own in line]
                    axes.errorbar(*points, fmt="o-", capsize=3, label=label)
            metric = "accuracy" if column[0] in ("fold", "reaction") else "Fmax"
            axes.set(xlabel="embedding dimension", ylabel=metric, title=", ".join(column), xticks=widths)
            axes.set_ylim(np.clip(axes.get_ylim(), 0, 1))  # an interval from few seeds can reach beyond
            axes.legend()
    return [path]
