"""Triton kernels. Each has a form in stock operators, one package up, which CPUs and older GPUs run.

This module imports no Triton, so that asking costs nothing where it is absent.
"""

import os
import shutil
from functools import cache
from importlib.util import find_spec

import torch


def usable(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("PROTFAD_KERNELS") != "0" and not obstacle(device)


@cache
def obstacle(device: torch.device) -> str | None:
    """Why Triton cannot run on this GPU."""
    if torch.cuda.get_device_capability(device)[0] < 8:
        return "the GPU is older than an A100"
    if not find_spec("triton"):
        return "Triton is not installed"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler, and there is none"
    return None
