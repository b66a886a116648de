"""The state of a run, in one safetensors file that is replaced atomically."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import atomic, check_format

FORMAT = 1
NAME = "checkpoint.safetensors"


@dataclass
class Progress:
    step: int = 0
    best_score: float | None = None
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # one row for each epoch


def save_checkpoint(
    folder: Path, module: nn.Module, optimizer: torch.optim.Optimizer, best: dict[str, Tensor], progress: Progress
) -> None:
    """Random numbers are drawn from the seed and the step, so no generator has to be stored."""
    tensors = {f"module/{key}": value for key, value in module.state_dict().items()}
    tensors |= {f"best/{key}": value for key, value in best.items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{key}": value for key, value in state.items()}
    with atomic(folder / NAME) as temporary:
        temporary.write_bytes(save(tensors, {"record": json.dumps({"format": FORMAT, "progress": asdict(progress)})}))


def load_checkpoint(
    folder: Path, module: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[dict[str, Tensor], Progress]:
    """Restore the module and the optimiser, and return the best weights and the progress. A fresh start has none."""
    path = folder / NAME
    if not path.exists():
        return {}, Progress()
    groups: dict[str, dict[str, Tensor]] = {"module": {}, "best": {}, "optimizer": {}}
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {}).get("record", "null"))
            check_format(record, FORMAT, path)
            for key in file.keys():  # noqa: SIM118 (it is no mapping)
                group, _, name = key.partition("/")
                groups[group][name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise InputError(f"{path}: is damaged ({error}). Delete it to train from the start.") from None
    module.load_state_dict(groups["module"])
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in groups["optimizer"].items():
        number, _, name = key.partition("/")
        state.setdefault(int(number), {})[name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return groups["best"], Progress(**record["progress"])
