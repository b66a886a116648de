"""Batch normalisation over the real rows of the global batch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protfad_dist.compute.device import product_dtype
from protfad_dist.compute.ranks import all_sum, world_size
from protfad_dist.ops import kernels
from protfad_dist.ops.dropout import dropout

MIN_ROWS = 4  # fewer rows give no usable variance: they get the running statistics, and leave them alone


class MaskedNorm(nn.Module):
    """Padding and missing modalities stay out of the statistics, which are the same on any number of ranks."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, momentum: float = 0.1, eps: float = 1e-5, learnt: bool = True) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        kind = nn.Parameter if learnt else nn.Buffer
        self.weight, self.bias = kind(torch.ones(width)), kind(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, x: Tensor, mask: Tensor, slope: float = 1.0, drop: float = 0.0) -> Tensor:
        """x [rows, width], mask [rows]; then LeakyReLU and dropout. Masked rows come out finite, and mean nothing."""
        if self.training and kernels.usable(x.device):
            from protfad_dist.ops.kernels.norm import Normalise, batch_statistics

            x, mask = x.contiguous(), mask.contiguous()
            statistics = batch_statistics(x, mask, self.mean, self.variance, self.momentum, self.eps, MIN_ROWS)
            out: Tensor = Normalise.apply(x, self.weight, self.bias, mask, statistics, slope, drop, product_dtype(x))
            return out
        out = self._normalised(x, mask)
        return dropout(out if slope == 1 else F.leaky_relu(out, slope), drop, self.training)

    def _normalised(self, x: Tensor, mask: Tensor) -> Tensor:
        if not self.training:
            return self._fused(x, training=False)
        if x.is_cpu and world_size() == 1:  # here a look at the mask costs no synchronisation
            rows = mask.nonzero().squeeze(1)
            if len(rows) < MIN_ROWS:
                return self._fused(x, training=False)
            if len(rows) == len(x):
                return self._fused(x, training=True)
            return torch.zeros_like(x).index_copy(0, rows, self._fused(x.index_select(0, rows), training=True))
        return self._masked(x, mask)

    def _fused(self, x: Tensor, training: bool) -> Tensor:
        return F.batch_norm(x, self.mean, self.variance, self.weight, self.bias, training, self.momentum, self.eps)

    def _masked(self, x: Tensor, mask: Tensor) -> Tensor:
        # One collective carries all three sums. Centring on the running mean keeps the variance from cancelling.
        centred = torch.where(mask[:, None], x.to(self.mean.dtype) - self.mean, 0)
        sums = all_sum(torch.cat([centred.sum(0), centred.square().sum(0), mask.sum()[None]]))
        count = sums[-1].detach()
        first, second = (sums[:-1] / count.clamp(min=1)).chunk(2)
        enough = count >= MIN_ROWS
        shift = torch.where(enough, first, 0)
        variance = torch.where(enough, (second - first.square()).clamp(min=0), self.variance)
        with torch.no_grad():
            self.mean += self.momentum * shift
            self.variance.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum * enough.to(count.dtype))
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return torch.addcmul(self.bias - shift * scale, centred, scale).to(x.dtype)
