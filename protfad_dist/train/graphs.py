"""Whole training steps as CUDA graphs: one launch in place of a thousand, for which a GPU would mostly wait."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from protfad_dist.compute.loader import copy_tensors, tensors_of
from protfad_dist.train.engine import Engine

MOST_GRAPHS = 96  # they share their working memory; further shapes run without a graph


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Any
    losses: dict[str, Tensor]


class GraphedEngine:
    """A batch is known by the shapes of its tensors. The first with new shapes runs as it is, and the next is recorded.

    So kernels are compiled and the optimiser's state is made outside a graph, and no step is spent on warming up.
    """

    def __init__(self, engine: Engine, optimizer: torch.optim.Optimizer) -> None:
        self._engine, self._groups = engine, optimizer.param_groups
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()
        self._rates = [torch.zeros((), device="cuda") for _ in self._groups]
        self._graphs: dict[tuple[torch.Size, ...], _Graph | None] = {}

    def step(self, batch: Any) -> dict[str, Tensor]:
        for rate, group in zip(self._rates, self._groups, strict=True):
            rate.fill_(group["lr"])
        shapes = tuple(tensor.shape for tensor in tensors_of(batch))
        if shapes in self._graphs:
            graph = self._graphs[shapes] = self._graphs[shapes] or self._record(batch)
            copy_tensors(graph.batch, batch)
            graph.graph.replay()
            return {name: value.clone() for name, value in graph.losses.items()}
        if len(self._graphs) < MOST_GRAPHS:
            self._graphs[shapes] = None
        # Autograd ties each parameter to the stream of its first use, which must be the one that is recorded.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = self._engine.step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _record(self, batch: Any) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        batch = tree_map_only(Tensor, Tensor.clone, batch)
        usual = [dict(group) for group in self._groups]
        for rate, group in zip(self._rates, self._groups, strict=True):
            group.update(lr=rate, capturable=True)
        # The loader's thread pins memory meanwhile, which the default mode forbids to the whole process.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            losses = self._engine.step(batch)
        for group, before in zip(self._groups, usual, strict=True):
            group.update(lr=before["lr"], capturable=before.get("capturable", False))
        return _Graph(graph, batch, losses)
