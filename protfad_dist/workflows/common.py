"""What the jobs share: the data folder, and the default places of what they write."""

from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.common.storage import open_store
from protfad_dist.config.schema import Settings


def data_folder(settings: Settings) -> Path | str:
    if settings.data is None:
        raise InputError("no data folder: give --data, or set `data` in protfad.yaml")
    return settings.data


def task_name(settings: Settings) -> str:
    if settings.task is None:
        raise InputError("no task: give --task (go-mf, go-bp, go-cc, ec, fold, reaction or class)")
    return settings.task


def model_folder(settings: Settings) -> Path:
    return (
        settings.model or settings.work / "models" / f"{open_store(data_folder(settings)).name}-{task_name(settings)}"
    )
