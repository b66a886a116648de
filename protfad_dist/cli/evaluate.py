from pathlib import Path

from protfad_dist.cli.options import NO_OVERRIDES, Data, Hits, Links, Overrides, Overwrite, Task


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
    choices = overrides.choose(data=data, task=task, hits=hits, links=links)
    from protfad_dist import api
    from protfad_dist.common.console import leads, show_table
    from protfad_dist.report.evaluation import summary_table

    if leads():  # under a launcher, so that each protein counts once
        result = api.evaluate(
            model=model,
            out=out,
            split=split,
            predictions=predictions,
            gained=gained,
            overwrite=overwrite,
            settings=choices,
        )
        show_table(*summary_table(result.metrics), result.notes)
