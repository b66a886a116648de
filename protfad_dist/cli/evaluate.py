from pathlib import Path

from protfad_dist.cli.options import NO_OVERRIDES, Data, Hits, Links, Overrides, Overwrite, Task
from protfad_dist.common.errors import InputError


def evaluate(
    *,
    data: Data = None,
    model: str | None = None,
    out: Path | None = None,
    split: str | None = None,
    task: Task = None,
    predictions: Path | None = None,
    gained: Path | None = None,
    hits: Hits = None,
    links: Links = None,
    overwrite: Overwrite = False,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Score a model, or another tool's predictions, beside the baselines.

    Parameters
    ----------
    model
        A model folder, or a models:/ or runs:/ URI. The default is where `train` put the model of --task.
    out
        The folder for metrics.json, predictions.tsv and report.html.
    split
        The default is every test split.
    predictions
        A table of protein, term and score to judge instead of a model. It needs --task.
    gained
        Later labels: score the proteins that gained their first one, as CAFA does.
    """
    if model and predictions:
        raise InputError("give --model or --predictions, not both")
    settings = overrides.choose(data=data, model=model, task=task, hits=hits, links=links).settings()

    from protfad_dist.common.console import leads
    from protfad_dist.workflows.evaluate import evaluate

    if leads():  # under a launcher, so that each protein counts once
        evaluate(settings, out, split, predictions, gained, overwrite=overwrite)
