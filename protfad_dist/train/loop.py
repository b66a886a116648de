"""The one training loop. It knows no task."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from protfad_dist.config.schema import Machine, Optimisation
from protfad_dist.console import progress, say
from protfad_dist.errors import RunError
from protfad_dist.ops import kernels
from protfad_dist.ops.device import autocast, compute_dtype, default_device, keep_freed_memory
from protfad_dist.ops.ranks import all_sum, rank, world_size
from protfad_dist.train.checkpoint import Progress, load_checkpoint, save_checkpoint
from protfad_dist.train.engine import Engine, EngineFactory, TorchEngine
from protfad_dist.train.graphs import GraphedEngine

WARM_UP = 0.05  # of the steps of a cosine schedule


class Objective(nn.Module, ABC):
    """`forward(batch)` returns named losses, whose sum is minimised."""

    unit: str
    items: int  # in an epoch

    @abstractmethod
    def batches(self, epoch: int, skip: int) -> Iterator[Any]:
        """This rank's part of each global batch, after the first `skip`."""

    @abstractmethod
    def validate(self) -> tuple[float | None, dict[str, float]]:
        """A score to maximise (None keeps the last epoch), and figures to log. The same on every rank."""

    def after_step(self) -> None:
        pass


@dataclass(frozen=True)
class Context:
    """Where a run happens."""

    folder: Path  # for its checkpoint
    machine: Machine
    engine: EngineFactory = TorchEngine
    log: Callable[[Mapping[str, float], int], None] = lambda metrics, step: None


def fit(objective: Objective, settings: Optimisation, seed: int, context: Context, label: str) -> Progress:
    """Train or resume, and leave the best validation epoch in `objective`."""
    keep_freed_memory()
    device = default_device()
    dtype = compute_dtype(device, context.machine.precision)
    optimizer = make_optimizer(objective.to(device), settings)
    best, state = load_checkpoint(context.folder, objective, optimizer)
    engine = make_engine(context.engine, objective, optimizer, settings.clip, dtype)
    per_epoch = math.ceil(objective.items / settings.batch)
    total = min(max(settings.epochs * per_epoch, settings.min_steps), settings.max_steps or 2**62)
    if state.step:
        say(f"{label}: resuming at step {state.step:,} of {total:,}")
    saved = time.monotonic()

    def checkpoint(sums: dict[str, Tensor], final: bool = False) -> None:
        nonlocal saved
        if rank() == 0 and (final or time.monotonic() - saved >= context.machine.checkpoint_seconds):
            _require_finite({**sums, **objective.state_dict()}, state.step)
            save_checkpoint(context.folder, objective, optimizer, best, state)
            saved = time.monotonic()

    def out_of_patience() -> bool:
        return settings.patience is not None and len(state.history) - state.best_epoch >= settings.patience

    with progress(label, total, "steps", state.step) as advance:
        while state.step < total and not out_of_patience():
            epoch, skip = divmod(state.step, per_epoch)
            first, last, started = state.step, min(total, (epoch + 1) * per_epoch), time.monotonic()
            sums: dict[str, Tensor] = {}
            objective.train()
            for _, batch in zip(range(first, last), objective.batches(epoch, skip), strict=False):
                _seed(device, seed, state.step)
                for group in optimizer.param_groups:
                    group["lr"] = settings.rate * rate_factor(settings, state.step, per_epoch, total)
                for name, value in engine.step(batch).items():
                    sums[name] = sums.get(name, 0) + value  # stays on the device until the epoch ends
                objective.after_step()
                state.step += 1
                advance(1)
                if state.step < last:
                    checkpoint(sums)

            means = all_sum(torch.stack(list(sums.values()))) / ((last - first) * world_size())
            _require_finite({"loss": means}, state.step)
            items = min(objective.items - skip * settings.batch, (last - first) * settings.batch)
            row = {f"loss_{name}": mean for name, mean in zip(sums, means.tolist(), strict=True)}
            row |= {"loss": float(means.sum()), f"{objective.unit}_per_second": items / (time.monotonic() - started)}
            objective.eval()
            with torch.no_grad(), autocast(device, dtype):
                score, figures = objective.validate()
            state.history.append({"epoch": epoch + 1, "rate": optimizer.param_groups[0]["lr"], **row, **figures})
            if score is None or state.best_score is None or score >= state.best_score:
                state.best_score, state.best_epoch = score, epoch + 1
                best = {key: value.clone() for key, value in objective.state_dict().items()}
            context.log(state.history[-1], state.step)
            advance(0, ", ".join(f"{name} {value:.4f}" for name, value in {"loss": row["loss"], **figures}.items()))
            checkpoint(sums, final=state.step == total or out_of_patience())
    objective.load_state_dict(best)
    return state


def make_engine(
    factory: EngineFactory, module: nn.Module, optimizer: torch.optim.Optimizer, clip: float, dtype: torch.dtype
) -> Engine:
    """Several ranks go without CUDA graphs: NCCL needs them to record the same steps, and their shapes differ."""
    engine = factory(module, optimizer, clip, dtype)
    return GraphedEngine(engine, optimizer) if kernels.usable(default_device()) and world_size() == 1 else engine


def make_optimizer(module: nn.Module, settings: Optimisation) -> torch.optim.Optimizer:
    parameters, rate, decay = list(module.parameters()), settings.rate, settings.weight_decay
    if settings.optimizer == "sgd":
        optimizer = torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay, fused=True)
        # Left to itself, it keeps uninitialised momentum if float16 overflows in the first step.
        optimizer.state.update({own: {"momentum_buffer": torch.zeros_like(own)} for own in parameters})
        return optimizer
    if settings.optimizer == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1]},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)


def rate_factor(settings: Optimisation, step: int, per_epoch: int, total: int) -> float:
    if settings.schedule == "steps":
        return 0.1 ** sum(step // per_epoch >= milestone for milestone in settings.milestones)
    return min(1, (step + 1) / (WARM_UP * total)) * (1 + math.cos(math.pi * step / total)) / 2


def _seed(device: torch.device, seed: int, step: int) -> None:
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(int(np.random.SeedSequence([seed, step, rank()]).generate_state(1)[0]))


def _require_finite(tensors: Mapping[str, Tensor], step: int) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise RunError(
                f"{name} is not finite by step {step:,}; any checkpoint is from before that. Lower the rate."
            )
