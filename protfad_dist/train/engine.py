"""What turns a batch into an update."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from protfad_dist.compute.device import autocast


class Engine(Protocol):
    def step(self, batch: Any) -> dict[str, Tensor]:
        """Update the module on the sum of its named losses, and return them."""


EngineFactory = Callable[[nn.Module, torch.optim.Optimizer, float, torch.dtype], Engine]


def clip_gradients(parameters: list[nn.Parameter], limit: float) -> None:
    """A CPU can look at the norm without waiting, and spare the pass that would multiply by one."""
    norm = nn.utils.get_total_norm(
        [parameter.grad for parameter in parameters if parameter.grad is not None], foreach=True
    )
    if not (norm.is_cpu and norm <= limit):
        nn.utils.clip_grads_with_norm_(parameters, limit, norm, foreach=True)


class TorchEngine:
    """For one process without a launcher."""

    def __init__(self, module: nn.Module, optimizer: torch.optim.Optimizer, clip: float, dtype: torch.dtype) -> None:
        self.module = module
        self.optimizer = optimizer
        self.clip = clip
        self.dtype = dtype
        self.parameters = list(module.parameters())
        self.device = self.parameters[0].device
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)

    def step(self, batch: Any) -> dict[str, Tensor]:
        with autocast(self.device, self.dtype):
            losses: dict[str, Tensor] = self.module(batch)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        self.scaler.unscale_(self.optimizer)
        clip_gradients(self.parameters, self.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return {name: value.detach() for name, value in losses.items()}
