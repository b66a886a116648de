"""The structure modality: C-alpha coordinates, as graphs of neighbouring residues at several levels."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from protfad_dist.common.arrays import offsets, owners, padded, ragged
from protfad_dist.modalities.batches import Packing
from protfad_dist.modalities.modality import Modality
from protfad_dist.modalities.signals import residue_types
from protfad_dist.ops.geometry import Level, Nodes, build_levels, chain_frames

MIN_CROP = 3  # resolved residues; a smaller view falls back to the whole chain


class Chains(NamedTuple):
    residue: Tensor  # [nodes]
    levels: list[Level]
    present: Tensor  # [rows]


class StructureModality(Modality):
    name = "structure"
    replaces = "structure"
    reads = ("residues", "coords")
    weight = 1

    def collate(self, proteins: pa.Table, packing: Packing) -> Chains:
        present = packing.presence["structure"]
        spans = packing.views.spans
        index, counts = ragged(proteins["residues"])
        owner = owners(counts)
        coords = ragged(proteins["coords"])[0].reshape(-1, 3)
        residue = residue_types(proteins)[offsets(packing.lengths)[owner] + index]
        frames = chain_frames(coords, counts)
        nodes = np.flatnonzero(present[owner])
        row = owner[nodes]
        if spans is not None:
            inside = (index >= spans[owner, 0]) & (index < spans[owner, 1])
            too_small = np.bincount(owner[inside], minlength=len(present)) < MIN_CROP
            view = np.flatnonzero((inside | too_small[owner]) & present[owner])
            nodes = np.concatenate([nodes, view])
            row = np.concatenate([row, owner[view] + len(present)])
            present = np.tile(present, 2)
        coords = coords[nodes]
        if packing.augment.noise:
            coords += packing.augment.noise * packing.augment.rng.standard_normal(coords.shape, np.float32)
        radii = self.blueprint.structure.radii
        levels = build_levels(Nodes(coords, frames[nodes], index[nodes], row), len(present), radii, packing.static)
        types = padded(residue[nodes], len(levels[0].owner))
        return Chains(torch.from_numpy(types), levels, torch.from_numpy(present))

    def encoder(self) -> nn.Module:
        from protfad_dist.modalities.cdconv import StructureEncoder  # PyG takes seconds to import

        return StructureEncoder(self.blueprint.structure)
