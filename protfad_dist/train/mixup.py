"""Mixup (Zhang et al., ICLR 2018), on a network's joined modalities and on its targets."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def mixer(kinds: Tensor) -> Callable[[Tensor], Tensor]:
    """Blends each row with a random other of its kind, in the same way in every tensor that it is given.

    The row's own share is the greater part of a draw from Beta(1/2, 1/2).
    """
    chance = torch.rand(2, len(kinds), device=kinds.device)
    order = (kinds + chance[0] / 2).argsort()
    partner = torch.empty_like(order).scatter_(0, order, order.roll(1))
    other = ((chance[1] * math.pi / 4).sin().square() * (kinds[partner] == kinds))[:, None]
    return lambda rows: (1 - other) * rows + other * rows.index_select(0, partner)
