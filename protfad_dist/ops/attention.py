"""Self-attention over sequences that lie end to end, without padding."""

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops import kernels
from protfad_dist.ops.device import move


class PackedAttention:
    """One instance serves all layers of a pass."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = list(lengths)
        self.flash = kernels.usable(device) and device.type == "cuda"
        self.bounds = move(torch.tensor([0, *accumulate(lengths)], dtype=torch.int32), device)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """All [tokens, heads, head width]. Scores are divided by the root of the head width."""
        if self.flash and query.dtype != torch.float32:
            from torch.nn.attention.varlen import varlen_attn

            longest = max(self.lengths)
            return torch.as_tensor(varlen_attn(query, key, value, self.bounds, self.bounds, longest, longest))
        parts = (tensor.transpose(0, 1)[None].split(self.lengths, dim=2) for tensor in (query, key, value))
        return torch.cat([F.scaled_dot_product_attention(*one)[0].transpose(0, 1) for one in zip(*parts, strict=True)])
