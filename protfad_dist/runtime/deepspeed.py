"""Process groups, and the DeepSpeed engine."""

import atexit
import logging
import os
import signal
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from threading import Thread
from typing import Any

import psutil
import torch
import torch.distributed as dist
from torch import Tensor, nn

from protfad_dist.compute.ranks import barrier
from protfad_dist.train.engine import EngineFactory, TorchEngine, clip_gradients

TIMEOUT = timedelta(minutes=30)


class DeepSpeedEngine:
    """ZeRO stage 0: each rank holds the whole optimiser, so a checkpoint resumes on any number of ranks."""

    def __init__(self, module: nn.Module, optimizer: torch.optim.Optimizer, clip: float, dtype: torch.dtype) -> None:
        import deepspeed

        deepspeed.utils.logger.setLevel(logging.ERROR)
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would be compiled on first use
        config: dict[str, Any] = {
            "train_micro_batch_size_per_gpu": 1,  # only counted; the objective makes the batches
            "gradient_clipping": 0,  # `step` clips: DeepSpeed would go through the tensors one by one
            "timers": {"throughput": {"enabled": False}},  # it waits for the GPU in every step
            "zero_optimization": {"stage": 0},
            "communication_data_type": "fp32",
        }
        if dtype != torch.float32:  # its bf16 and fp16 modes would cast the weights and break batch norm
            name = str(dtype).removeprefix("torch.")
            config["torch_autocast"] = {"enabled": True, "dtype": name, "lower_precision_safe_modules": []}
        self._engine, *_ = deepspeed.initialize(model=module, optimizer=optimizer, config=config)
        self._engine.enable_backward_allreduce = dist.get_world_size() > 1
        self._optimizer = optimizer
        self._parameters = list(module.parameters())
        self._clip = clip

    def step(self, batch: Any) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = self._engine(batch)
        self._engine.backward(sum(losses.values()))
        if scaler := self._engine.torch_autocast_z0_gradscaler:
            scaler.unscale_(self._optimizer)
        clip_gradients(self._parameters, self._clip)
        self._engine.step()
        return {name: value.detach() for name, value in losses.items()}


def join_ranks() -> EngineFactory:
    """Under a launcher, join its ranks and train with DeepSpeed. Without one, plain torch makes the same updates.

    The ranks stay joined, so that a program can run several jobs.
    """
    if "LOCAL_RANK" not in os.environ:
        return TorchEngine
    if dist.is_initialized():
        return DeepSpeedEngine
    _follow_launchers()
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    local = int(os.environ.get("LOCAL_SIZE") or os.environ.get("LOCAL_WORLD_SIZE") or 1)
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    else:
        os.environ.setdefault("DS_ACCELERATOR", "cpu")
    torch.set_num_threads(max(1, torch.get_num_threads() // local))
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    address = _rendezvous_file().as_uri() if local == world else "env://"
    dist.init_process_group(backend, init_method=address, rank=rank, world_size=world, timeout=TIMEOUT)
    return DeepSpeedEngine


def leave_ranks() -> None:
    """After the last job has ended well."""
    if dist.is_initialized():
        barrier()  # no rank needs the rendezvous after this
        dist.destroy_process_group()


def _rendezvous_file() -> Path:
    """On one machine the ranks meet in a file, since the default rendezvous would listen on every interface."""
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, loopback)
    folder = Path(tempfile.gettempdir())
    launcher = psutil.Process().parent() or psutil.Process()
    for left_behind in folder.glob("protfad-ranks-*"):  # by ranks that were killed outright
        pid = left_behind.name.split("-")[2]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            with suppress(OSError):
                left_behind.unlink()
    file = folder / f"protfad-ranks-{launcher.pid}-{launcher.create_time()}"
    # The store writes to the file once more when it is freed, so the file can only go after that.
    atexit.register(file.unlink, missing_ok=True)
    return file


def _follow_launchers() -> None:
    """SIGTERM to the `deepspeed` command ends it alone, and would leave the ranks running. They take it as theirs."""
    parents = psutil.Process().parents()
    if not (parents and "deepspeed.launcher.launch" in parents[0].cmdline()):
        return
    launchers = [process for process in parents[:2] if any("deepspeed" in word for word in process.cmdline()[:4])]

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while all(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in launchers):
                time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()
