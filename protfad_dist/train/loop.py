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

from protfad_dist.common.console import progress, say
from protfad_dist.common.errors import RunError
from protfad_dist.common.stopping import deferred_sigterm
from protfad_dist.compute.device import autocast, compute_dtype, default_device, keep_freed_memory
from protfad_dist.compute.ranks import all_sum, barrier, first_ranks_copy, on_any_rank, rank, world_size
from protfad_dist.config.schema import Machine, Optimisation
from protfad_dist.ops import kernels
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
    return _Fit(objective, settings, seed, context).run(label)


class _Fit:
    def __init__(self, objective: Objective, settings: Optimisation, seed: int, context: Context) -> None:
        self.objective = objective
        self.settings = settings
        self.seed = seed
        self.context = context
        self.device = default_device()
        self.dtype = compute_dtype(self.device, context.machine.precision)
        self.optimizer = make_optimizer(objective.to(self.device), settings)
        with first_ranks_copy(context.folder) as folder:
            self.best, self.state = load_checkpoint(folder, objective, self.optimizer)
        self.engine = make_engine(context.engine, objective, self.optimizer, settings.clip, self.dtype)
        self.per_epoch = math.ceil(objective.items / settings.batch)
        self.total = min(max(settings.epochs * self.per_epoch, settings.min_steps), settings.max_steps or 2**62)
        self.sums: dict[str, Tensor] = {}  # of this epoch's losses; they stay on the device until it ends
        self.saved = time.monotonic()

    @property
    def finished(self) -> bool:
        waited = len(self.state.history) - self.state.best_epoch
        return self.state.step >= self.total or waited >= (self.settings.patience or math.inf)

    def run(self, label: str) -> Progress:
        state = self.state
        if state.step:
            say(f"{label}: resuming at step {state.step:,} of {self.total:,}")
        with progress(label, self.total, "steps", state.step) as advance, deferred_sigterm() as terminated:
            while not self.finished:
                epoch, skip = divmod(state.step, self.per_epoch)
                steps = min(self.total - state.step, self.per_epoch - skip)
                started = time.monotonic()
                self.sums = {}
                self.objective.train()
                for number, batch in zip(range(1, steps + 1), self.objective.batches(epoch, skip), strict=False):
                    self._step(batch)
                    advance(1)
                    if number == steps:
                        items = min(self.objective.items - skip * self.settings.batch, steps * self.settings.batch)
                        advance(0, self._close_epoch(epoch + 1, steps, items, started))
                    # Asking the other ranks makes a GPU wait, so it is not done in every step.
                    stops = state.step % (16 if self.device.type == "cuda" else 1) == 0
                    stops = stops and on_any_rank(terminated.is_set())
                    self._checkpoint(now=stops or self.finished)
                    if stops:
                        barrier()  # the launcher ends all ranks once one has gone
                        raise KeyboardInterrupt
        self.objective.load_state_dict(self.best)
        return state

    def _step(self, batch: Any) -> None:
        _seed(self.device, self.seed, self.state.step)
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.rate * rate_factor(self.settings, self.state.step, self.per_epoch, self.total)
        for name, value in self.engine.step(batch).items():
            self.sums[name] = self.sums.get(name, 0) + value
        self.objective.after_step()
        self.state.step += 1

    def _close_epoch(self, epoch: int, steps: int, items: int, started: float) -> str:
        """Validate and log, and give a line for the user."""
        state, objective = self.state, self.objective
        means = all_sum(torch.stack(list(self.sums.values()))) / (steps * world_size())
        _require_finite({"loss": means}, state.step)
        row = {f"loss_{name}": mean for name, mean in zip(self.sums, means.tolist(), strict=True)}
        row |= {"loss": float(means.sum()), f"{objective.unit}_per_second": items / (time.monotonic() - started)}
        objective.eval()
        with torch.no_grad(), autocast(self.device, self.dtype):
            score, figures = objective.validate()
        state.history.append({"epoch": epoch, "rate": self.optimizer.param_groups[0]["lr"], **row, **figures})
        if score is None or state.best_score is None or score >= state.best_score:
            state.best_score, state.best_epoch = score, epoch
            self.best = {key: value.clone() for key, value in objective.state_dict().items()}
        self.context.log(state.history[-1], state.step)
        return ", ".join(f"{name} {value:.4f}" for name, value in {"loss": row["loss"], **figures}.items())

    def _checkpoint(self, now: bool) -> None:
        if rank() == 0 and (now or time.monotonic() - self.saved >= self.context.machine.checkpoint_seconds):
            _require_finite({**self.sums, **self.objective.state_dict()}, self.state.step)
            save_checkpoint(self.context.folder, self.objective, self.optimizer, self.best, self.state)
            self.saved = time.monotonic()


def make_engine(
    factory: EngineFactory, module: nn.Module, optimizer: torch.optim.Optimizer, clip: float, dtype: torch.dtype
) -> Engine:
    """Several ranks go without CUDA graphs: NCCL needs them to record the same steps, and their shapes differ."""
    engine = factory(module, optimizer, clip, dtype)
    return GraphedEngine(engine, optimizer) if kernels.usable(default_device()) and world_size() == 1 else engine


def make_optimizer(module: nn.Module, settings: Optimisation) -> torch.optim.Optimizer:
    parameters = list(module.parameters())
    rate = settings.rate
    decay = settings.weight_decay
    if settings.optimizer == "sgd":
        optimizer = torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay, fused=True)
        # Left to itself, it keeps uninitialised momentum if float16 overflows in the first step.
        optimizer.state.update(
            {parameter: {"momentum_buffer": torch.zeros_like(parameter)} for parameter in parameters}
        )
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
