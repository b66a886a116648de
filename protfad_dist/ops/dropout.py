"""Dropout. Stock torch draws one random number for each element on a CPU, which can cost more than the products."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


def dropout(x: Tensor, share: float, training: bool) -> Tensor:
    if not (training and share):
        return x
    if not x.is_cpu:
        return F.dropout(x, share)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))  # seeded from torch, so runs repeat
    draws = generator.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
    keep = torch.from_numpy((draws >= round(share * 2**16)).view(np.uint8)).view(x.shape)
    return x * keep.to(x.dtype).mul_(1 / (1 - share))


class Dropout(nn.Module):
    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.share, self.training)
