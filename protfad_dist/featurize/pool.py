"""Where workers run. This pool is the process itself; `runtime.ray` has the one for clusters."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from protfad_dist.featurize.worker import Worker

JOBS_PER_GPU = 2  # one keeps it busy while the other is read or written


class Pool(Protocol):
    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        """Call a method of `Worker` on each job. Jobs are drawn as workers fall free; results come in any order."""


class LocalPool:
    def __init__(self, precision: str = "auto") -> None:
        self.worker = Worker(precision)

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        work = getattr(self.worker, method)
        if not (method == "shard" and _has_gpu()):
            yield from map(work, jobs)
            return
        with ThreadPoolExecutor(JOBS_PER_GPU) as threads:
            pending: deque[Future[Any]] = deque()
            for job in jobs:
                pending.append(threads.submit(work, job))
                if len(pending) > JOBS_PER_GPU:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
