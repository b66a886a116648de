"""MLflow runs. Only the first rank writes."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from protfad_dist.config.schema import Tracking
from protfad_dist.config.sources import flatten
from protfad_dist.console import leads, say
from protfad_dist.errors import RunError
from protfad_dist.runtime.environment import silence_telemetry

DEFAULT_URI = "sqlite:///mlflow.db"  # where a plain `mlflow ui` looks
BATCH = 1000  # the most metrics that MLflow takes in one call


def connect(settings: Tracking) -> tuple[Any, str]:
    """The mlflow module and the tracking URI. MLflow's global URI is the calling program's, and is left alone."""
    silence_telemetry()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # by default, a dead server blocks for minutes
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    import mlflow

    logging.getLogger("alembic").setLevel(logging.ERROR)
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    if uri.startswith("sqlite:///"):
        file = Path(uri.removeprefix("sqlite:///")).resolve()
        uri = f"sqlite:///{file}"
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):  # two jobs that create the tables at once would collide
            mlflow.MlflowClient(uri).search_experiments(max_results=1)
    return mlflow, uri


class Run:
    """Without a client, it records nothing. A store that drops out costs a message, and never the job."""

    def __init__(self, client: Any = None, run_id: str | None = None) -> None:
        self.client, self.id = client, run_id
        self._pending: list[Any] = []

    def log(self, metrics: Mapping[str, float], step: int = 0) -> None:
        if self.client:
            from mlflow.entities import Metric

            self._pending += [
                Metric(_metric_name(key), float(value), int(time.time() * 1e3), step) for key, value in metrics.items()
            ]
            with self.tolerant("metrics, which will be sent again with the next ones"):
                while self._pending:
                    self.client.log_batch(self.id, metrics=self._pending[:BATCH])
                    del self._pending[:BATCH]

    def attach(self, *files: Path) -> None:
        for file in files if self.client else ():
            with self.tolerant(file.name):
                self.client.log_artifact(self.id, str(file))

    def log_model(self, folder: Path) -> None:
        """As `runs:/<id>/model`: the folder itself, with a pyfunc flavour that is code and not a pickle."""
        if self.id:
            from protfad_dist.runtime.registry import log_model

            with self.tolerant("the model"):
                log_model(self.client, self.id, folder)

    @contextmanager
    def tolerant(self, what: str) -> Iterator[None]:
        from mlflow.exceptions import MlflowException

        try:
            yield
        except (MlflowException, OSError) as error:
            say(f"MLflow did not take {what}: {_cause(error)}")


@contextmanager
def track(
    settings: Tracking,
    name: str,
    params: Mapping[str, Any],
    tags: Mapping[str, Any],
    resume: str | None = None,
    parent: str | None = None,
) -> Iterator[Run]:
    """`resume` names a run to go on with, if this store has it."""
    if not (settings.enabled and leads()):
        yield Run()
        return
    mlflow, uri = connect(settings)
    client = mlflow.MlflowClient(uri, uri)
    try:
        if client.get_experiment_by_name(settings.experiment) is None:
            with suppress(mlflow.exceptions.MlflowException):  # another job may have been quicker
                client.create_experiment(settings.experiment)
        experiment = client.get_experiment_by_name(settings.experiment).experiment_id
        if resume and client.search_runs([experiment], f"attributes.run_id = '{resume}'"):
            run = Run(client, resume)
            client.update_run(resume, status="RUNNING")
        else:
            labels = {key: str(value) for key, value in {**tags, "mlflow.parentRunId": parent}.items() if value}
            run = Run(client, client.create_run(experiment, tags=labels, run_name=name).info.run_id)
            client.log_batch(run.id, params=[mlflow.entities.Param(k, str(v)) for k, v in flatten(params).items()])
    except mlflow.exceptions.MlflowException as error:
        raise RunError(
            f"MLflow refused the run: {_cause(error)}. To go without it, --set tracking.enabled=false"
        ) from None
    status = "FAILED"
    try:
        yield run
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        run.log({})
        with run.tolerant("the end of the run"):
            client.set_terminated(run.id, status)


def _metric_name(key: str) -> str:
    return re.sub(r"[^\w ./-]", "", key.replace("+", "and"))


def _cause(error: Exception) -> str:
    return re.sub(r"//[^/@\s]+@", "//", str(error))[:200]  # without a password from the URI
