"""ESM-2, with our own forward pass. Its weights may be in transformers' layout or in fair-esm's."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.embedders.hub import HubEmbedder, locate, read_config

if TYPE_CHECKING:
    from protfad_dist.embedders.esm2_network import Checkpoint

RESIDUES = "LAGVSERTIDPKQNFYMHWCXBUZO"
VOCABULARY = ["<cls>", "<pad>", "<eos>", "<unk>", *RESIDUES, ".", "-", "<null_1>", "<mask>"]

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


class Esm2Embedder(HubEmbedder):
    name = "esm2"

    @classmethod
    def accepts(cls, model: str) -> bool:
        path = locate(model)
        return path.is_file() or _is_esm2(path, read_config(path))

    def load(self) -> None:
        from protfad_dist.compute.device import compute_dtype, default_device
        from protfad_dist.embedders.esm2_network import Esm

        device = default_device()
        self._network = Esm(read_esm(self.model), device, compute_dtype(device, self.precision))

    def embed(self, sequences: Sequence[str]) -> np.ndarray:
        return self._network.embed(sequences)[0]

    def embed_in_blocks(self, sequences: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        return self._network.embed(sequences)


def read_esm(name: str) -> "Checkpoint":
    from safetensors.torch import load_file

    from protfad_dist.embedders.esm2_network import Checkpoint

    path = locate(name)
    if path.is_file():
        return _read_fair_esm(path)
    config = read_config(path)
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


def _is_esm2(folder: Path, config: dict[str, Any]) -> bool:
    """Other models share ESM-2's class in transformers, with another vocabulary or other layers. SaProt is one."""
    listed = folder / "vocab.txt"
    tokens = listed.read_text(encoding="utf-8").split() if listed.is_file() else config.get("vocab_list")
    has_vocabulary = config.get("vocab_size") == len(VOCABULARY) and list(tokens or VOCABULARY) == VOCABULARY
    has_layers = config.get("position_embedding_type") == "rotary" and not config.get("emb_layer_norm_before")
    return (
        config.get("model_type") == "esm" and has_vocabulary and has_layers and config.get("layer_norm_eps", 0) <= 1e-5
    )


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
