"""Self-attention over sequences that lie end to end, without padding."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops import kernels
from protfad_dist.ops.device import move


def packed_attention(lengths: Sequence[int], device: torch.device) -> Callable[[Tensor], Tensor]:
    """For all layers of a pass: from [tokens, query, key and value heads, head width] to [tokens, width]."""
    if kernels.usable(device):
        from protfad_dist.ops.kernels.attention import attend, query_tiles

        return partial(attend, tiles=move(query_tiles(lengths), device))
    return partial(_one_by_one, lengths=list(lengths))


def _one_by_one(qkv: Tensor, lengths: list[int]) -> Tensor:
    # On heads this narrow, a CPU is a tenth faster in float32.
    dtype = torch.float32 if qkv.is_cpu and qkv.shape[2] <= 16 else qkv.dtype
    heads = qkv.transpose(0, 1)[None].to(dtype, memory_format=torch.contiguous_format)
    mixed = [F.scaled_dot_product_attention(*own.chunk(3, dim=1))[0] for own in heads.split(lengths, dim=2)]
    return torch.cat([own.transpose(0, 1) for own in mixed]).flatten(1).to(qkv.dtype)
