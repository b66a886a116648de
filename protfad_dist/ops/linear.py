"""Linear layers for inference, whose weights never change."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.ops import avx, kernels


def frozen_linear(weight: Tensor, bias: Tensor, gelu: bool = False) -> Callable[[Tensor], Tensor]:
    if avx.usable(weight.device, weight.dtype):
        # oneDNN would lay the weights out again for every product. These two are what torch.compile calls.
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
        activation, approximation = ("gelu", "none") if gelu else ("none", "")
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, activation, [], approximation)
    if not gelu:
        return lambda x: F.linear(x, weight, bias)
    if weight.is_cuda and weight.dtype == torch.bfloat16 and kernels.usable(weight.device):
        # cuBLAS applies it within the product, in the tanh form: at most 5e-4 off, which bfloat16 cannot show at 1/4.
        return lambda x: torch._addmm_activation(bias, x, weight.T, use_gelu=True)
    return lambda x: F.gelu(F.linear(x, weight, bias))
