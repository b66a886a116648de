"""Workers as Ray actors: on the cluster that the job runs in, or on a private one on loopback."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from protfad_dist.config.schema import Machine
from protfad_dist.console import say
from protfad_dist.errors import InputError, RunError
from protfad_dist.featurize.worker import Worker
from protfad_dist.runtime.environment import local_ray_variables, silence_telemetry

OBJECT_STORE_BYTES = 512 << 20  # it holds only the jobs and results in flight
RESTARTS = 3


def in_cluster() -> bool:
    """Ray sets this for a submitted job. A cluster is never guessed from the files that a dead one leaves behind."""
    return bool(os.environ.get("RAY_ADDRESS"))


class RayPool(ExitStack):
    """Ray starts with the first job, and an actor is added only while all others are busy."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self._idle: list[Any] = []
        self._unborn: int | None = None

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        busy: dict[Any, Any] = {}
        for job in jobs:
            if self._unborn is None:
                self._start()
            if not self._idle and self._unborn:
                self._idle.append(self._actor.remote(self.machine.precision))
                self._unborn -= 1
            finished = [] if self._idle else [self._next_result(busy)]
            actor = self._idle.pop()
            busy[getattr(actor, method).remote(job)] = actor
            yield from finished
        while busy:
            yield self._next_result(busy)

    def _next_result(self, busy: dict[Any, Any]) -> Any:
        import ray

        (done,), _ = ray.wait(list(busy))
        self._idle.append(busy.pop(done))
        try:
            return ray.get(done)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | RunError | OSError):
                raise error.cause from None
            raise
        except ray.exceptions.RayActorError as error:
            raise RunError(f"a worker died {RESTARTS + 1} times; a rerun keeps the finished shards. {error}") from None

    def _start(self) -> None:
        silence_telemetry()
        if in_cluster():
            import ray

            ray.init(logging_level=logging.ERROR)
        else:
            with patch.dict(os.environ, local_ray_variables()):
                import ray

                ray.init(
                    address="local",
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                )
        self.callback(ray.shutdown)
        cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
        count = max(1, min(self.machine.workers or cpus, gpus or cpus))
        # Ray sets each actor's OMP_NUM_THREADS from its CPUs, which must fit on one node.
        smallest = min(
            (int(n["Resources"]["CPU"]) for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")), default=1
        )
        self._actor = ray.remote(
            num_cpus=1 if gpus else max(1, min(smallest, cpus // count)),
            num_gpus=int(gpus > 0),
            max_restarts=RESTARTS,
            max_task_retries=-1,  # bounded by the restarts; a count runs out before a lost node is noticed
        )(Worker)
        self._unborn = count
        say(f"Ray: up to {count} actors on {'the cluster' if in_cluster() else 'this machine'}")
