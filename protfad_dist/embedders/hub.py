"""Finding pretrained models, and reading ESM-2 weights in either of their two layouts."""

import argparse
import json
import re
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import checksum, digest

if TYPE_CHECKING:
    from protfad_dist.embedders.esm2_network import Checkpoint

DEFAULT_ESM = "facebook/esm2_t33_650M_UR50D"
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")

# From transformers' names to fair-esm's, applied in order.
RENAMES = {
    "embeddings.word_embeddings": "embed_tokens",
    "encoder.layer.": "layers.",
    "encoder.": "",
    "attention.self.query": "self_attn.q_proj",
    "attention.self.key": "self_attn.k_proj",
    "attention.self.value": "self_attn.v_proj",
    "attention.output.dense": "self_attn.out_proj",
    "attention.LayerNorm": "self_attn_layer_norm",
    "intermediate.dense": "fc1",
    "output.dense": "fc2",
    "LayerNorm": "final_layer_norm",
    ".gamma": ".weight",
    ".beta": ".bias",
}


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
        raise InputError(f"{name}: is not a local path, and could not be had from Hugging Face: {cause}") from None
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


def weights_bytes(name: str) -> int:
    return sum(file.stat().st_size for file in _weight_files(locate(name)))


@cache
def _checksum(file: Path, changed: int) -> str:
    """A server asks with every request."""
    return checksum(file)


def read_esm(name: str) -> "Checkpoint":
    from safetensors.torch import load_file

    from protfad_dist.embedders.esm2_network import Checkpoint

    path = locate(name)
    if path.is_file():
        return _read_fair_esm(path)
    config = json.loads((path / "config.json").read_bytes()) if (path / "config.json").is_file() else {}
    if config.get("model_type") != "esm" or config.get("position_embedding_type") != "rotary":
        raise InputError(f"{name}: is not an ESM-2 model, by its config.json")
    if cause := _difference_from_esm2(path, config):
        raise InputError(f"{name}: has the shape of ESM-2, but {cause}, so ESM-2's tokens would give wrong vectors")
    if (path / "model.safetensors").is_file():  # spares the seconds that importing transformers takes
        stored = load_file(path / "model.safetensors")
    else:
        from transformers import EsmModel

        stored = EsmModel.from_pretrained(path, add_pooling_layer=False).state_dict()
    tensors = {}
    for key, tensor in stored.items():
        key = key.removeprefix("esm.")
        for old, new in RENAMES.items():
            key = key.replace(old, new)
        # All layers have the same rotary frequencies, and each release of transformers stores them elsewhere.
        tensors["layers.0.self_attn.rot_emb.inv_freq" if key.endswith("inv_freq") else key] = tensor
    return Checkpoint(tensors, config["num_attention_heads"], config.get("token_dropout", False))


def _difference_from_esm2(folder: Path, config: dict[str, Any]) -> str | None:
    """Why our own forward pass cannot run a model of transformers' ESM class; None if it can."""
    from protfad_dist.embedders.esm2_network import VOCABULARY

    if config.get("vocab_size") != len(VOCABULARY):
        return f"its vocabulary has {config.get('vocab_size')} tokens, where ESM-2 has {len(VOCABULARY)}"
    listed = folder / "vocab.txt"
    tokens = listed.read_text(encoding="utf-8").split() if listed.is_file() else config.get("vocab_list")
    if tokens and list(tokens) != VOCABULARY:
        return "its vocabulary has other tokens, or another order"
    if config.get("emb_layer_norm_before") or config.get("layer_norm_eps", 1e-12) > 1e-5:
        return "it has other layer norms"
    return None


def _read_fair_esm(path: Path) -> "Checkpoint":
    import esm
    import torch

    from protfad_dist.embedders.esm2_network import Checkpoint

    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            stored = torch.load(path, map_location="cpu", weights_only=True)
        with warnings.catch_warnings(action="ignore"):  # of contact weights, which are not used
            model, _ = esm.pretrained.load_model_and_alphabet_core("esm2", stored)
    except Exception as error:
        raise InputError(
            f"{path}: is not a fair-esm ESM-2 checkpoint of plain tensors ({type(error).__name__})"
        ) from None
    return Checkpoint(model.state_dict(), model.attention_heads, model.token_dropout)


def _weight_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else next(filter(None, (sorted(path.glob(pattern)) for pattern in WEIGHTS)), [])


def _is_whole(folder: Path) -> bool:
    """An interrupted download can leave some parts of a large model."""
    files = _weight_files(folder)
    parts = re.search(r"-of-(\d+)", files[0].name) if files else None
    return len(files) >= (int(parts[1]) if parts else 1)
