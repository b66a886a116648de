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
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 3,
    split: str = "test",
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
    seeds
        How many.
    split
        Use `valid` while you are still choosing settings.
    overwrite
        Replace the runs in the folder that had other data or settings.
    """
    choices = overrides.choose(data=data, preset=preset)

    from protfad_dist.runtime.deepspeed import ranks
    from protfad_dist.workflows.study import Study, study

    with ranks() as engine:
        study(choices, Study(task, variant or ["ablations"], out, seeds, split, overwrite), engine)
