"""CDConv's gather and contraction, straight from the packed neighbour lists. Sums are taken in float32.

A tile is up to 32 channels by up to 12 kernel channels, which fills the registers while a node's edges go by.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from torch import Tensor

from protfad_dist.ops.avx.program import FLOAT, HALF, INDEX, POINTER, WORD, Program, Value

TILE_CHANNELS, TILE_KERNELS = 32, 12
NODES_AT_ONCE = 16  # that a thread takes


class Contract(torch.autograd.Function):
    """[nodes, K * C] from x [nodes, C] and per_edge [edges, K], both bfloat16. C is a multiple of 8."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, per_edge: Tensor, start: Tensor, neighbour: Tensor, owner: Tensor) -> Tensor:
        x, per_edge = x.contiguous(), per_edge.float().contiguous()
        start, neighbour = start.int().contiguous(), neighbour.int().contiguous()
        ctx.save_for_backward(x, per_edge, start, neighbour, owner)
        out = x.new_empty(len(x), per_edge.shape[1] * x.shape[1])
        _run(_forward, x, per_edge, start, neighbour, out, _bounds(torch.arange(len(x)) // NODES_AT_ONCE))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        x, per_edge, start, neighbour, owner = ctx.saved_tensors
        of_x, of_edges = torch.zeros_like(x, dtype=torch.float32), torch.zeros_like(per_edge)
        lists = start, neighbour, gradient.contiguous()
        _run(_to_nodes, of_x, per_edge, *lists, _bounds(owner))
        _run(_to_edges, x, of_edges, *lists, _bounds(torch.arange(len(x)) // NODES_AT_ONCE))
        return of_x, of_edges, None, None, None


def _bounds(groups: Tensor) -> Tensor:
    return torch.cat([groups.new_zeros(1), groups.unique_consecutive(return_counts=True)[1].cumsum(0)]).int()


class _Kernel(Program):
    """All three take a row for each node, one for each edge, the lists, a K x C block for each node, and groups."""

    def __init__(self, kernels: int, lanes: int) -> None:
        super().__init__(8)
        self.nodes, self.edges, self._start, self._neighbour, self.blocks, self._bounds = (
            self.inttoptr(address, POINTER) for address in self.arguments[:6]
        )
        self.groups, self.width = self.arguments[6:]
        self.kernels, self.lanes, self.floats = kernels, lanes, ir.VectorType(FLOAT, lanes)
        self.tiles = [own.tolist() for own in np.array_split(range(kernels), math.ceil(kernels / TILE_KERNELS))]

    @contextmanager
    def members(self, group: Value) -> Iterator[Value]:
        with self._between(self._bounds, group) as node:
            yield node

    @contextmanager
    def edges_of(self, node: Value) -> Iterator[tuple[Value, Value]]:
        """Each edge, and the node at its other end."""
        with self._between(self._start, node) as edge:
            yield edge, self._index(self._neighbour, edge)

    def row(self, node: Value, channel: Value, kind: ir.Type = HALF) -> Value:
        return self.at(self.nodes, (node, self.width), channel, kind=kind)

    def in_block(self, node: Value, kernel: int, channel: Value) -> Value:
        return self.at(self.blocks, (self.linear((node, self.kernels), kernel), self.width), channel, kind=HALF)

    def widened(self, address: Value) -> Value:
        words = ir.VectorType(WORD, self.lanes)
        halves = self.get(address, ir.VectorType(HALF, self.lanes))
        return self.bitcast(self.shl(self.zext(halves, words), words(16)), self.floats)

    def add_weighted(self, total: Value, row: Value, edge: Value, kernel: int) -> Value:
        weight = self.spread(self.get(self.at(self.edges, (edge, self.kernels), kernel), FLOAT), self.lanes)
        return self.intrinsic(f"fma.v{self.lanes}f32", weight, row, total)

    def _index(self, table: Value, *place: Value | int) -> Value:
        return self.sext(self.get(self.at(table, *place), WORD), INDEX)

    @contextmanager
    def _between(self, table: Value, place: Value) -> Iterator[Value]:
        first = self._index(table, place)
        with self.loop(self.sub(self._index(table, place, 1), first)) as offset:
            yield self.add(first, offset)


def _run(write: Callable[[_Kernel], None], nodes: Tensor, edges: Tensor, *others: Tensor) -> None:
    width, addresses = nodes.shape[1], (own.data_ptr() for own in (nodes, edges, *others))
    _compiled(write, edges.shape[1], math.gcd(width, TILE_CHANNELS))(*addresses, len(others[-1]) - 1, width)


@cache
def _compiled(write: Callable[[_Kernel], None], kernels: int, lanes: int) -> Callable[..., None]:
    write(p := _Kernel(kernels, lanes))
    return p.compiled()


def _forward(p: _Kernel) -> None:
    with p.shared_loop(p.groups) as group, p.members(group) as node, p.loop(p.width, p.lanes) as channel:
        for tile in p.tiles:
            sums = {kernel: p.variable(p.floats) for kernel in tile}
            for own in sums.values():
                p.put(own, p.floats(0.0))
            with p.edges_of(node) as (edge, other):
                row = p.widened(p.row(other, channel))
                for kernel, own in sums.items():
                    p.put(own, p.add_weighted(p.get(own, p.floats), row, edge, kernel))
            for kernel, own in sums.items():
                p.put(p.in_block(node, kernel, channel), p.narrowed(p.get(own, p.floats)))


def _to_nodes(p: _Kernel) -> None:
    """The groups are chains. No edge leaves its chain, so no two threads add to one row."""
    with p.shared_loop(p.groups) as chain, p.members(chain) as node, p.loop(p.width, p.lanes) as channel:
        for tile in p.tiles:
            rows = {kernel: p.widened(p.in_block(node, kernel, channel)) for kernel in tile}
            with p.edges_of(node) as (edge, other):
                total = p.get(target := p.row(other, channel, FLOAT), p.floats)
                for kernel, row in rows.items():
                    total = p.add_weighted(total, row, edge, kernel)
                p.put(target, total)


def _to_edges(p: _Kernel) -> None:
    words, floats = ir.VectorType(WORD, p.lanes // 2), ir.VectorType(FLOAT, p.lanes // 2)
    with p.shared_loop(p.groups) as group, p.members(group) as node:
        for tile in p.tiles:
            sums = {kernel: p.variable(floats) for kernel in tile}
            with p.edges_of(node) as (edge, other):
                for own in sums.values():
                    p.put(own, floats(0.0))
                with p.loop(p.width, p.lanes) as channel:
                    row = p.get(p.row(other, channel), words)
                    for kernel, own in sums.items():
                        p.put(own, p.dot(p.get(own, floats), row, p.get(p.in_block(node, kernel, channel), words)))
                totals = _lane_sums(p, [p.get(own, floats) for own in sums.values()])
                for kernel, total in zip(tile, totals, strict=True):
                    p.put(p.at(p.edges, (edge, p.kernels), kernel), total)


def _lane_sums(p: Program, vectors: list[Value]) -> list[Value]:
    """The sum of each vector. Every round adds adjacent lanes, and so makes one vector of two."""
    count, kind = len(vectors), vectors[0].type
    halves = [ir.VectorType(WORD, kind.count)(list(range(first, 2 * kind.count, 2))) for first in range(2)]
    for _ in range(kind.count.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], kind(0.0)], strict=False)
        vectors = [p.fadd(*(p.shuffle_vector(*pair, half) for half in halves)) for pair in pairs]
    return [p.extract_element(vectors[n // kind.count], WORD(n % kind.count)) for n in range(count)]
