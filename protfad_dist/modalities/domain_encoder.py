"""The domain encoder: FAD rows, a position encoding, self-attention and a mean."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protfad_dist.config.schema import Network
from protfad_dist.ops.dropout import Dropout, dropout

RANKS = 512  # of the `bert` encoding; later domains share the last vector


class Domains(NamedTuple):
    """Several rows' domains share a line, and attend only within their own row."""

    entry: Tensor  # [lines, length], rows of the domain table
    position: Tensor  # [lines, length], 0 to 1; -1 if unknown
    rank: Tensor  # [lines, length]
    owner: Tensor  # [lines, length]; the number of rows, for padding
    present: Tensor  # [rows]


class PositionEncoding(nn.Module):
    def __init__(self, width: int, settings: Network) -> None:
        super().__init__()
        self.kind = settings.position
        # Zeros: FAD rows have a norm of at most 1, and random vectors would drown them.
        self.unknown = nn.Parameter(torch.zeros(width))
        if self.kind == "mlp":
            last = nn.Linear(width, width, bias=False)
            nn.init.zeros_(last.weight)
            self.mlp = nn.Sequential(nn.Linear(1, width), nn.SiLU(), last)
        else:
            rows = {"box": settings.position_bins, "bert": RANKS, "field": 1}[self.kind]
            self.vectors = nn.Parameter(torch.zeros(rows, width))

    def forward(self, position: Tensor, rank: Tensor) -> Tensor:
        if self.kind == "mlp":
            known = self.mlp(position[..., None])
        elif self.kind == "field":
            known = position[..., None] * self.vectors[0]
        else:
            row = rank if self.kind == "bert" else (position * len(self.vectors)).long()
            known = F.embedding(row.clamp(0, len(self.vectors) - 1), self.vectors)
        return torch.where(position[..., None] < 0, self.unknown, known)


class DomainAttention(nn.Module):
    """`attention` is the form of the authors' code, and `residual-attention` that of their paper."""

    def __init__(self, width: int, settings: Network) -> None:
        super().__init__()
        self.heads, self.dropout = settings.heads, settings.attention_dropout
        self.residual = settings.pooling == "residual-attention"
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        if not self.residual:
            self.norm = nn.LayerNorm(width)
            self.feed_forward = nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.SiLU(),
                Dropout(self.dropout),
                nn.Linear(4 * width, width),
                Dropout(self.dropout),
            )

    def forward(self, x: Tensor, owner: Tensor) -> Tensor:
        """x [lines, length, width], owner [lines, length]."""
        qkv = self.qkv(x if self.residual else self.norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        together = owner[:, None, :, None] == owner[:, None, None, :]
        h = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], together, self.dropout * self.training)
        h = dropout(self.out(h.transpose(1, 2).flatten(2)), self.dropout, self.training)
        out: Tensor = x + h if self.residual else h + self.feed_forward(h)
        return out


class DomainEncoder(nn.Module):
    table: Tensor

    def __init__(self, rows: int, width: int, settings: Network) -> None:
        super().__init__()
        self.width = width
        self.binary = settings.domain_table == "binary"
        table = torch.randn(rows, width) * width**-0.5
        self.residual = nn.Parameter(torch.zeros(rows, width)) if settings.domain_table == "tuned" else None
        if settings.uses_fad:
            self.register_buffer("table", table)
        else:
            self.table = nn.Parameter(table)
        self.position = None if self.binary or settings.position == "none" else PositionEncoding(width, settings)
        self.attention = None if self.binary or settings.pooling == "mean" else DomainAttention(width, settings)

    def forward(self, domains: Domains) -> Tensor:
        """[rows, width]"""
        x = F.embedding(domains.entry, self.table)
        owner = domains.owner
        rows = len(domains.present)
        if self.residual is not None:
            x = x + F.embedding(domains.entry, self.residual)
        if self.binary:  # a linear map of the 0/1 vector of domains is the sum of the distinct domains' rows
            same = (owner[:, :, None] == owner[:, None]) & (domains.entry[:, :, None] == domains.entry[:, None])
            x = x / same.sum(2, keepdim=True)
        if self.position:
            x = x + self.position(domains.position, domains.rank)
        if self.attention:
            x = self.attention(x, owner)
        x = x.flatten(0, 1).to(self.table.dtype)
        owner = owner.flatten()
        total = x.new_zeros(rows + 1, self.width).index_add(0, owner, x)[:-1]
        count = x.new_zeros(rows + 1).index_add(0, owner, x.new_ones(len(owner)))[:-1, None]
        return total if self.binary else total / count.clamp(min=1)
