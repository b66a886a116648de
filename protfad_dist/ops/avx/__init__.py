"""ESM-2's attention for CPUs with AVX-512 bfloat16, which LLVM compiles in the process.

`ops.attention` has the stock form. This module imports no llvmlite, so that asking costs nothing.
"""

import ctypes
import os
import sys
from functools import cache

import torch


def usable(device: torch.device, dtype: torch.dtype) -> bool:
    return (device.type, dtype) == ("cpu", torch.bfloat16) and os.environ.get("PROTFAD_KERNELS") != "0" and _supported()


@cache
def _supported() -> bool:
    return (
        sys.platform == "linux"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.backends.mkldnn.is_available()
        and hasattr(ctypes.CDLL(None), "GOMP_parallel")
    )
