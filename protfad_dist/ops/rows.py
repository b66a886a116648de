"""Operations on each row of a matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops import kernels

LEAST_NORM, LAYER_NORM_EPS = 1e-12, 1e-5


def unit_rows(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Computed in full precision, and given in `dtype`."""
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels.rows import Unit

        out: Tensor = Unit.apply(x.contiguous(), LEAST_NORM, dtype)
        return out
    return F.normalize(x.to(torch.promote_types(x.dtype, torch.float32)), eps=LEAST_NORM).to(dtype)


def shorten_rows(x: Tensor) -> None:
    """In place, to a norm of at most 1."""
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels.rows import divide_by_norm

        divide_by_norm(x, x, 1.0)
    else:
        x.div_(x.norm(dim=1, keepdim=True).clamp(min=1))


def add_and_norm(x: Tensor, update: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
    """Add `update` to x in place, and return the layer norm of the sum."""
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels import rows

        return rows.add_and_norm(x, update, weight, bias, LAYER_NORM_EPS, dtype)
    return F.layer_norm(x.add_(update), weight.shape, weight, bias, LAYER_NORM_EPS).to(dtype)


def rotate(x: Tensor, rotations: Tensor) -> None:
    """In place, multiply the pairs of x [tokens, heads, head width] by complex numbers [tokens, head width / 2]."""
    if kernels.usable(x.device):
        from protfad_dist.ops.kernels import rows

        rows.rotate(x.flatten(1), rotations)
    else:
        pairs = torch.view_as_complex(x.float().unflatten(2, (-1, 2)))
        x.copy_(torch.view_as_real(pairs * rotations[:, None]).flatten(2))


def softmax_error(logits: Tensor, partners: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's cross-entropy with its partner column, and the gradient. Rows outside `mask` give zeros."""
    if kernels.usable(logits.device):
        from protfad_dist.ops.kernels import rows

        return rows.softmax_error(logits, partners, mask)
    partner = partners[:, None]
    shares = logits.softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
    # The greatest share cannot underflow, as the partner's might.
    losses = logits.amax(1) - shares.amax(1).log() - logits.gather(1, partner)[:, 0]
    error = shares.scatter_(1, partner, shares.gather(1, partner) - 1).to(logits.dtype)
    return losses * mask, error.mul_(mask[:, None].to(error.dtype))
