"""Rotary self-attention over sequences that lie end to end, without padding."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.compute.device import move
from protfad_dist.ops import avx, kernels
from protfad_dist.ops.rows import rotate


def packed_attention(lengths: Sequence[int], rotations: Tensor, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """For all layers of a pass: from [tokens, query, key and value heads, head width] to [tokens, width].

    `rotations` [tokens, head width / 2] rotate the queries and the keys, which may be overwritten.
    """
    if avx.usable(rotations.device, dtype):
        from protfad_dist.ops.avx import attention

        return partial(attention.attend, lengths=lengths, rotations=rotations)
    attend: Callable[[Tensor], Tensor] = partial(_one_by_one, lengths=list(lengths))
    if kernels.usable(rotations.device):
        from protfad_dist.ops.kernels import attention as triton

        attend = partial(triton.attend, tiles=move(triton.query_tiles(lengths), rotations.device))

    def rotated(qkv: Tensor) -> Tensor:
        rotate(qkv[:, : qkv.shape[1] // 3 * 2], rotations)
        return attend(qkv)

    return rotated


def _one_by_one(qkv: Tensor, lengths: list[int]) -> Tensor:
    heads = qkv.transpose(0, 1)[None].contiguous()
    mixed = [F.scaled_dot_product_attention(*sequence.chunk(3, dim=1))[0] for sequence in heads.split(lengths, dim=2)]
    return torch.cat([result.transpose(0, 1) for result in mixed]).flatten(1)
