"""What MLflow has yet to get of a run, how it is sent, and where it waits."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from pydantic import BaseModel

from protfad_dist.common.files import LOCK, read_record, write_text

FORMAT = 1
NAME = "run.json"
KEY_TAG = "protfad.key"
BATCH = 1000  # the most metrics that MLflow takes in one call


class Record(BaseModel):
    format: int = FORMAT
    key: str  # ours. The server finds the run by it, so that no retry or resumption makes a second.
    uri: str  # without a password
    experiment: str
    name: str
    started: int  # ms
    params: dict[str, str]
    tags: dict[str, str]
    run_id: str | None = None
    metrics: list[tuple[str, float, int, int]] = []  # name, value, time, step
    files: list[Path] = []
    model: Path | None = None
    model_files: list[str] | None = None  # those of that folder that are the model's; unset: all
    status: str | None = None
    ended: int | None = None

    def deliver(self, client: Any) -> None:
        """Each part is struck off once it has arrived."""
        from mlflow.entities import Dataset, DatasetInput, Metric, Param

        self.run_id = self.run_id or self._open(client)
        if self.params:
            client.log_batch(self.run_id, params=[Param(*pair) for pair in self.params.items()])
            if {"data", "data_digest"} <= self.params.keys():  # for the UI's own column and filter
                location = self.params["data"]
                source = urlsplit(location).scheme or "local", json.dumps({"uri": location})
                client.log_inputs(
                    self.run_id,
                    [DatasetInput(Dataset(Path(location).name or location, self.params["data_digest"], *source))],
                )
            self.params = {}
        while self.metrics:
            client.log_batch(self.run_id, metrics=[Metric(*metric) for metric in self.metrics[:BATCH]])
            del self.metrics[:BATCH]
        while self.files:
            client.log_artifact(self.run_id, str(self.files[0]))
            del self.files[0]
        if self.model:
            self._log_model(client, self.model)
            self.model = None
        if self.ended:
            client.set_terminated(self.run_id, self.status, self.ended)
        elif self.status:
            client.update_run(self.run_id, status=self.status)
        self.status = self.ended = None

    def copy_model(self, folder: Path, target: Path) -> Path:
        """Users keep notes beside a model, and these must not leave the machine."""
        target.mkdir(exist_ok=True)
        for name in self.model_files or [path.name for path in folder.iterdir()]:
            shutil.copyfile(folder / name, target / name)
        return target

    def _open(self, client: Any) -> str:
        from mlflow.exceptions import MlflowException

        if client.get_experiment_by_name(self.experiment) is None:
            with suppress(MlflowException):  # another job may have been quicker
                client.create_experiment(self.experiment)
        experiment = client.get_experiment_by_name(self.experiment).experiment_id
        if earlier := client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{self.key}'"):
            # MLflow refuses another value for a parameter, as the data's path would be after a move.
            self.params = {name: value for name, value in self.params.items() if name not in earlier[0].data.params}
            return str(earlier[0].info.run_id)
        return str(client.create_run(experiment, self.started, self.tags | {KEY_TAG: self.key}, self.name).info.run_id)

    def _log_model(self, client: Any, folder: Path) -> None:
        """As a logged model of the run, which `runs:/<id>/model` names and the UI can register."""
        from mlflow.entities import LoggedModelOutput

        logged = client.create_logged_model(
            client.get_run(self.run_id).info.experiment_id, "model", source_run_id=self.run_id
        )
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            self.copy_model(folder, Path(scratch))
            client.log_model_artifacts(logged.model_id, scratch)
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(self.run_id, [LoggedModelOutput(logged.model_id, 0)])


class Outbox:
    """Where one run waits, with copies of its files: the originals may be replaced meanwhile.

    It is locked from its first use until `close`, so that no other job sends a run that is still going.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self._home = folder.resolve() / key
        self._lock = FileLock(self._home / LOCK, timeout=0)

    def find(self, uri: str) -> Record | None:
        """None also if another job has it."""
        if not (self._home / NAME).exists():
            return None
        with suppress(Timeout):
            self._lock.acquire()
            record = Record.model_validate(read_record(self._home / NAME, FORMAT, "a waiting run"))
            record.files = [self._home / file for file in record.files]
            record.model = record.model and self._home / record.model
            if record.uri == uri:
                return record
        self.close()
        return None

    def keep(self, record: Record) -> None:
        (home := self._home).mkdir(parents=True, exist_ok=True)
        self._lock.acquire()
        record.files = [file if file.parent == home else Path(shutil.copy(file, home)) for file in record.files]
        if record.model and record.model.parent != home:
            record.model = record.copy_model(record.model, home / "model")
        names = {"files": [Path(file.name) for file in record.files], "model": record.model and Path("model")}
        write_text(home / NAME, record.model_copy(update=names).model_dump_json())

    def empty(self) -> None:
        if self._lock.is_locked:
            shutil.rmtree(self._home)
            self.close()

    def close(self) -> None:
        self._lock.release(force=True)


def waiting_keys(folder: Path) -> list[str]:
    return sorted(file.parent.name for file in folder.glob(f"*/{NAME}"))
