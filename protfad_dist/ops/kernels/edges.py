"""The features of each edge, in one pass."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from protfad_dist.ops.geometry import Level

EDGES = tl.constexpr(64)  # of a program


@triton.jit
def _describe(
    position: tl.tensor,
    frame: tl.tensor,
    index: tl.tensor,
    centre: tl.tensor,
    neighbour: tl.tensor,
    features: tl.tensor,
    smooth: tl.tensor,
    edges: tl.tensor,
    radius: tl.tensor,
    HALF: tl.constexpr,
) -> None:
    edge = (tl.program_id(0) * EDGES + tl.arange(0, EDGES))[:, None]
    feature = tl.arange(0, 8)[None, :]  # the direction in the centre's frame, three alignments, the distance, a one
    i, j = tl.load(centre + edge, edge < edges, 0), tl.load(neighbour + edge, edge < edges, 0)
    squared, products = tl.zeros((EDGES, 1), tl.float32), tl.zeros((EDGES, 8), tl.float32)
    for axis in tl.static_range(3):
        delta = tl.load(position + 3 * j + axis) - tl.load(position + 3 * i + axis)
        component = tl.load(frame + 9 * i + 3 * (feature % 3) + axis)
        products += component * tl.where(feature < 3, delta, tl.load(frame + 9 * j + 3 * (feature % 3) + axis))
        squared += delta * delta
    distance = tl.sqrt(squared)
    values = tl.where(feature < 3, products / (distance + 1e-9), products)
    values = tl.where(feature < 6, values, tl.where(feature == 6, distance, 1.0))
    offset = tl.minimum(tl.maximum(tl.load(index + j) - tl.load(index + i), -HALF), HALF)
    cells = (edge.to(tl.int64) * (2 * HALF + 1) + offset + HALF) * 8 + feature
    tl.store(features + cells, values, edge < edges)
    # 0.5 - 0.5 tanh(x) is 1 / (1 + exp(2x)).
    tl.store(smooth + edge, 1 / (1 + tl.exp(32 * distance / radius * tl.abs(offset) / HALF - 28)), edge < edges)


def describe(level: Level, centre: Tensor, radius: float, half: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    features = centre.new_zeros(len(centre), (2 * half + 1) * 8, dtype=dtype)
    smooth = centre.new_empty(len(centre), 1, dtype=dtype)
    nodes = level.position.contiguous(), level.frame.contiguous(), level.sequence_index
    _describe[(triton.cdiv(len(centre), EDGES.value),)](
        *nodes, centre, level.neighbour, features, smooth, len(centre), float(radius), half
    )
    return features, smooth
