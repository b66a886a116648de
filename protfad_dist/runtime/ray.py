"""Workers as Ray actors: on the cluster that the job runs in, or on a private one on loopback."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any

from protfad_dist.common.console import say
from protfad_dist.common.plugins import modules_from_files
from protfad_dist.config.schema import Machine
from protfad_dist.featurize.pool import JOBS_PER_GPU
from protfad_dist.featurize.worker import Worker
from protfad_dist.runtime.actors import ActorGroup
from protfad_dist.runtime.environment import local_ray_variables, silence_telemetry, variables

OBJECT_STORE_BYTES = 512 << 20  # it holds only the jobs and results in flight
ACTOR_BYTES = 0.7e9  # torch, and a unit of work
SLOW_ON_CPUS_BYTES = 1e9
WEIGHT_COPIES = 1.5  # while ESM-2 loads: the stored weights, and the same in half precision


def in_cluster() -> bool:
    """Ray sets this for a submitted job. A cluster is never guessed from the files that a dead one leaves behind."""
    return bool(os.environ.get("RAY_ADDRESS"))


class RayPool(ExitStack):
    """Ray starts with the first job. GPUs only run the models; CPUs read the structures and write the shards."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self.precision = machine.precision
        self._started = False
        self._cpus: tuple[ActorGroup, int] | None = None  # and the cores of each actor
        self._gpus: ActorGroup | None = None

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        jobs = iter(jobs)
        if not (ahead := list(islice(jobs, 1))):
            return
        if not self._started:
            self._start()
        jobs = chain(ahead, jobs)
        if method not in ("shard", "describe"):
            yield from self._cpu_actors(1).map(method, jobs)
            return
        if not self._has_gpus():
            yield from self._on_cpus(method, self._until_a_gpu_joins(jobs))
        if self._gpus and method == "shard":
            yield from self._cpu_actors(1).map(method, self._gpus.map("embed", jobs))
        elif self._gpus:
            yield from self._gpus.map(method, jobs)

    def _on_cpus(self, method: str, jobs: Iterator[Any]) -> Iterator[Any]:
        """Run the models without a GPU, on as many cores each as leaves none idle and memory for all."""
        actors = _most("CPU", self.machine.workers)
        weight_bytes = 0
        ahead = list(islice(jobs, 1))
        if ahead and method == "shard" and (model := ahead[0][1].model):
            ahead += islice(jobs, actors - 1)
            actors = len(ahead)
            weight_bytes = model.embedder.weight_bytes()
            if weight_bytes > SLOW_ON_CPUS_BYTES:
                say(
                    f"Without a GPU, {model.embedder.model} takes a core hours for a proteome. A smaller --esm takes "
                    f"minutes."
                )
        yield from self._cpu_actors(_cores_each(actors, weight_bytes)).map(method, chain(ahead, jobs))

    def _until_a_gpu_joins(self, jobs: Iterator[Any]) -> Iterator[Any]:
        """On Kubernetes and in a cloud, the nodes with GPUs are often the last to come up."""
        while not self._has_gpus() and (job := next(jobs, None)) is not None:
            yield job

    def _has_gpus(self) -> bool:
        import ray

        if self._gpus is None and (count := int(ray.cluster_resources().get("GPU", 0))):
            say(f"Ray: the models run on {count} GPUs")
            actor = self._actor(num_cpus=0, num_gpus=1, max_concurrency=JOBS_PER_GPU)
            self._gpus = ActorGroup(actor, partial(_most, "GPU"), JOBS_PER_GPU)
        return self._gpus is not None

    def _start(self) -> None:
        silence_telemetry()
        private = {"address": "local", "include_dashboard": False, "object_store_memory": OBJECT_STORE_BYTES}
        with variables({} if in_cluster() else local_ray_variables()):
            import ray

            if not ray.is_initialized():  # a program that calls us may have started its own
                ray.init(logging_level=logging.ERROR, **({} if in_cluster() else private))
                self.callback(ray.shutdown)
        for module in modules_from_files():  # the actors, perhaps on other nodes, cannot import these
            ray.cloudpickle.register_pickle_by_value(module)
        self._started = True
        where = "the cluster" if in_cluster() else "this machine"
        say(f"Ray: up to {_most('CPU', self.machine.workers)} actors on CPUs, on {where}")

    def _cpu_actors(self, cores: int) -> ActorGroup:
        if self._cpus is None or self._cpus[1] != cores:
            if self._cpus:
                self._cpus[0].dismiss()
            self._cpus = (
                ActorGroup(self._actor(num_cpus=cores), partial(_most, "CPU", self.machine.workers, cores)),
                cores,
            )
        return self._cpus[0]

    def _actor(self, **resources: Any) -> Callable[[], Any]:
        import ray

        return partial(ray.remote(**resources)(Worker).remote, self.machine.precision)


def _most(resource: str, limit: int | None = None, each: int = 1) -> int:
    """Actors. Asked again while the job runs, so that nodes which join later are used too."""
    import ray

    return max(1, min(int(ray.cluster_resources().get(resource, 0)) // each, limit or sys.maxsize))


def _cores_each(actors: int, weight_bytes: int) -> int:
    import ray

    return share_cores([node["Resources"] for node in ray.nodes() if node["Alive"]], actors, weight_bytes)


def share_cores(nodes: list[dict[str, float]], actors: int, weight_bytes: int) -> int:
    """The cores, and so the threads, of each actor: enough to use them all, and to leave memory for every model."""
    nodes = [node for node in nodes if node.get("CPU")]
    cores = int(sum(node["CPU"] for node in nodes)) // actors
    for node in nodes if weight_bytes else []:
        fitting = max(1, node.get("memory", 0) // (ACTOR_BYTES + WEIGHT_COPIES * weight_bytes))
        cores = max(cores, math.ceil(node["CPU"] / fitting))
    return max(1, min(cores, *(int(node["CPU"]) for node in nodes))) if nodes else 1
