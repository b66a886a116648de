"""What the jobs share: the data folder, and the default places of what they write."""

from pathlib import Path

from protfad_dist.config.schema import Settings
from protfad_dist.errors import InputError


def data_folder(settings: Settings) -> Path:
    if settings.data is None:
        raise InputError("no data folder: give --data, or set `data` in protfad.yaml")
    if ":/" in settings.data.as_posix()[2:]:
        raise InputError(f"{settings.data}: the data must be in a folder; object storage is not supported")
    return settings.data


def task_name(settings: Settings) -> str:
    if settings.task is None:
        raise InputError("no task: give --task (go-mf, go-bp, go-cc, ec, fold, reaction or class)")
    return settings.task


def model_folder(settings: Settings) -> Path:
    return settings.model or settings.work / "models" / f"{data_folder(settings).resolve().name}-{task_name(settings)}"
