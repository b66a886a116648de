"""InfoNCE without the full similarity matrix."""

from typing import Any

import torch
from torch import Tensor

from protfad_dist.compute.device import product_dtype
from protfad_dist.compute.ranks import all_rows, mean_share, rank
from protfad_dist.ops.rows import softmax_error

CPU_CHUNK, DEVICE_CHUNK = 1 << 22, 1 << 28  # logits


def info_nce(queries: Tensor, keys: Tensor, mask: Tensor, temperature: Tensor | float) -> Tensor:
    """Row i of `keys` is the positive of row i of `queries`; the keys of all ranks are its negatives.

    Both are unit vectors. Rows outside `mask` take no part, on either side.
    """
    every_key = all_rows(keys)
    key_mask = all_rows(mask.float()) > 0
    partners = torch.arange(len(queries), device=queries.device) + rank() * len(queries)
    return mean_share(_Chunked.apply(queries * (1 / temperature), every_key, partners, mask, key_mask), mask)


class _Chunked(torch.autograd.Function):
    """The summed loss. Each chunk of logits gives its gradients while it is at hand, and is then dropped."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, partners: Tensor, mask: Tensor, key_mask: Tensor) -> Tensor:
        dtype = product_dtype(queries)
        low_queries, low_keys = queries.to(dtype), keys.to(dtype)
        hidden = torch.where(key_mask, 0, -3e4).to(dtype)  # finite, so that a batch without keys gives no NaN
        step = max(1, (CPU_CHUNK if queries.is_cpu else DEVICE_CHUNK) // len(keys))
        losses = []
        query_gradient = torch.empty_like(low_queries)
        key_gradient = None
        with torch.autocast("cuda" if queries.is_cuda else "cpu", enabled=False):
            for start in range(0, len(queries), step):
                rows = slice(start, start + step)
                logits = torch.addmm(hidden, low_queries[rows], low_keys.T)
                loss, error = softmax_error(logits, partners[rows], mask[rows])
                losses.append(loss)
                torch.mm(error, low_keys, out=query_gradient[rows])
                part = error.T @ low_queries[rows]
                key_gradient = part if key_gradient is None else key_gradient.to(loss.dtype).add_(part)
        ctx.save_for_backward(query_gradient, key_gradient)
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        query_gradient, key_gradient = ctx.saved_tensors
        factor = gradient[None]  # with a dimension, it raises the product to its own precision
        return query_gradient * factor, key_gradient * factor, None, None, None
