"""The organism, as an optional input."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GAIN = 4  # a vector starts at zero, and must grow to the size of the normalised features


class Taxa(nn.Module):
    """A vector for each listed organism. Any other taxon, or none, gets their mean, weighted by a guess from `x`.

    Without the guess, such proteins score worse than in a network that never knew of organisms.
    """

    ids: Tensor

    def __init__(self, ids: Sequence[int], width: int) -> None:
        super().__init__()
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        self.vectors = nn.Parameter(torch.zeros(len(ids), width))
        self.guess = nn.Linear(width, len(ids) + 1)  # the last stands for all other organisms

    def forward(self, x: Tensor, taxon: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors, and the guess's cross-entropy for each protein; it is meaningless where `taxon` is 0."""
        given = taxon[:, None] == self.ids
        listed = given.any(1, keepdim=True)
        guessed = self.guess(F.leaky_relu(x, 0.2)).to(self.vectors.dtype).log_softmax(1)
        weights = torch.where(listed, given, guessed[:, :-1].detach().exp())
        return GAIN * weights.to(x.dtype) @ self.vectors, -(guessed * torch.cat([given, ~listed], 1)).sum(1)
