"""ProtFAD: three encoders, a projector for each, and a classifier over their concatenation."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protfad_dist.config.schema import Network, Structure
from protfad_dist.modalities.batches import Batch
from protfad_dist.modalities.domain_encoder import DomainEncoder
from protfad_dist.modalities.sequence import SequenceEncoder
from protfad_dist.models.layers import Projector
from protfad_dist.models.taxa import Taxa
from protfad_dist.ops.dropout import dropout
from protfad_dist.ops.norm import MaskedNorm

MODALITIES = ("sequence", "domains", "structure")


@dataclass(frozen=True)
class Shape:
    """What the data decides about a network. A zero switches that modality off."""

    outputs: int
    sequence_width: int
    domain_rows: int
    domain_width: int
    structure: bool
    taxa: tuple[int, ...] = ()  # NCBI ids
    signals: bool = False


class Encoded(NamedTuple):
    vectors: Tensor  # [views, B, width]; view 0 is the whole protein
    present: Tensor  # [views, B]


def unmixed(rows: Tensor) -> Tensor:
    return rows


class ProtFAD(nn.Module):
    def __init__(self, shape: Shape, settings: Network, structure: Structure) -> None:
        super().__init__()
        width, self.dropout = settings.width, settings.dropout
        widths = {}
        if shape.sequence_width:
            self.sequence = SequenceEncoder(shape.sequence_width, shape.signals, settings.sequence_noise)
            widths["sequence"] = self.sequence.width
        if shape.domain_rows:
            self.domains = DomainEncoder(shape.domain_rows, shape.domain_width, settings)
            widths["domains"] = shape.domain_width
        if shape.structure:
            from protfad_dist.modalities.cdconv import StructureEncoder  # PyG takes seconds to import

            self.structure = StructureEncoder(structure)
            widths["structure"] = self.structure.width
        self.projectors = nn.ModuleDict(
            {name: Projector(own, width, settings.identity_start) for name, own in widths.items()}
        )
        # One norm over the concatenation, split by modality so that each has its own mask.
        self.norms = nn.ModuleDict({name: MaskedNorm(width) for name in widths})
        hidden = settings.hidden or max(width, shape.outputs)
        self.hidden, self.hidden_norm = nn.Linear(len(widths) * width, hidden, bias=False), MaskedNorm(hidden)
        self.output = nn.Linear(hidden, shape.outputs)
        self.taxa = Taxa(shape.taxa, hidden) if shape.taxa else None

    def forward(self, batch: Batch) -> Tensor:
        return self.classify(self.encode(batch), batch.real, batch.taxon)

    def encode(self, batch: Batch, only: Collection[str] | None = None) -> dict[str, Encoded]:
        """Every encoder runs even if this rank has nothing for it: the ranks must meet in each norm."""
        encoded = {}
        for name, projector in self.projectors.items():
            if only and name not in only:
                continue
            part = getattr(batch, name)
            vectors = projector(getattr(self, name)(part), part.present)
            encoded[name] = Encoded(vectors.unflatten(0, (-1, len(batch.real))), part.present.view(-1, len(batch.real)))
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
