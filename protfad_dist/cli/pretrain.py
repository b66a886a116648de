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
    settings = overrides.choose(data=data, preset=preset, task=task).settings()

    from protfad_dist.runtime.deepspeed import ranks
    from protfad_dist.shards.reader import Data
    from protfad_dist.workflows.common import data_folder
    from protfad_dist.workflows.train import require_pretrained

    opened = Data(data_folder(settings))
    with ranks() as engine:
        require_pretrained(opened, settings, engine, out, "any run" if overwrite else "nothing")
