"""How a side of a benchmark is run and timed."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from protfad_dist.compute.device import compute_dtype, default_device, keep_freed_memory

GPU = torch.cuda.is_available()


@dataclass(frozen=True)
class Timing:
    items: float
    seconds: float
    flops: float = 0  # of the matrix products that our form needs
    peak_bytes: float = 0
    check: float | None = None  # a result that both sides must agree on
    note: str = ""

    @property
    def rate(self):
        return self.items / self.seconds


def timed(work):
    """Seconds, and the result."""
    torch.cuda.synchronize() if GPU else None
    started = time.perf_counter()
    result = work()
    torch.cuda.synchronize() if GPU else None
    return time.perf_counter() - started, result


def count_flops(work):
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def isolated(side, *arguments):
    """In a process of its own, so that the peak memory is its own and no setting carries over."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, side, *arguments).result()


def keeping_memory(side, *arguments):
    """Our paths tell glibc to keep freed memory. Others' do not, and would gain from it where page faults are slow."""
    keep_freed_memory()
    return side(*arguments)


def _with_peak(side, *arguments):
    timing = side(*arguments)
    on_gpu = torch.cuda.max_memory_reserved() if GPU else 0
    return replace(timing, peak_bytes=timing.peak_bytes or on_gpu or peak_bytes())


def peak_bytes():
    """Of this process alone: `getrusage` would start from its parent's peak."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def product_rate():
    """FLOP/s of large matrix products, in the precision that the fast paths use here."""
    size = 8192 if GPU else 2048
    device = default_device()
    matrix = torch.randn(size, size, device=device, dtype=compute_dtype(device))
    times = []
    while sum(times) < 2:
        times.append(timed(lambda: [matrix @ matrix.T for _ in range(5)])[0])
    return 2 * size**3 * 5 / min(times)
