"""The features of a level's edges, which all its convolutions share. Each sequence offset has its own weights."""

from typing import NamedTuple, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.compute.device import product_dtype
from protfad_dist.ops import kernels
from protfad_dist.ops.geometry import Level

FEATURES = 8  # seven of geometry, and a one for the bias
SLOPE = 0.2


class SpreadEdges(NamedTuple):
    """For a GPU: one product serves all offsets, and no shape depends on the data."""

    features: Tensor  # [edges, l * FEATURES], zero outside the block of the edge's offset
    smooth: Tensor  # [edges, 1]
    centre: Tensor  # [edges]

    def weights(self, kernel: Tensor) -> Tensor:
        """[edges, K]"""
        return F.leaky_relu(self.features @ kernel.flatten(0, 1), SLOPE) * self.smooth


class SortedEdges(NamedTuple):
    """For a CPU: one product for each offset. The smooth mask is positive, so it can come before the activation."""

    features: tuple[Tensor, ...]  # [edges, FEATURES] for each offset, times the mask
    place: Tensor  # of each edge among those
    centre: Tensor

    def weights(self, kernel: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # in bfloat16, each of these shapes would be compiled first
            products = torch.cat(
                [features_at_offset @ matrix for features_at_offset, matrix in zip(self.features, kernel, strict=True)]
            )
        return F.leaky_relu(products, SLOPE).index_select(0, self.place)


Edges: TypeAlias = SpreadEdges | SortedEdges


@torch.no_grad()
def describe_edges(level: Level, radius: float, kernel_length: int) -> Edges:
    half = kernel_length // 2
    number = torch.arange(len(level.neighbour), device=level.start.device, dtype=level.start.dtype)
    centre = torch.searchsorted(level.start[1:-1], number, right=True)
    if kernels.usable(centre.device):
        from protfad_dist.ops.kernels.edges import describe

        return SpreadEdges(*describe(level, centre, radius, half, product_dtype(level.position)), centre)
    other, centre_index = (level.sequence_index.index_select(0, ends) for ends in (level.neighbour, centre))
    return (_sorted if centre.is_cpu else _spread)(
        level, centre, (other - centre_index).clamp(-half, half), half, radius
    )


def _spread(level: Level, centre: Tensor, offset: Tensor, half: int, radius: float) -> Edges:
    geometry, smooth = _geometry(level, centre, level.neighbour, offset, half * radius)
    blocks = 2 * half + 1
    dtype = product_dtype(geometry)
    features = geometry.new_zeros(len(offset) * blocks, FEATURES, dtype=dtype)
    features.index_copy_(
        0, torch.arange(half, len(features), blocks, device=offset.device) + offset, geometry.T.to(dtype)
    )
    return SpreadEdges(features.view(len(offset), -1), smooth[:, None].to(dtype), centre)


def _sorted(level: Level, centre: Tensor, offset: Tensor, half: int, radius: float) -> Edges:
    order = torch.from_numpy(offset.short().numpy().argsort(kind="stable"))  # NumPy's is a radix sort
    sorted_centre, other, offset = (column.index_select(0, order) for column in (centre, level.neighbour, offset))
    geometry, smooth = _geometry(level, sorted_centre, other, offset, half * radius)
    counts = (offset + half).bincount(minlength=2 * half + 1).tolist()
    place = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))
    return SortedEdges(geometry.mul_(smooth).T.split(counts), place, centre)


def _geometry(level: Level, centre: Tensor, neighbour: Tensor, offset: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """[FEATURES, edges] and the smooth mask. With edges on the last axis, each line passes over contiguous memory."""
    nodes = torch.cat([level.position.T, level.frame.flatten(1).T])
    at_centre, other = (nodes.gather(1, ends.long().expand(len(nodes), -1)) for ends in (centre, neighbour))
    delta = other[:3] - at_centre[:3]
    frame = at_centre[3:].view(3, 3, -1)
    distance = delta.square().sum(0, keepdim=True).sqrt()
    direction = (frame * (delta / (distance + 1e-9))).sum(1)
    alignment = (frame * other[3:].view(3, 3, -1)).sum(1)
    smooth = 0.5 - 0.5 * torch.tanh(16 * distance[0] * offset.abs() / reach - 14)
    return torch.cat([direction, alignment, distance, torch.ones_like(distance)]), smooth
