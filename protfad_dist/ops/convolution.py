"""The continuous-discrete convolution, contracted per node: nothing of size K x C is ever held per edge."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops import avx, kernels
from protfad_dist.ops.device import product_dtype
from protfad_dist.ops.geometry import Level

FEATURES = 8  # seven of geometry, and a one for the bias


class Edges(NamedTuple):
    """Shared by all convolutions of a level."""

    features: Tensor  # [edges, l * FEATURES], zero outside the block of the edge's sequence offset
    smooth: Tensor  # [edges, 1]
    centre: Tensor  # [edges]


@torch.no_grad()
def describe_edges(level: Level, radius: float, kernel_length: int) -> Edges:
    half, dtype = kernel_length // 2, product_dtype(level.position)
    number = torch.arange(len(level.neighbour), device=level.start.device, dtype=level.start.dtype)
    centre = torch.searchsorted(level.start[1:-1], number, right=True)
    if kernels.usable(centre.device):
        from protfad_dist.ops.kernels.edges import describe

        return Edges(*describe(level, centre, radius, half, dtype), centre)
    # Edges lie along the last axis, so that each line below is a pass over contiguous memory.
    nodes = torch.cat([level.position, level.frame.flatten(1)], dim=1)
    own, other = (nodes.index_select(0, ends).T.contiguous() for ends in (centre, level.neighbour))
    delta, frame = other[:3] - own[:3], own[3:].view(3, 3, -1)
    distance = delta.square().sum(0, keepdim=True).sqrt()
    direction = (frame * (delta / (distance + 1e-9))).sum(1)
    alignment = (frame * other[3:].view(3, 3, -1)).sum(1)
    geometry = torch.cat([direction, alignment, distance, torch.ones_like(distance)]).T.to(dtype)

    offset = (level.sequence_index[level.neighbour] - level.sequence_index[centre]).clamp(-half, half)
    blocks = 2 * half + 1
    features = geometry.new_zeros(len(offset) * blocks, FEATURES)
    features.index_copy_(0, number * blocks + offset + half, geometry)
    smooth = 0.5 - 0.5 * torch.tanh(16 * distance[0] / radius * offset.abs() / half - 14)
    return Edges(features.view(len(offset), -1), smooth[:, None].to(dtype), centre)


def point_convolution(x: Tensor, level: Level, edges: Edges, kernel: Tensor, weight: Tensor) -> Tensor:
    """x [nodes, C], kernel [l, FEATURES, K], weight [K * C, out]."""
    per_edge = F.leaky_relu(edges.features @ kernel.flatten(0, 1), 0.2) * edges.smooth
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels.contract import Contract

        contracted: Tensor = Contract.apply(x.to(per_edge.dtype), per_edge, level.start, level.neighbour)
    elif avx.usable(x.device, per_edge.dtype) and x.shape[1] % 8 == 0:
        from protfad_dist.ops.avx.contract import Contract as CpuContract

        contracted = CpuContract.apply(x.to(per_edge.dtype), per_edge, level.start, level.neighbour, level.owner)
    else:
        contracted = _contract(x, per_edge, level, edges.centre)
    return contracted @ weight


def _contract(x: Tensor, per_edge: Tensor, level: Level, centre: Tensor) -> Tensor:
    """[nodes, K * C], from neighbour lists of one length. An unused slot has its own node, with weight zero."""
    number, slots = torch.arange(len(centre), device=x.device), len(x) * level.most
    slot = torch.where(number < level.start[-1], centre * level.most + number - level.start[centre], slots)
    own = torch.arange(slots + 1, device=x.device) // level.most
    gathered = x.index_select(0, own.index_copy_(0, slot, level.neighbour.long())[:-1]).view(len(x), level.most, -1)
    per_slot = per_edge.new_zeros(slots + 1, per_edge.shape[1]).index_copy_(0, slot, per_edge)
    return torch.bmm(per_slot[:-1].view(len(x), level.most, -1).transpose(1, 2), gathered).flatten(1)
