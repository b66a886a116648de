from pathlib import Path

from protfad_dist.cli.options import NO_OVERRIDES, Data, Overrides, Preset, Task


def pretrain(
    *,
    data: Data = None,
    preset: Preset = None,
    task: Task = None,
    out: Path | None = None,
    overwrite: bool = False,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Pretrain domain embeddings on GO priors and domain text.

    Parameters
    ----------
    out
        Their folder, for `train --fad`. By default they go under work/fad, where `train` finds them.
    overwrite
        Replace the embeddings that are in the folder.
    """
    choices = overrides.choose(data=data, preset=preset, task=task)
    from protfad_dist import api
    from protfad_dist.runtime.deepspeed import leave_ranks

    api.pretrain(out=out, overwrite=overwrite, settings=choices)
    leave_ranks()
