from pathlib import Path

from protfad_dist.cli.options import NO_OVERRIDES, Data, Hits, Links, Overrides, Preset, Task


def train(
    *,
    data: Data = None,
    task: Task = None,
    model: Path | None = None,
    preset: Preset = None,
    fad: Path | None = None,
    hits: Hits = None,
    links: Links = None,
    seed: int | None = None,
    overwrite: bool = False,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Train a model, after pretraining if that is needed.

    The same command resumes an interrupted run.

    Parameters
    ----------
    model
        The folder to write. The default is work/models/DATA-TASK.
    fad
        Domain embeddings to use instead of this data's own.
    seed
        Of the weights, the batches and the noise.
    overwrite
        Replace the model that is in the folder.
    """
    choices = overrides.choose(
        data=data, task=task, model=model, preset=preset, fad=fad, hits=hits, links=links, seed=seed
    )

    from protfad_dist import api
    from protfad_dist.common.console import show_table
    from protfad_dist.runtime.deepspeed import leave_ranks

    trained = api.train(overwrite=overwrite, settings=choices)
    show_table(
        ("validation", ""), [(name, f"{value:.4f}") for name, value in trained.validation.items()], trained.caveats
    )
    leave_ranks()
