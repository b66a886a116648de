"""Masked batch norm, LeakyReLU and dropout: two passes over the rows in each direction."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from protfad_dist.compute.ranks import all_sum

ROWS, COLUMNS = tl.constexpr(32), tl.constexpr(128)  # of a tile
SUMMING_PROGRAMS = 528  # enough to fill a GPU; more would only queue at the atomic sums


@triton.jit
def _tile(mask: tl.tensor, first: tl.tensor, rows: tl.tensor, column: tl.tensor, width: tl.tensor) -> Any:
    """The cells, those that exist, and those of real rows."""
    row = first + tl.arange(0, ROWS)[:, None]
    exists = (row < rows) & (column < width)[None, :]
    return row.to(tl.int64) * width + column[None, :], exists, exists & (tl.load(mask + row, row < rows, 0) != 0)


@triton.jit(do_not_specialize=["rows"])
def _sum(x: tl.tensor, mask: tl.tensor, mean: tl.tensor, sums: tl.tensor, rows: tl.tensor, width: tl.tensor) -> None:
    column, first = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS), tl.program_id(0) * ROWS
    centre = tl.load(mean + column, column < width, 0)
    total, squares = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    count = tl.zeros((ROWS, 1), tl.float32)
    while first < rows:
        cells, exists, real = _tile(mask, first, rows, column, width)
        centred = tl.where(real, tl.load(x + cells, exists, 0).to(tl.float32) - centre[None, :], 0.0)
        total += centred
        squares += centred * centred
        row = first + tl.arange(0, ROWS)[:, None]
        count += (tl.load(mask + row, row < rows, 0) != 0).to(tl.float32)
        first += tl.num_programs(0) * ROWS
    tl.atomic_add(sums + column, tl.sum(total, 0), column < width, sem="relaxed")
    tl.atomic_add(sums + width + column, tl.sum(squares, 0), column < width, sem="relaxed")
    if tl.program_id(1) == 0:
        tl.atomic_add(sums + 2 * width, tl.sum(count), sem="relaxed")


@triton.jit
def _settle(
    sums: tl.tensor,
    mean: tl.tensor,
    variance: tl.tensor,
    statistics: tl.tensor,
    width: tl.tensor,
    momentum: tl.tensor,
    eps: tl.tensor,
    MIN_ROWS: tl.constexpr,
) -> None:
    """`statistics` gets the centres, the inverse deviations, and one over the count (zero if there are too few)."""
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    inside = column < width
    count = tl.load(sums + 2 * width)
    share = tl.where(count >= MIN_ROWS, 1 / tl.maximum(count, 1.0), 0.0)
    old_mean, old_variance = tl.load(mean + column, inside, 0), tl.load(variance + column, inside, 1)
    shift = tl.load(sums + column, inside, 0) * share
    batch_variance = tl.maximum(tl.load(sums + width + column, inside, 0) * share - shift * shift, 0.0)
    batch_variance = tl.where(share > 0, batch_variance, old_variance)
    tl.store(mean + column, old_mean + momentum * shift, inside)
    tl.store(variance + column, old_variance + momentum * (batch_variance / (1 - share) - old_variance), inside)
    tl.store(statistics + column, old_mean + shift, inside)
    tl.store(statistics + width + column, 1 / tl.sqrt(batch_variance + eps), inside)
    tl.store(statistics + 2 * width, share)


@triton.jit
def _standardised(
    x: tl.tensor, statistics: tl.tensor, cells: tl.tensor, exists: tl.tensor, column: tl.tensor, width: tl.tensor
) -> Any:
    centre = tl.load(statistics + column, column < width, 0)
    inverse = tl.load(statistics + width + column, column < width, 0)
    return (tl.load(x + cells, exists, 0).to(tl.float32) - centre[None, :]) * inverse[None, :]


@triton.jit(do_not_specialize=["rows"])
def _apply(
    x: tl.tensor,
    mask: tl.tensor,
    statistics: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    seed: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
) -> None:
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    cells, exists, real = _tile(mask, tl.program_id(0) * ROWS, rows, column, width)
    y = _standardised(x, statistics, cells, exists, column, width)
    y = y * tl.load(weight + column, column < width, 0)[None, :] + tl.load(bias + column, column < width, 0)[None, :]
    y = tl.where(y > 0, y, y * SLOPE)
    if DROPOUT > 0:
        tile = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
        quarter = tl.arange(0, ROWS)[:, None] * (COLUMNS // 4) + tl.arange(0, COLUMNS // 4)[None, :]
        a, b, c, d = tl.rand4x(tl.load(seed), tile * (ROWS * COLUMNS // 4) + quarter)
        draws = tl.reshape(tl.join(tl.join(a, b), tl.join(c, d)), (ROWS, COLUMNS))
        y = tl.where(draws >= DROPOUT, y * (1 / (1 - DROPOUT)), 0.0)
    tl.store(out + cells, tl.where(real, y, 0.0), exists)


@triton.jit
def _before_activation(
    gradient: tl.tensor,
    out: tl.tensor,
    cells: tl.tensor,
    exists: tl.tensor,
    real: tl.tensor,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
) -> Any:
    """The output tells what happened to a cell: its sign gives the slope, and a zero was dropped."""
    above = tl.where(real, tl.load(gradient + cells, exists, 0).to(tl.float32), 0.0)
    if SLOPE != 1 or DROPOUT > 0:
        y = tl.load(out + cells, exists, 0).to(tl.float32)
        above = tl.where(y > 0, above, above * SLOPE)
        if DROPOUT > 0:
            above = tl.where(y != 0, above * (1 / (1 - DROPOUT)), 0.0)
    return above


@triton.jit(do_not_specialize=["rows"])
def _sum_gradients(
    x: tl.tensor,
    mask: tl.tensor,
    statistics: tl.tensor,
    out: tl.tensor,
    gradient: tl.tensor,
    sums: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
) -> None:
    column, first = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS), tl.program_id(0) * ROWS
    to_bias, to_weight = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    while first < rows:
        cells, exists, real = _tile(mask, first, rows, column, width)
        above = _before_activation(gradient, out, cells, exists, real, SLOPE, DROPOUT)
        to_bias += above
        to_weight += tl.where(real, above * _standardised(x, statistics, cells, exists, column, width), 0.0)
        first += tl.num_programs(0) * ROWS
    tl.atomic_add(sums + column, tl.sum(to_bias, 0), column < width, sem="relaxed")
    tl.atomic_add(sums + width + column, tl.sum(to_weight, 0), column < width, sem="relaxed")


@triton.jit(do_not_specialize=["rows"])
def _pass_back(
    x: tl.tensor,
    mask: tl.tensor,
    statistics: tl.tensor,
    out: tl.tensor,
    gradient: tl.tensor,
    sums: tl.tensor,
    weight: tl.tensor,
    below: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
) -> None:
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = column < width
    share = tl.load(statistics + 2 * width)
    cells, exists, real = _tile(mask, tl.program_id(0) * ROWS, rows, column, width)
    to_bias, to_weight = tl.load(sums + column, inside, 0), tl.load(sums + width + column, inside, 0)
    common = to_bias[None, :] + to_weight[None, :] * _standardised(x, statistics, cells, exists, column, width)
    centred = _before_activation(gradient, out, cells, exists, real, SLOPE, DROPOUT) - share * common
    scale = tl.load(weight + column, inside, 0) * tl.load(statistics + width + column, inside, 0)
    tl.store(below + cells, tl.where(real, centred * scale[None, :], 0.0), exists)


def _grids(x: Tensor) -> tuple[tuple[int, int], tuple[int, int]]:
    """Of a pass that sums, and of one that has a program for each tile."""
    down, across = triton.cdiv(len(x), ROWS.value), triton.cdiv(x.shape[1], COLUMNS.value)
    return (min(down, triton.cdiv(SUMMING_PROGRAMS, across)), across), (down, across)


@torch.no_grad()
def batch_statistics(
    x: Tensor, mask: Tensor, mean: Tensor, variance: Tensor, momentum: float, eps: float, min_rows: int
) -> Tensor:
    """Over all ranks, as `Normalise` takes them. The running `mean` and `variance` are updated."""
    sums = mean.new_zeros(2 * len(mean) + 1)
    grid = _grids(x)[0]
    _sum[grid](x, mask, mean, sums, *x.shape)
    statistics = torch.empty_like(sums)
    _settle[grid[1:]](all_sum(sums), mean, variance, statistics, len(mean), momentum, eps, min_rows)
    return statistics


class Normalise(torch.autograd.Function):
    """The gradient includes the way through the statistics. Masked rows come out as zeros."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        mask: Tensor,
        statistics: Tensor,
        slope: float,
        dropout: float,
        dtype: torch.dtype,
    ) -> Tensor:
        out = torch.empty_like(x, dtype=dtype)
        seed = torch.randint(2**62, (1,), device=x.device) if dropout else None  # a CUDA graph draws it anew
        _apply[_grids(x)[1]](x, mask, statistics, weight, bias, seed, out, *x.shape, slope, dropout)
        ctx.save_for_backward(x, mask, statistics, out, weight)
        ctx.activation = slope, dropout
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, mask, statistics, out, weight = ctx.saved_tensors
        known = (x, mask, statistics, out, gradient.contiguous())
        (summing, tiles) = _grids(x)
        sums = weight.new_zeros(2, len(weight))
        below = torch.empty_like(x)
        _sum_gradients[summing](*known, sums, *x.shape, *ctx.activation)
        _pass_back[tiles](*known, all_sum(sums), weight, below, *x.shape, *ctx.activation)
        return below, sums[1], sums[0], None, None, None, None, None
