"""The continuous-discrete convolution, contracted per node: nothing of size K x C is ever held per edge."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops.device import product_dtype
from protfad_dist.ops.geometry import Level

FEATURES = 8  # seven of geometry, and a one for the bias


class Edges(NamedTuple):
    """Shared by all convolutions of a level."""

    features: Tensor  # [edges, l * FEATURES], zero outside the block of the edge's sequence offset
    smooth: Tensor  # [edges, 1]


@torch.no_grad()
def describe_edges(level: Level, radius: float, kernel_length: int) -> Edges:
    half, dtype = kernel_length // 2, product_dtype(level.position)
    # Edges lie along the last axis, so that each line below is a pass over contiguous memory.
    nodes = torch.cat([level.position, level.frame.flatten(1)], dim=1)
    own, other = (nodes.index_select(0, ends).T.contiguous() for ends in (level.centre, level.neighbour))
    delta, frame = other[:3] - own[:3], own[3:].view(3, 3, -1)
    distance = delta.square().sum(0, keepdim=True).sqrt()
    direction = (frame * (delta / (distance + 1e-9))).sum(1)
    alignment = (frame * other[3:].view(3, 3, -1)).sum(1)
    geometry = torch.cat([direction, alignment, distance, torch.ones_like(distance)]).T.to(dtype)

    offset = (level.sequence_index[level.neighbour] - level.sequence_index[level.centre]).clamp(-half, half)
    blocks = 2 * half + 1
    features = geometry.new_zeros(len(offset) * blocks, FEATURES)
    features.index_copy_(0, torch.arange(len(offset), device=offset.device) * blocks + offset + half, geometry)
    smooth = 0.5 - 0.5 * torch.tanh(16 * distance[0] / radius * offset.abs() / half - 14)
    return Edges(features.view(len(offset), -1), smooth[:, None].to(dtype))


def point_convolution(x: Tensor, level: Level, edges: Edges, kernel: Tensor, weight: Tensor) -> Tensor:
    """x [nodes, C], kernel [l, FEATURES, K], weight [K * C, out]."""
    nodes, most = level.neighbours.shape
    per_edge = F.leaky_relu(edges.features @ kernel.flatten(0, 1), 0.2) * edges.smooth
    per_slot = per_edge.new_zeros(nodes * most + 1, per_edge.shape[1]).index_copy_(0, level.slot, per_edge)
    gathered = x.index_select(0, level.neighbours.flatten()).view(nodes, most, -1)
    contracted = torch.bmm(per_slot[:-1].view(nodes, most, -1).transpose(1, 2), gathered)  # [nodes, K, C]
    return contracted.flatten(1) @ weight
