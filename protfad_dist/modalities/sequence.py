"""The sequence encoder. ESM-2 has run before, so all that is left is to prepare its vector."""

import torch
from torch import Tensor, nn

from protfad_dist.modalities.batches import Vectors
from protfad_dist.modalities.signals import LETTERS, MEASURES
from protfad_dist.ops.norm import MaskedNorm


class SequenceEncoder(nn.Module):
    """As published, it passes the vector on. With sorting signals, all but their letters are standardised first."""

    def __init__(self, width: int, signals: bool, noise: float) -> None:
        super().__init__()
        self.width, self.noise = width + signals * (MEASURES + LETTERS), noise
        self.norm = MaskedNorm(width + MEASURES, learnt=False) if signals else None  # or it would outgrow the noise

    def forward(self, vectors: Vectors) -> Tensor:
        x = vectors.values
        if self.norm:
            x = torch.cat([self.norm(x[:, :-LETTERS], vectors.present), x[:, -LETTERS:]], dim=1)
        return x + self.noise * torch.randn_like(x) if self.training and self.noise else x
