"""The domain modality: a protein's InterPro entries, with their positions."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from protfad_dist.common.arrays import bucket, ranks_within
from protfad_dist.modalities.batches import Packing
from protfad_dist.modalities.domain_encoder import DomainEncoder, Domains
from protfad_dist.modalities.modality import Modality
from protfad_dist.modalities.views import DOMAIN_ARRAYS, Matches, known_matches


class DomainModality(Modality):
    name = "domains"
    replaces = "domains"
    reads = DOMAIN_ARRAYS
    weight = 2

    def has(self, proteins: pa.Table) -> np.ndarray:
        """Entries that the network does not know are of no use to it."""
        return np.bincount(known_matches(proteins, self.blueprint.domains).protein, minlength=len(proteins)) > 0

    def collate(self, proteins: pa.Table, packing: Packing) -> Domains:
        views = packing.views.domains
        size = len(proteins)
        matches = Matches(*map(np.concatenate, zip(*views, strict=True)))
        owner = np.concatenate([view.protein + number * size for number, view in enumerate(views)])
        counts = np.bincount(owner, minlength=len(views) * size)
        lines, length, first_slots = _fill_lines(counts, packing.static)
        rank = ranks_within(counts)
        middle = ((matches.start + matches.end - 1) / 2 / packing.lengths[matches.protein]).clip(0, 1)

        def spread(values: np.ndarray, fill: float) -> Tensor:
            slots = np.full(lines * length, fill, values.dtype)
            slots[first_slots[owner] + rank] = values
            return torch.from_numpy(slots).view(lines, length)

        return Domains(
            entry=spread(matches.row.astype(np.int64), 0),
            position=spread(np.where(matches.start > 0, middle, -1).astype(np.float32), -1),
            rank=spread(rank, 0),
            owner=spread(owner, len(counts)),
            present=torch.from_numpy(counts > 0),
        )

    def encoder(self) -> nn.Module:
        shape = self.blueprint.shape
        return DomainEncoder(shape.domain_rows, shape.domain_width, self.blueprint.network)


def _fill_lines(counts: np.ndarray, static: bool) -> tuple[int, int, np.ndarray]:
    """Lay rows of so many domains into lines, each row within one.

    Gives the lines, their length, and each row's slot.
    """
    length = max(32, 1 << int(counts.max() - 1).bit_length())
    if length > 1024 and not static:  # attention's memory grows by the square of the length
        length = bucket(int(counts.max()))
    first_slots = np.zeros(len(counts), np.int64)
    end = 0
    for row, count in enumerate(counts.tolist()):
        fits_in_line = end % length + count <= length
        first_slots[row] = end if fits_in_line else end + -end % length
        end = int(first_slots[row]) + count
    lines = bucket(max(1, -(-end // length)))  # a CPU, too, builds a kernel for each new shape
    if static:
        lines = max(16, 1 << (lines - 1).bit_length())
    return lines, length, first_slots
