"""Pieces that several networks share."""

from torch import Tensor, nn

from protfad_dist.ops.norm import MaskedNorm


class Projector(nn.Module):
    def __init__(self, width: int, out: int, identity: bool = True) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 2 * width, bias=False)
        self.expand_norm = MaskedNorm(2 * width)
        self.reduce = nn.Linear(2 * width, out, bias=False)
        self.reduce_norm = MaskedNorm(out)
        if identity:  # the second half of the hidden units then stays at zero: see docs/papers.md
            nn.init.eye_(self.expand.weight)
            nn.init.eye_(self.reduce.weight)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        out: Tensor = self.reduce_norm(self.reduce(self.expand_norm(self.expand(x), mask, slope=0.0)), mask)
        return out
