from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from protfad_dist.cli.options import NO_OVERRIDES, Data, Overrides, Preset


def study(
    *,
    task: list[str],
    out: Path,
    data: Data = None,
    variant: list[str] | None = None,
    grid: list[str] | None = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 3,
    split: str | None = None,
    preset: Preset = None,
    overwrite: bool = False,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Train and evaluate variants over seeds, and print their table.

    The same command resumes it.

    Parameters
    ----------
    task
        May be repeated.
    out
        The folder for the models, study.tsv and report.html.
    variant
        A name such as no-domains; a group (ablations, the default; positions; dimensions); or "key=value key=value".
        May be repeated.
    grid
        Values of a setting to try, in every combination with the others: key=a,b,c; or a range of so many values,
        key=4..12/3, or in equal ratios, key=1e-4..1e-2/5log. May be repeated.
    seeds
        How many.
    split
        The default is `test`; with --grid, which is for choosing settings, it is `valid`.
    overwrite
        Replace the runs in the folder that had other data or settings.
    """
    choices = overrides.choose(data=data, preset=preset)

    from protfad_dist import api
    from protfad_dist.common.console import show_table
    from protfad_dist.config.variants import parse_grid
    from protfad_dist.runtime.deepspeed import leave_ranks

    result = api.study(
        tasks=task,
        out=out,
        variants=variant or (),
        grid=parse_grid(grid or ()),
        seeds=seeds,
        split=split,
        overwrite=overwrite,
        settings=choices,
    )
    if result:
        show_table(*result.summary, result.notes)
    leave_ranks()
