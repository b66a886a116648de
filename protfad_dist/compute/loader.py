"""Batches made on the host, and brought to the device."""

import gc
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from threading import Thread
from typing import Any

import psutil
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import DataLoader, Dataset

from protfad_dist.compute.device import move
from protfad_dist.compute.ranks import world_size

MOST_WORKERS = 12
ALIGNMENT = 256  # bytes


def spare_cores(device: torch.device, wanted: int | None) -> int:
    """Beside a GPU, the rank's cores but two. Training on a CPU leaves none."""
    if device.type == "cpu":
        return 0
    cores = len(psutil.Process().cpu_affinity()) // min(world_size(), torch.cuda.device_count())
    return wanted or min(MOST_WORKERS, max(1, cores - 2))


class Loader:
    """Calls `make` on each job. Forked workers run ahead, and last as long as the loader, so epochs start at once."""

    def __init__(self, make: Callable[[Any], Any], device: torch.device, workers: int = 0) -> None:
        self._make = make
        self._device = device
        self._jobs = _Jobs()
        self._loader = None
        if workers:
            self._loader = DataLoader(
                _Packer(make),
                batch_size=None,
                sampler=self._jobs,
                num_workers=workers,
                pin_memory=device.type == "cuda",
                persistent_workers=True,
                multiprocessing_context="fork",
                worker_init_fn=_start_worker,
                generator=torch.Generator(),  # or it would draw from the one that training uses
            )

    def map(self, jobs: Iterable[Any]) -> Iterator[Any]:
        """In order. A new call ends the one before."""
        if self._loader is None:
            return (move(self._make(job), self._device) for job in jobs)
        self._jobs.current = jobs
        return (outline.unpack(buffer.to(self._device, non_blocking=True)) for buffer, outline in self._loader)


def _start_worker(worker: int) -> None:
    gc.freeze()  # collecting the parent's garbage would call CUDA, which a forked process must not

    def wait() -> None:
        """A scheduler sends SIGTERM to every process, and training needs batches until it has a checkpoint."""
        while signal.sigwaitinfo([signal.SIGTERM]).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    Thread(target=wait, daemon=True).start()


class _Jobs:
    current: Iterable[Any] = ()

    def __iter__(self) -> Iterator[Any]:
        yield from self.current  # lazily: DataLoader asks for an iterator twice, and uses the second


@dataclass(frozen=True)
class _Place:
    start: int
    stop: int
    dtype: torch.dtype
    shape: tuple[int, ...]


class _Outline:
    """A batch with a place in a buffer for each tensor."""

    def __init__(self, batch: Any) -> None:
        self.size = 0
        self.tree = tree_map_only(Tensor, self._reserve, batch)

    def _reserve(self, tensor: Tensor) -> _Place:
        place = _Place(self.size, self.size + tensor.nbytes, tensor.dtype, tuple(tensor.shape))
        self.size = place.stop + -place.stop % ALIGNMENT
        return place

    def unpack(self, buffer: Tensor) -> Any:
        return tree_map_only(_Place, lambda at: buffer[at.start : at.stop].view(at.dtype).view(at.shape), self.tree)


class _Packer(Dataset[Any]):
    """One buffer crosses to the main process, and to the GPU, much faster than dozens of tensors do."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __getitem__(self, job: Any) -> tuple[Tensor, _Outline]:
        outline = _Outline(batch := self._make(job))
        buffer = torch.empty(outline.size, dtype=torch.uint8)
        copy_tensors(outline.unpack(buffer), batch)
        return buffer, outline


def tensors_of(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def copy_tensors(target: Any, source: Any) -> None:
    for buffer, other in zip(tensors_of(target), tensors_of(source), strict=True):
        buffer.copy_(other)
