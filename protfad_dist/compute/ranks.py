"""Collectives that are differentiable, and that do nothing on a single rank.

Gradients are averaged over ranks, so the objective is the mean of the ranks' losses.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from protfad_dist.compute.device import default_device

_waits = count()


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def barrier() -> None:
    if world_size() > 1:
        dist.barrier()


def wait_for_first_rank() -> None:
    """A barrier after work that the first rank does alone. That may take hours, and a collective has a time limit."""
    if world_size() > 1 and (group := dist.group.WORLD):
        store = group.get_group_store()
        key = f"first-rank-{next(_waits)}"
        if rank() == 0:
            store.set(key, "")
        while not store.check([key]):
            time.sleep(0.05)
        dist.barrier()  # the store may live in the first rank, which must not end before all have read it


def on_any_rank(flag: bool) -> bool:
    if world_size() == 1:
        return flag
    return bool(all_sum(torch.tensor(float(flag), device=default_device())))


@contextmanager
def first_ranks_copy(folder: Path) -> Iterator[Path]:
    """The files directly in the first rank's `folder`, so that nodes need no file system in common."""
    if world_size() == 1:
        yield folder
        return
    names = sorted(path.name for path in folder.glob("[!.]*") if path.is_file())
    with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
        for name in json.loads(first_ranks_bytes(json.dumps(names).encode())):
            data = first_ranks_bytes(b"" if rank() else (folder / name).read_bytes())
            if rank():
                (Path(scratch) / name).write_bytes(data)
        yield Path(scratch) if rank() else folder


def first_ranks_bytes(data: bytes) -> bytes:
    """What the first rank gives, on every rank."""
    if world_size() == 1:
        return data
    size = torch.tensor(len(data), device=default_device())
    dist.broadcast(size, 0)
    content = torch.from_numpy(np.frombuffer(bytearray(int(size) if rank() else data), np.uint8)).to(size.device)
    dist.broadcast(content, 0)
    return content.cpu().numpy().tobytes()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Sum.forward(ctx, gradient)


def all_sum(values: Tensor) -> Tensor:
    return values if world_size() == 1 else _Sum.apply(values)


def all_rows(rows: Tensor) -> Tensor:
    """Every rank's rows, in the order of the ranks. All hold the same number."""
    if world_size() == 1:
        return rows
    before, after = len(rows) * rank(), len(rows) * (world_size() - rank() - 1)
    return all_sum(torch.cat([rows.new_zeros(before, *rows.shape[1:]), rows, rows.new_zeros(after, *rows.shape[1:])]))


def mean_share(total: Tensor, mask: Tensor) -> Tensor:
    """This rank's loss, such that the mean over ranks is the sum of all totals over the count of all masks."""
    return total * world_size() / all_sum(mask.sum().float()).clamp(min=1)


def global_mean(values: Tensor, mask: Tensor) -> Tensor:
    return mean_share(torch.where(mask, values, 0).sum(), mask)
