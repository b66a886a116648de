"""An output folder as the home of one run: one writer, one identity, and a place to resume from."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import exclusive, read_record, remove_if_empty, remove_partial_files, write_json
from protfad_dist.common.swap import finish_swap
from protfad_dist.compute.device import compute_dtype, default_device
from protfad_dist.compute.ranks import on_any_rank, rank, wait_for_first_rank, world_size
from protfad_dist.config.schema import Settings
from protfad_dist.runtime.tracking import Run, RunHeader, track
from protfad_dist.train.checkpoint import NAME as CHECKPOINT
from protfad_dist.train.engine import EngineFactory, TorchEngine
from protfad_dist.train.loop import Context

FORMAT = 1
REMEDY = "Give another folder, or --overwrite."

Overwrite = Literal["nothing", "other runs", "any run"]  # what a job may replace in its folder


@dataclass(frozen=True)
class Launch:
    """How a run is started, as opposed to what it computes."""

    engine: EngineFactory = TorchEngine
    overwrite: Overwrite = "nothing"
    parent: str | None = None  # the MLflow run that it is nested in
    label: str | None = None  # for its name there


@dataclass(frozen=True)
class RunFolder:
    result: Path  # the record that a finished run leaves
    identity: str

    @property
    def checkpoints(self) -> Path:
        return self.result.parent / "checkpoints"

    @property
    def _state(self) -> Path:
        return self.checkpoints / "run.json"

    @contextmanager
    def claim(
        self,
        overwrite: Overwrite = "nothing",
        wait: bool = False,
        is_outdated: Callable[[Mapping[str, Any]], bool] = lambda record: False,
    ) -> Iterator[bool]:
        """Yield whether the run is already finished, and its result is not outdated."""
        with exclusive(self.result.parent, self._say_waiting if wait else None) if rank() == 0 else nullcontext():
            finished = False
            if rank() == 0:
                finish_swap(self.result.parent)
                self._check(may_replace=overwrite != "nothing")
                is_this_run = self.result.exists() and self._identity(self.result) == self.identity
                finished = is_this_run and overwrite != "any run" and not is_outdated(self._record(self.result))
            wait_for_first_rank()
            yield on_any_rank(finished)
            wait_for_first_rank()

    @contextmanager
    def running(self, settings: Settings, header: RunHeader, engine: EngineFactory) -> Iterator[tuple[Context, Run]]:
        """A resumed run goes on in the same MLflow run. Checkpoints go once the block has stored the result."""
        earlier = read_record(self._state, FORMAT, "a run")["key"] if rank() == 0 and self._state.exists() else None
        device = default_device()
        tags = {
            "task": settings.task,
            "preset": settings.preset,
            "ranks": world_size(),
            "device": device.type,
            "precision": compute_dtype(device, settings.machine.precision),
            "folder": self.result.parent.resolve(),
            "leaked": settings.leak_held_out,
        }
        with track(settings.tracking, replace(header, tags={**header.tags, **tags}), earlier) as run:
            if rank() == 0:
                write_json(self._state, {"format": FORMAT, "identity": self.identity, "key": run.key})
            yield Context(self.checkpoints, settings.machine, engine, run.log), run
            if rank() == 0:
                self._remove_checkpoints()

    def _say_waiting(self) -> None:
        say(f"Waiting for another job, which is writing {self.result.parent}")

    def _check(self, may_replace: bool) -> None:
        folder = self.result.parent
        ours = [path for path in (self._state, self.result) if path.exists()]
        if not ours and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder}: holds other files; give an empty or new folder")
        if self.result.exists() and self._identity(self.result) != self.identity and not may_replace:
            raise InputError(f"{folder}: holds the result of a run with other data or settings. {REMEDY}")
        if self._state.exists() and self._identity(self._state) != self.identity:
            if not may_replace and any((place / CHECKPOINT).exists() for place in self._checkpoint_folders()):
                raise InputError(f"{folder}: holds the checkpoint of a run with other data or settings. {REMEDY}")
            self._remove_checkpoints()

    def _checkpoint_folders(self) -> list[Path]:
        return [*self.checkpoints.glob("network-[0-9]*"), self.checkpoints]

    def _remove_checkpoints(self) -> None:
        """A user's own files there are left, with their folders."""
        for folder in self._checkpoint_folders():
            (folder / CHECKPOINT).unlink(missing_ok=True)
            remove_partial_files(folder)
            remove_if_empty(folder)
        self._state.unlink(missing_ok=True)
        remove_if_empty(self.checkpoints)

    @staticmethod
    def _record(path: Path) -> dict[str, Any]:
        return read_record(path, 2**31, "a run")

    def _identity(self, path: Path) -> str:
        return str(self._record(path).get("identity"))
