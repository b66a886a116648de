"""Where workers run. This pool is the process itself; `runtime.ray` has the one for clusters."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from protfad_dist.common.threads import in_threads
from protfad_dist.featurize.worker import Worker

JOBS_PER_GPU = 2  # one keeps it busy while the other is read or written


class Pool(Protocol):
    @property
    def precision(self) -> str:
        """Of the models that its workers run."""

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        """Call a method of `Worker` on each job. Jobs are drawn as workers fall free; results come in any order."""


class LocalPool:
    def __init__(self, precision: str = "auto") -> None:
        self.precision = precision
        self.worker = Worker(precision)

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        work = getattr(self.worker, method)
        return in_threads(work, jobs, JOBS_PER_GPU) if method == "shard" and _has_gpu() else map(work, jobs)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
