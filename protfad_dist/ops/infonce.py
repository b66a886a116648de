"""InfoNCE without the full similarity matrix."""

from typing import Any

import torch
from torch import Tensor

from protfad_dist.ops.device import product_dtype
from protfad_dist.ops.ranks import all_rows, mean_share, rank

CPU_CHUNK, DEVICE_CHUNK = 1 << 22, 1 << 27  # logits


def info_nce(queries: Tensor, keys: Tensor, mask: Tensor, temperature: Tensor | float) -> Tensor:
    """Row i of `keys` is the positive of row i of `queries`; the keys of all ranks are its negatives.

    Both are unit vectors. Rows outside `mask` take no part, on either side.
    """
    every_key, key_mask = all_rows(keys), all_rows(mask.float()) > 0
    partners = torch.arange(len(queries), device=queries.device) + rank() * len(queries)
    return mean_share(_Chunked.apply(queries / temperature, every_key, partners, mask, key_mask), mask)


class _Chunked(torch.autograd.Function):
    """The summed loss. Each chunk of logits gives its gradients while it is at hand, and is then dropped."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, partners: Tensor, mask: Tensor, key_mask: Tensor) -> Tensor:
        dtype = product_dtype(queries)
        exact = torch.promote_types(dtype, torch.float32)
        low_queries, low_keys = queries.to(dtype), keys.to(dtype)
        hidden = torch.where(key_mask, 0, -3e4).to(dtype)  # finite, so that a batch without keys gives no NaN
        total = queries.new_zeros((), dtype=exact)
        query_gradient, key_gradient = torch.empty_like(queries, dtype=exact), torch.zeros_like(keys, dtype=exact)
        step = max(1, (CPU_CHUNK if queries.is_cpu else DEVICE_CHUNK) // len(keys))
        with torch.autocast("cuda" if queries.is_cuda else "cpu", enabled=False):
            for start in range(0, len(queries), step):
                rows = slice(start, start + step)
                partner, weight = partners[rows, None], mask[rows, None].to(dtype)
                logits = torch.addmm(hidden, low_queries[rows], low_keys.T)
                shares = logits.softmax(1, dtype=exact)
                # The greatest share cannot underflow, as the partner's might.
                log_sum = logits.amax(1, keepdim=True) - shares.amax(1, keepdim=True).log()
                total += ((log_sum - logits.gather(1, partner)) * weight).sum()
                error = shares.scatter_(1, partner, shares.gather(1, partner) - 1).to(dtype)
                query_gradient[rows] = error @ low_keys * weight
                key_gradient += error.T @ (low_queries[rows] * weight)
        ctx.save_for_backward(query_gradient, key_gradient)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        query_gradient, key_gradient = ctx.saved_tensors
        return query_gradient * gradient, key_gradient * gradient, None, None, None
