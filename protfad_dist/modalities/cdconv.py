"""The structure encoder: CDConv (Fan et al., ICLR 2023) on C-alpha coordinates."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool

from protfad_dist.config.schema import Structure
from protfad_dist.modalities.structure import Chains
from protfad_dist.ops.convolution import point_convolution
from protfad_dist.ops.edges import FEATURES, Edges, describe_edges
from protfad_dist.ops.geometry import Level
from protfad_dist.ops.norm import MaskedNorm


class Activation(nn.Module):
    """Batch norm, LeakyReLU, dropout."""

    def __init__(self, width: int, share: float) -> None:
        super().__init__()
        self.norm = MaskedNorm(width, momentum=0.2)
        self.dropout = share

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        out: Tensor = self.norm(x, real, 0.1, self.dropout)
        return out


class Convolution(nn.Module):
    def __init__(self, width: int, settings: Structure) -> None:
        super().__init__()
        offsets = settings.kernel_length // 2 * 2 + 1
        channels = settings.kernel_channels
        self.kernel = nn.Parameter(torch.empty(offsets, FEATURES, channels).uniform_(-1, 1) * FEATURES**-0.5)
        self.weight = nn.Parameter(torch.empty(channels * width, width).uniform_(-1, 1) * (channels * width) ** -0.5)

    def forward(self, x: Tensor, level: Level, edges: Edges) -> Tensor:
        return point_convolution(x, level, edges, self.kernel, self.weight)


class Block(nn.Module):
    def __init__(self, width: int, out: int, settings: Structure) -> None:
        super().__init__()
        inner = max(1, out * settings.base_width // 64)
        self.before = Activation(width, settings.dropout)
        self.reduce = nn.Linear(width, inner, bias=False)
        self.inside = Activation(inner, settings.dropout)
        self.convolution = Convolution(inner, settings)
        self.after = Activation(inner, settings.dropout)
        self.expand = nn.Linear(inner, out, bias=False)
        self.widens = width != out
        if self.widens:
            self.aside = Activation(width, settings.dropout)
            self.shortcut = nn.Linear(width, out, bias=False)

    def forward(self, x: Tensor, level: Level, edges: Edges) -> Tensor:
        h = self.inside(self.reduce(self.before(x, level.real)), level.real)
        h = self.expand(self.after(self.convolution(h, level, edges), level.real))
        out: Tensor = h + (self.shortcut(self.aside(x, level.real)) if self.widens else x)
        return out


class StructureEncoder(nn.Module):
    def __init__(self, settings: Structure) -> None:
        super().__init__()
        self.settings = settings
        self.width = settings.channels[-1]
        self.residues = nn.Embedding(21, settings.residue_width)
        widths = [settings.residue_width, *(out for out in settings.channels for _ in range(settings.blocks))]
        self.blocks = nn.ModuleList(Block(width, out, settings) for width, out in pairwise(widths))

    def forward(self, chains: Chains) -> Tensor:
        """[rows, width]. Padding is pooled into one surplus row, which is cut off."""
        x = self.residues(chains.residue)
        blocks = iter(self.blocks)
        for number, (level, radius) in enumerate(zip(chains.levels, self.settings.radii, strict=True)):
            if number:
                x = self._mean(x, level.merged_into, len(level.owner))
            edges = describe_edges(level, radius, self.settings.kernel_length)
            for _ in range(self.settings.blocks):
                x = next(blocks)(x, level, edges)
        return self._mean(x, chains.levels[-1].owner, len(chains.present))

    def _mean(self, x: Tensor, group: Tensor, groups: int) -> Tensor:
        # Counts and sums in 16 bits would stall at 256 nodes.
        mean: Tensor = global_mean_pool(x.to(self.residues.weight.dtype), group, size=groups + 1)
        return mean[:-1]
