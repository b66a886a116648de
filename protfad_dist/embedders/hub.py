"""Finding pretrained models on this machine or on Hugging Face."""

import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import checksum, digest
from protfad_dist.embedders.embedder import Embedder

WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


def on_this_machine(name: str) -> Path | None:
    """A local path as it is, or else its folder in the Hugging Face cache."""
    if Path(name).exists():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # not the name of a model
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
    return None


def locate(name: str) -> Path:
    if found := on_this_machine(name):
        return found
    from huggingface_hub import snapshot_download

    try:
        for pattern in WEIGHTS:
            folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model", pattern]))
            if _is_whole(folder):
                return folder
    except Exception as error:  # the hub's client raises its own, its transport's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: is no plug-in's embedder and no local path, and could not be had from Hugging Face: {cause}"
        ) from None
    raise InputError(f"{name}: has no PyTorch weights")


def weights_digest(name: str) -> str:
    # The Hugging Face cache names a large file by its SHA-256, which saves reading gigabytes.
    files = [file.resolve() for file in _weight_files(locate(name))]
    if not files:
        raise InputError(f"{name}: holds no {' or '.join(WEIGHTS)}")
    return digest(
        [
            file.name if re.fullmatch("[0-9a-f]{64}", file.name) else _checksum(file, file.stat().st_ctime_ns)
            for file in files
        ]
    )


@cache
def _checksum(file: Path, changed: int) -> str:
    """A server asks with every request."""
    return checksum(file)


def read_config(folder: Path) -> dict[str, Any]:
    file = folder / "config.json"
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


class HubEmbedder(Embedder):
    """An embedder whose weights lie in a folder or a file, or on Hugging Face."""

    def fingerprint(self) -> str:
        return weights_digest(self.model)

    def weight_bytes(self) -> int:
        return sum(file.stat().st_size for file in _weight_files(locate(self.model)))


def _weight_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else next(filter(None, (sorted(path.glob(pattern)) for pattern in WEIGHTS)), [])


def _is_whole(folder: Path) -> bool:
    """An interrupted download can leave some parts of a large model."""
    files = _weight_files(folder)
    parts = re.search(r"-of-(\d+)", files[0].name) if files else None
    return len(files) >= (int(parts[1]) if parts else 1)
