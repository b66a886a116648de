"""Workers as Ray actors: on the cluster that the job runs in, or on a private one on loopback."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from protfad_dist.config.schema import Machine
from protfad_dist.console import say
from protfad_dist.featurize.pool import JOBS_PER_GPU
from protfad_dist.featurize.worker import Worker
from protfad_dist.runtime.crew import Crew
from protfad_dist.runtime.environment import local_ray_variables, silence_telemetry, variables

OBJECT_STORE_BYTES = 512 << 20  # it holds only the jobs and results in flight


def in_cluster() -> bool:
    """Ray sets this for a submitted job. A cluster is never guessed from the files that a dead one leaves behind."""
    return bool(os.environ.get("RAY_ADDRESS"))


class RayPool(ExitStack):
    """Ray starts with the first job. GPUs only run the models; CPUs read the structures and write the shards."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self._crews: tuple[Crew, Crew | None] | None = None

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        jobs = iter(jobs)
        if (first := next(jobs, None)) is None:
            return
        cpus, gpus = self._crews = self._crews or self._start()
        jobs = chain([first], jobs)
        if gpus and method == "shard":
            jobs = gpus.map("embed", jobs)
        yield from (gpus if gpus and method == "describe" else cpus).map(method, jobs)

    def _start(self) -> tuple[Crew, Crew | None]:
        silence_telemetry()
        private = {"address": "local", "include_dashboard": False, "object_store_memory": OBJECT_STORE_BYTES}
        with variables({} if in_cluster() else local_ray_variables()):
            import ray

            ray.init(logging_level=logging.ERROR, **({} if in_cluster() else private))
        self.callback(ray.shutdown)

        def most(resource: str, limit: int | None = None) -> int:
            """Asked again while the job runs, so that nodes which join later are used too."""
            return max(1, min(int(ray.cluster_resources().get(resource, 0)), limit or sys.maxsize))

        cpus, count = most("CPU"), most("CPU", self.machine.workers)
        gpus = int(ray.cluster_resources().get("GPU", 0))
        # Ray sets each actor's OMP_NUM_THREADS from its CPUs, which must fit on one node.
        smallest = min(
            (int(n["Resources"]["CPU"]) for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")), default=1
        )

        def actor(**resources: Any) -> Callable[[], Any]:
            return partial(ray.remote(**resources)(Worker).remote, self.machine.precision)

        where = "the cluster" if in_cluster() else "this machine"
        say(f"Ray: up to {count} actors on CPUs{f' and {gpus} on GPUs' * bool(gpus)}, on {where}")
        on_cpus = Crew(
            actor(num_cpus=1 if gpus else max(1, min(smallest, cpus // count))),
            partial(most, "CPU", self.machine.workers),
        )
        on_gpus = Crew(actor(num_cpus=0, num_gpus=1, max_concurrency=JOBS_PER_GPU), partial(most, "GPU"), JOBS_PER_GPU)
        return on_cpus, on_gpus if gpus else None
