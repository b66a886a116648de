"""ProtFAD: an encoder and a projector for each modality, and a classifier over their concatenation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protfad_dist.common.errors import InputError
from protfad_dist.modalities.batches import Batch
from protfad_dist.modalities.modality import Blueprint
from protfad_dist.models.layers import Projector
from protfad_dist.models.taxa import Taxa
from protfad_dist.ops.dropout import dropout
from protfad_dist.ops.norm import MaskedNorm


class Encoded(NamedTuple):
    vectors: Tensor  # [views, B, width]; view 0 is the whole protein
    present: Tensor  # [views, B]


def unmixed(rows: Tensor) -> Tensor:
    return rows


class ProtFAD(nn.Module):
    """Each encoder is an attribute under its modality's name."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        shape, settings = blueprint.shape, blueprint.network
        width = settings.width
        self.dropout = settings.dropout
        widths: dict[str, int] = {}
        for name, modality in blueprint.modalities.items():
            if hasattr(self, name):
                raise InputError(f"the name {name} is taken by torch's modules; give the modality another")
            encoder: Any = modality.encoder()
            self.add_module(name, encoder)
            widths[name] = encoder.width
        self.projectors = nn.ModuleDict(
            {name: Projector(encoded, width, settings.identity_start) for name, encoded in widths.items()}
        )
        # One norm over the concatenation, split by modality so that each has its own mask.
        self.norms = nn.ModuleDict({name: MaskedNorm(width) for name in widths})
        hidden = settings.hidden or max(width, shape.outputs)
        self.hidden = nn.Linear(len(widths) * width, hidden, bias=False)
        self.hidden_norm = MaskedNorm(hidden)
        self.output = nn.Linear(hidden, shape.outputs)
        self.taxa = Taxa(shape.taxa, hidden) if shape.taxa else None

    def forward(self, batch: Batch) -> Tensor:
        return self.classify(self.encode(batch), batch.real, batch.taxon)

    def encode(self, batch: Batch) -> dict[str, Encoded]:
        """Every encoder runs even if this rank has nothing for it: the ranks must meet in each norm."""
        encoded = {}
        proteins = len(batch.real)
        for name, inputs in batch.inputs.items():
            present = batch.present[name]
            vectors = self.projectors[name](self.get_submodule(name)(inputs), present)
            encoded[name] = Encoded(vectors.unflatten(0, (-1, proteins)), present.view(-1, proteins))
        return encoded

    def classify(self, encoded: dict[str, Encoded], real: Tensor, taxon: Tensor) -> Tensor:
        """Logits [B, outputs]."""
        logits: Tensor = self.output(self.features(encoded, real, taxon)[0])
        return logits.to(self.output.weight.dtype)

    def features(
        self, encoded: dict[str, Encoded], real: Tensor, taxon: Tensor, mix: Callable[[Tensor], Tensor] = unmixed
    ) -> tuple[Tensor, Tensor | None]:
        """The last hidden layer, and the losses of `Taxa`. A missing modality enters as zeros."""
        parts = [
            torch.where(present[0, :, None], self.norms[name](vectors[0], present[0]), 0)
            for name, (vectors, present) in encoded.items()
        ]
        x = dropout(mix(F.leaky_relu(torch.cat(parts, dim=1), 0.2)), self.dropout, self.training)
        x = self.hidden_norm(self.hidden(x), real)
        if self.taxa is None:
            return F.leaky_relu(x, 0.2), None
        vectors, losses = self.taxa(x, taxon)
        return F.leaky_relu(x + mix(vectors), 0.2), losses
