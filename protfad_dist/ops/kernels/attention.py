"""Flash attention over packed sequences, for inference. Its tiles are small, since proteins are short."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from protfad_dist.common.arrays import offsets, owners, ranks_within

QUERIES, KEYS, WARPS, STAGES = 64, 64, 4, 3  # the fastest of seven on an H100
LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _attend(
    qkv: tl.tensor,
    tiles: tl.tensor,
    out: tl.tensor,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    TILE: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    WIDTH: tl.constexpr = HEADS * HEAD
    tile, head = tiles + 3 * (tl.program_id(0) // HEADS), tl.program_id(0) % HEADS
    start = tl.load(tile)
    stop = tl.load(tile + 1)
    row = tl.load(tile + 2) + tl.arange(0, QUERIES)[:, None]
    column = head * HEAD + tl.arange(0, TILE)[None, :]
    inside = tl.arange(0, TILE)[None, :] < HEAD
    query = tl.load(qkv + row * (3 * WIDTH) + column, (row < stop) & inside, 0)
    top = tl.full((QUERIES,), float("-inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    mixed = tl.zeros((QUERIES, TILE), tl.float32)
    for first in range(start, stop, KEYS):
        other = first + tl.arange(0, KEYS)
        cells, real = qkv + other[:, None] * (3 * WIDTH) + column, (other < stop)[:, None] & inside
        scores = tl.dot(query, tl.trans(tl.load(cells + WIDTH, real, 0)), input_precision="ieee")
        scores = tl.where((other < stop)[None, :], scores * (LOG2_E * HEAD**-0.5), float("-inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        top = higher
        total = total * fade + tl.sum(shares, 1)
        value = tl.load(cells + 2 * WIDTH, real, 0)
        mixed = tl.dot(shares.to(value.dtype), value, mixed * fade[:, None], input_precision="ieee")
    tl.store(out + row * WIDTH + column, mixed / total[:, None], (row < stop) & inside)


def query_tiles(lengths: Sequence[int]) -> Tensor:
    """[tiles, 3]: where the sequence starts and stops, and the tile's first query."""
    bounds = offsets(lengths)
    counts = -(-np.array(lengths) // QUERIES)
    start, stop = bounds[owners(counts)], bounds[owners(counts) + 1]
    return torch.tensor(np.stack([start, stop, start + ranks_within(counts) * QUERIES], 1), dtype=torch.int32)


def attend(qkv: Tensor, tiles: Tensor) -> Tensor:
    heads = qkv.shape[1] // 3
    head = qkv.shape[2]
    out = qkv.new_empty(len(qkv), heads * head)
    tile = max(16, triton.next_power_of_2(head))
    _attend[(len(tiles) * heads,)](
        qkv, tiles, out, heads, head, tile, QUERIES, KEYS, num_warps=WARPS, num_stages=STAGES
    )
    return out
