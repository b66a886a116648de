"""The sequence modality. The embedder has run before, so all that is left is to prepare its vector."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from protfad_dist.common.arrays import offsets, ragged
from protfad_dist.modalities.batches import Packing
from protfad_dist.modalities.modality import Modality
from protfad_dist.modalities.signals import LETTERS, MEASURES, residue_types, sorting_signals
from protfad_dist.ops.norm import MaskedNorm
from protfad_dist.shards.samples import BLOCK


class Vectors(NamedTuple):
    values: Tensor  # [rows, width]
    present: Tensor  # [rows]


class SequenceModality(Modality):
    name = "sequence"
    replaces = "sequence"
    reads = ("embedding", "blocks")
    weight = 4

    def collate(self, proteins: pa.Table, packing: Packing) -> Vectors:
        shape = self.blueprint.shape
        present = packing.presence["sequence"]
        flat, sizes = ragged(proteins["embedding"])
        values = torch.zeros(len(proteins), shape.sequence_width)
        values[torch.from_numpy(sizes > 0)] = torch.tensor(flat).view(-1, shape.sequence_width).float()
        if shape.signals:
            signals = sorting_signals(residue_types(proteins), packing.lengths)
            values = torch.cat([values, torch.from_numpy(signals)], dim=1)
        if packing.views.spans is None:
            return Vectors(values, torch.from_numpy(present))
        view = self._view(proteins, values, packing.views.spans, packing.lengths)
        return Vectors(torch.cat([values, view]), torch.from_numpy(np.tile(present, 2)))

    def encoder(self) -> nn.Module:
        shape = self.blueprint.shape
        return SequenceEncoder(shape.sequence_width, shape.signals, self.blueprint.network.sequence_noise)

    def _view(self, proteins: pa.Table, whole: Tensor, spans: np.ndarray, lengths: np.ndarray) -> Tensor:
        """The mean over the blocks of residues that each span touches. A protein without blocks keeps its whole."""
        width = self.blueprint.shape.sequence_width
        flat, sizes = ragged(proteins["blocks"])
        blocks = flat.reshape(-1, width)
        starts = offsets(sizes // width)
        view = whole.clone()
        for row in np.flatnonzero(sizes):
            first = spans[row, 0] // BLOCK
            last = -(-spans[row, 1] // BLOCK)
            total = blocks[starts[row] + first : starts[row] + last].sum(0, dtype=np.float32)
            view[row, :width] = torch.from_numpy(total) / int(min(last * BLOCK, lengths[row]) - first * BLOCK)
        return view


class SequenceEncoder(nn.Module):
    """As published, it passes the vector on. With sorting signals, all but their letters are standardised first."""

    def __init__(self, width: int, signals: bool, noise: float) -> None:
        super().__init__()
        self.width = width + MEASURES + LETTERS if signals else width
        self.noise = noise
        self.norm = MaskedNorm(width + MEASURES, learnt=False) if signals else None  # or it would outgrow the noise

    def forward(self, vectors: Vectors) -> Tensor:
        x = vectors.values
        if self.norm:
            x = torch.cat([self.norm(x[:, :-LETTERS], vectors.present), x[:, -LETTERS:]], dim=1)
        return x + self.noise * torch.randn_like(x) if self.training and self.noise else x
