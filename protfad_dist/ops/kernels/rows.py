"""Kernels in which a program has one row of a matrix."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

LOGIT_TILE = tl.constexpr(4096)


@triton.jit
def _row(width: tl.tensor, TILE: tl.constexpr) -> Any:
    column = tl.arange(0, TILE)
    return tl.program_id(0).to(tl.int64) * width + column, column < width


def _launch(kernel: Any, x: Tensor, *more: Any) -> None:
    tile = triton.next_power_of_2(x.shape[1])
    kernel[(len(x),)](x, *more, x.shape[1], tile, num_warps=min(8, max(1, tile // 512)))


@triton.jit
def _divide(x: tl.tensor, out: tl.tensor, least: tl.tensor, width: tl.tensor, TILE: tl.constexpr) -> None:
    cells, inside = _row(width, TILE)
    row = tl.load(x + cells, inside, 0).to(tl.float32)
    tl.store(out + cells, row / tl.maximum(tl.sqrt(tl.sum(row * row)), least), inside)


@triton.jit
def _divide_back(
    x: tl.tensor, gradient: tl.tensor, below: tl.tensor, least: tl.tensor, width: tl.tensor, TILE: tl.constexpr
) -> None:
    cells, inside = _row(width, TILE)
    row, above = tl.load(x + cells, inside, 0).to(tl.float32), tl.load(gradient + cells, inside, 0).to(tl.float32)
    norm = tl.maximum(tl.sqrt(tl.sum(row * row)), least)
    unit = row / norm
    tl.store(below + cells, (above - unit * tl.where(norm > least, tl.sum(above * unit), 0.0)) / norm, inside)


def divide_by_norm(x: Tensor, out: Tensor, least: float) -> Tensor:
    _launch(_divide, x, out, least)
    return out


class Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, least: float, dtype: torch.dtype) -> Tensor:
        ctx.save_for_backward(x)
        ctx.least = least
        return divide_by_norm(x, torch.empty_like(x, dtype=dtype), least)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        _launch(_divide_back, x, gradient.contiguous(), below := torch.empty_like(x), ctx.least)
        return below, None, None


@triton.jit
def _add_and_norm(
    x: tl.tensor,
    update: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    eps: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    cells, inside = _row(width, TILE)
    column = tl.arange(0, TILE)
    row = tl.load(x + cells, inside, 0) + tl.load(update + cells, inside, 0).to(tl.float32)
    tl.store(x + cells, row, inside)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    standard = centred / tl.sqrt(tl.sum(centred * centred) / width + eps)
    tl.store(out + cells, standard * tl.load(weight + column, inside, 0) + tl.load(bias + column, inside, 0), inside)


def add_and_norm(x: Tensor, update: Tensor, weight: Tensor, bias: Tensor, eps: float, dtype: torch.dtype) -> Tensor:
    _launch(_add_and_norm, x, update, weight, bias, out := torch.empty_like(x, dtype=dtype), eps)
    return out


@triton.jit
def _rotate(
    x: tl.tensor, rotations: tl.tensor, stride: tl.tensor, HEAD: tl.constexpr, width: tl.tensor, TILE: tl.constexpr
) -> None:
    token = tl.program_id(0).to(tl.int64)
    column = tl.arange(0, TILE)
    row = tl.load(x + token * stride + column, column < width, 0).to(tl.float32)
    real, imaginary = tl.split(tl.reshape(row, (TILE // 2, 2)))
    cosine, sine = tl.split(tl.reshape(tl.load(rotations + token * HEAD + column % HEAD), (TILE // 2, 2)))
    turned = tl.join(real * cosine - imaginary * sine, real * sine + imaginary * cosine)
    tl.store(x + token * stride + column, tl.reshape(turned, (TILE,)), column < width)


def rotate(x: Tensor, rotations: Tensor) -> None:
    """x [tokens, heads * head width], in place; rotations [tokens, head width / 2], complex."""
    _launch(_rotate, x, torch.view_as_real(rotations), x.stride(0), 2 * rotations.shape[1])


@triton.jit
def _softmax_error(logits: tl.tensor, partners: tl.tensor, mask: tl.tensor, losses: tl.tensor, keys: tl.tensor) -> None:
    number = tl.program_id(0)
    row = logits + number.to(tl.int64) * keys
    partner = tl.load(partners + number)
    weight, partner_logit = (tl.load(mask + number) != 0).to(tl.float32), tl.load(row + partner).to(tl.float32)
    top = partner_logit
    total = partner_logit * 0
    first = number * 0
    while first < keys:
        column = first + tl.arange(0, LOGIT_TILE)
        tile = tl.load(row + column, column < keys, float("-inf")).to(tl.float32)
        higher = tl.maximum(top, tl.max(tile))
        top, total = higher, total * tl.exp(top - higher) + tl.sum(tl.exp(tile - higher))
        first += LOGIT_TILE
    log_sum, first = top + tl.log(total), number * 0
    tl.store(losses + number, (log_sum - partner_logit) * weight)
    while first < keys:
        column = first + tl.arange(0, LOGIT_TILE)
        shares = tl.exp(tl.load(row + column, column < keys, float("-inf")).to(tl.float32) - log_sum)
        tl.store(row + column, (shares - (column == partner).to(tl.float32)) * weight, column < keys)
        first += LOGIT_TILE


def softmax_error(logits: Tensor, partners: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's cross-entropy, and its gradient, which takes the place of the logits."""
    losses = logits.new_empty(len(logits), dtype=torch.float32)
    _softmax_error[(len(logits),)](logits, partners, mask, losses, logits.shape[1], num_warps=8)
    return losses, logits
