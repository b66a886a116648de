"""MLflow runs. Only the first rank writes. What the server does not take waits in an outbox, and is sent later."""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from protfad_dist.common.console import leads, say
from protfad_dist.config.schema import Tracking
from protfad_dist.config.sources import flatten
from protfad_dist.runtime.environment import silence_telemetry
from protfad_dist.runtime.outbox import Outbox, Record, waiting_keys

DEFAULT_URI = "sqlite:///mlflow.db"  # where a plain `mlflow ui` looks
RETRY_SECONDS = 300  # a dead server costs a job at most one timeout in this time


def tracking_uri(settings: Tracking) -> str:
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).resolve()}" if uri.startswith("sqlite:///") else uri


def connect(settings: Tracking) -> tuple[Any, str]:
    """The mlflow module and the tracking URI. MLflow's global URI is the calling program's, and is left alone."""
    silence_telemetry()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # by default, a dead server blocks for minutes
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    import mlflow

    logging.getLogger("alembic").setLevel(logging.ERROR)
    if (uri := tracking_uri(settings)).startswith("sqlite:///"):
        file = Path(uri.removeprefix("sqlite:///"))
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):  # two jobs that create the tables at once would collide
            mlflow.MlflowClient(uri).search_experiments(max_results=1)
    return mlflow, uri


def without_password(text: object) -> str:
    return re.sub(r"//[^/\s]+@", "//", str(text))


class Run:
    """Without a record, it keeps nothing. A store that drops out costs a message, and never the job."""

    def __init__(self, settings: Tracking, record: Record | None = None, outbox: Outbox | None = None) -> None:
        self._settings, self._record, self._outbox = settings, record, outbox
        self._failed_at: float | None = None

    @property
    def key(self) -> str | None:
        """Names the run for `track`, also before the server has given it an id."""
        return self._record.key if self._record else None

    @property
    def id(self) -> str | None:
        return self._record.run_id if self._record else None

    @cached_property
    def _client(self) -> Any:
        mlflow, uri = connect(self._settings)
        return mlflow.MlflowClient(uri, uri)

    def log(self, metrics: Mapping[str, float], step: int = 0) -> None:
        if self._record:
            now = int(time.time() * 1e3)
            self._record.metrics += [(_metric_name(key), float(value), now, step) for key, value in metrics.items()]
            self.flush()

    def attach(self, *files: Path) -> None:
        if self._record:
            self._record.files += files
            self.flush()

    def log_model(self, folder: Path, files: list[str]) -> None:
        """As `runs:/<id>/model`: these files of the folder, with a pyfunc flavour that is code and not a pickle."""
        if self._record:
            self._record.model, self._record.model_files = folder, files
            self.flush()

    def flush(self, last: bool = False) -> bool:
        """Whether the server has everything now."""
        assert self._record
        assert self._outbox
        if last or self._failed_at is None or time.monotonic() - self._failed_at > RETRY_SECONDS:
            try:
                self._record.deliver(self._client)
            except Exception as error:  # its own, its database's, its transport's or its artifact store's
                if self._failed_at is None:
                    say(
                        f"MLflow did not take the run: {without_password(error)[:200]}\n"
                        f"It waits in {self._settings.outbox}. The next job sends it, and so does `protfad sync`."
                    )
                self._failed_at = time.monotonic()
            else:
                self._failed_at = None
                self._outbox.empty()
                return True
        self._outbox.keep(self._record)
        return False


@dataclass(frozen=True)
class RunHeader:
    """What a run is listed with."""

    name: str
    params: Mapping[str, Any]
    tags: Mapping[str, Any]
    parent: str | None = None  # the id of the run that it is nested in


@contextmanager
def track(settings: Tracking, header: RunHeader, resume: str | None = None) -> Iterator[Run]:
    """`resume` is the key of a run to go on with."""
    if not (settings.enabled and leads()):
        yield Run(settings)
        return
    key = resume or uuid.uuid4().hex
    uri = without_password(tracking_uri(settings))
    outbox = Outbox(settings.outbox, key)
    record = outbox.find(uri) or Record(
        key=key,
        uri=uri,
        experiment=settings.experiment,
        name=header.name,
        started=int(time.time() * 1e3),
        params={name: str(value) for name, value in flatten(header.params).items()},
        tags={
            name: str(value) for name, value in {**header.tags, "mlflow.parentRunId": header.parent}.items() if value
        },
    )
    with closing(outbox):
        run = Run(settings, record, outbox)
        status = "FAILED"
        record.status, record.ended = "RUNNING", None
        if run.flush():
            send_waiting(settings)
        try:
            yield run
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            record.status = status
            record.ended = int(time.time() * 1e3)
            run.flush(last=True)


def send_waiting(settings: Tracking) -> tuple[int, int]:
    """Send the runs that wait for this store. Gives their number, and how many of them it took."""
    taken = []
    for key in waiting_keys(settings.outbox):
        with closing(Outbox(settings.outbox, key)) as outbox:
            if record := outbox.find(without_password(tracking_uri(settings))):
                taken.append(Run(settings, record, outbox).flush())
    return len(taken), sum(taken)


def _metric_name(key: str) -> str:
    return re.sub(r"[^\w ./-]", "", key.replace("+", "and"))
