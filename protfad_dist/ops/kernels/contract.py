"""For each node, (K x its edges) @ (its edges x C), with the neighbours' rows gathered on the way."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

EDGES = tl.constexpr(16)  # in one product; most nodes have no more
CHANNELS, WARPS = 128, 2  # of a program


@triton.jit
def _forward(
    x: tl.tensor,
    weights: tl.tensor,
    start: tl.tensor,
    neighbour: tl.tensor,
    out: tl.tensor,
    K: tl.constexpr,
    C: tl.constexpr,
    TILE_K: tl.constexpr,
    TILE_C: tl.constexpr,
) -> None:
    node = tl.program_id(0)
    k = tl.arange(0, TILE_K)
    c = tl.program_id(1) * TILE_C + tl.arange(0, TILE_C)
    first, stop = tl.load(start + node), tl.load(start + node + 1)
    total = tl.zeros((TILE_K, TILE_C), tl.float32)
    while first < stop:
        edge = first + tl.arange(0, EDGES)
        real = (edge < stop)[:, None]
        other = tl.load(neighbour + edge, edge < stop, 0).to(tl.int64)
        edge_weights = tl.load(weights + edge[:, None].to(tl.int64) * K + k[None, :], real & (k < K)[None, :], 0)
        rows = tl.load(x + other[:, None] * C + c[None, :], real & (c < C)[None, :], 0)
        total = tl.dot(tl.trans(edge_weights), rows, total, input_precision="ieee")
        first += EDGES
    cells = node.to(tl.int64) * (K * C) + k[:, None] * C + c[None, :]
    tl.store(out + cells, total, (k < K)[:, None] & (c < C)[None, :])


@triton.jit
def _backward(
    x: tl.tensor,
    weights: tl.tensor,
    start: tl.tensor,
    neighbour: tl.tensor,
    gradient: tl.tensor,
    x_gradient: tl.tensor,
    weight_gradient: tl.tensor,
    K: tl.constexpr,
    C: tl.constexpr,
    TILE_K: tl.constexpr,
    TILE_C: tl.constexpr,
) -> None:
    node = tl.program_id(0)
    k = tl.arange(0, TILE_K)
    c = tl.program_id(1) * TILE_C + tl.arange(0, TILE_C)
    first, stop = tl.load(start + node), tl.load(start + node + 1)
    cells = node.to(tl.int64) * (K * C) + k[:, None] * C + c[None, :]
    above = tl.load(gradient + cells, (k < K)[:, None] & (c < C)[None, :], 0)
    while first < stop:
        edge = first + tl.arange(0, EDGES)
        real = (edge < stop)[:, None]
        other = tl.load(neighbour + edge, edge < stop, 0).to(tl.int64)
        edge_cells, edge_mask = edge[:, None].to(tl.int64) * K + k[None, :], real & (k < K)[None, :]
        row_cells, row_mask = other[:, None] * C + c[None, :], real & (c < C)[None, :]
        edge_weights, rows = tl.load(weights + edge_cells, edge_mask, 0), tl.load(x + row_cells, row_mask, 0)
        to_weights = tl.dot(rows, tl.trans(above), input_precision="ieee")
        tl.atomic_add(weight_gradient + edge_cells, to_weights, edge_mask, sem="relaxed")
        tl.atomic_add(
            x_gradient + row_cells, tl.dot(edge_weights, above, input_precision="ieee"), row_mask, sem="relaxed"
        )
        first += EDGES


def _launch(kernel: Any, x: Tensor, weights: Tensor, *tensors: Tensor) -> None:
    (nodes, channels) = x.shape
    kernel_channels = weights.shape[1]
    tile_k, tile_c = (max(16, triton.next_power_of_2(size)) for size in (kernel_channels, min(channels, CHANNELS)))
    kernel[nodes, triton.cdiv(channels, tile_c)](
        x, weights, *tensors, kernel_channels, channels, tile_k, tile_c, num_warps=WARPS
    )


class Contract(torch.autograd.Function):
    """x [nodes, C] and weights [edges, K] give [nodes, K * C]. Node i has the edges from start[i] to start[i + 1]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, start: Tensor, neighbour: Tensor) -> Tensor:
        inputs = x.contiguous(), weights.contiguous(), start, neighbour
        out = x.new_empty(len(x), weights.shape[1] * x.shape[1])
        _launch(_forward, *inputs, out)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weights, start, neighbour = ctx.saved_tensors
        x_gradient, weight_gradient = (torch.zeros_like(tensor, dtype=torch.float32) for tensor in (x, weights))
        _launch(_backward, x, weights, start, neighbour, gradient.contiguous(), x_gradient, weight_gradient)
        return x_gradient, weight_gradient, None, None
