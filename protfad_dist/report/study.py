"""The table and the figure of a study."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    metric: str
    grid: dict[str, Any]  # its value of each setting that the study varies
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
    columns = list(dict.fromkeys((result.task, result.split) for result in results))
    cells: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for result in results:
        text = f"{result.mean:.3f}" + ("" if result.margin is None else f" ± {result.margin:.3f}")
        if with_published and (published := PUBLISHED.get((result.variant, result.task, result.split))):
            text += f" (published {published:.3f})"
        cells[result.variant + (" (LEAKAGE)" if result.leaked else "")][result.task, result.split] = text
    header = ["variant", *(f"{task} {split}" for task, split in columns)]
    return header, [[variant, *(row.get(column, "") for column in columns)] for variant, row in cells.items()]


def study_rows(results: list[Result]) -> pa.Table:
    names = ("variant", "task", "split", "mean", "margin", "leaked")
    seeds = [" ".join(f"{value:.4f}" for value in result.values) for result in results]
    columns = {name: [getattr(result, name) for result in results] for name in names}
    columns |= {"by_seed": seeds, "label_evidence": [result.label_evidence for result in results]}
    for key in results[0].grid:
        values = [result.grid[key] for result in results]
        is_plain = all(isinstance(value, int | float) for value in values)
        columns[key] = values if is_plain else list(map(str, values))
    return pa.table(columns)


def dimension_figure(path: Path, results: list[Result]) -> list[Path]:
    """Drawn from the variants that set the width, if there are several."""
    chosen = sorted((result for result in results if "width" in result.variant), key=lambda result: result.width)
    if len(widths := sorted({result.width for result in chosen})) < 2:
        return []
    columns = list(dict.fromkeys((result.task, result.split) for result in chosen))
    with panels(path, len(columns)) as row:
        for axes, column in zip(row, columns, strict=True):
            for pretrained, label in ((True, "pretrained"), (False, "learnt with the task")):
                if line := [
                    result
                    for result in chosen
                    if (result.task, result.split) == column and result.pretrained == pretrained
                ]:
                    points = (
                        [result.width for result in line],
                        [result.mean for result in line],
                        [result.margin or 0 for result in line],
                    )
                    axes.errorbar(*points, fmt="o-", capsize=3, label=label)
            metric = next(result.metric for result in chosen if result.task == column[0])
            axes.set(xlabel="embedding dimension", ylabel=metric, title=", ".join(column), xticks=widths)
            axes.set_ylim(np.clip(axes.get_ylim(), 0, 1))  # an interval from few seeds can reach beyond
            axes.legend()
    return [path]
