"""The continuous-discrete convolution, contracted per node: nothing of size K x C is ever held per edge."""

import torch
from torch import Tensor

from protfad_dist.compute.device import product_dtype
from protfad_dist.ops import kernels
from protfad_dist.ops.edges import Edges
from protfad_dist.ops.geometry import Level


def point_convolution(x: Tensor, level: Level, edges: Edges, kernel: Tensor, weight: Tensor) -> Tensor:
    """x [nodes, C], kernel [l, FEATURES, K], weight [K * C, out]."""
    x = x.to(product_dtype(x))
    per_edge = edges.weights(kernel)
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels.contract import Contract

        contracted: Tensor = Contract.apply(x, per_edge, level.start, level.neighbour)
    else:
        contracted = _contract(x, per_edge.to(x.dtype), level, edges.centre)
    return contracted @ weight


def _contract(x: Tensor, per_edge: Tensor, level: Level, centre: Tensor) -> Tensor:
    """[nodes, K * C], from neighbour lists of one length. An unused slot has its own node, with weight zero."""
    number = torch.arange(len(centre), device=x.device)
    slots = len(x) * level.most
    slot = torch.where(number < level.start[-1], centre * level.most + number - level.start[centre], slots)
    node_of_slot = torch.arange(slots + 1, device=x.device) // level.most
    gathered = x.index_select(0, node_of_slot.index_copy_(0, slot, level.neighbour.long())[:-1]).view(
        len(x), level.most, -1
    )
    per_slot = per_edge.new_zeros(slots + 1, per_edge.shape[1]).index_copy_(0, slot, per_edge)
    return torch.bmm(per_slot[:-1].view(len(x), level.most, -1).transpose(1, 2), gathered).flatten(1)
