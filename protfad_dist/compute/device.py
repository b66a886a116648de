"""Where tensors live, and in which precision they are multiplied."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

Tree = TypeVar("Tree")


def default_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def compute_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32. A V100 gets float16."""
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> Any:
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def product_dtype(tensor: torch.Tensor) -> torch.dtype:
    """The type that autocast would multiply this tensor in."""
    kind = tensor.device.type
    return (
        torch.get_autocast_dtype(kind)
        if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        else tensor.dtype
    )


def move(tree: Tree, device: torch.device) -> Tree:
    if device.type == "cpu":
        return tree
    moved: Tree = tree_map_only(torch.Tensor, lambda tensor: tensor.pin_memory().to(device, non_blocking=True), tree)
    return moved


def fetch(tensor: torch.Tensor) -> Callable[[], np.ndarray]:
    """Queue a copy to the host. The function returned waits for it, and for nothing that is queued later."""
    copy = tensor.to("cpu", non_blocking=True)
    arrived = None
    if tensor.is_cuda:
        arrived = torch.cuda.current_stream(tensor.device).record_event()

    def wait() -> np.ndarray:
        if arrived:
            arrived.synchronize()
        return copy.numpy()

    return wait


def is_out_of_memory(error: BaseException) -> bool:
    """On a CPU, torch raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small operations: threads gain nothing on them, and on a busy machine they wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, and a step then spends a third of its time in page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        trim_threshold = -1
        mmap_threshold = -3
        libc.mallopt(mmap_threshold, 1 << 30)
        libc.mallopt(trim_threshold, (1 << 31) - 1)
