"""From a table of proteins to the tensors of one forward pass.

Everything of variable size is packed, not padded per protein. With `static`, the packed sizes are rounded up to
buckets, so that a GPU sees few shapes and never has to report a size to the host.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.common.arrays import padded, ragged
from protfad_dist.modalities.modality import MODALITIES, Blueprint, Presence
from protfad_dist.modalities.views import Crop, Views, keep_domains, make_views
from protfad_dist.shards.samples import ARRAYS, to_table


class Batch(NamedTuple):
    real: Tensor  # [B], false for padding
    inputs: dict[str, Any]  # for each modality's encoder
    present: dict[str, Tensor]  # for each modality: [B], or [views * B] if it has contrast views
    taxon: Tensor  # [B], NCBI ids; 0 if unknown
    splittable: Tensor  # [B], has a second view
    cropped: Tensor  # [B], its views are the paper's and not the code's


@dataclass(frozen=True)
class Draws:
    """A uniform number for each protein and random choice.

    They are drawn for the global batch, so ranks do not matter.
    """

    by_choice: dict[str, np.ndarray]

    @classmethod
    def of(cls, rng: np.random.Generator, proteins: int, modalities: Collection[str]) -> "Draws":
        choices = [*MODALITIES.built_in, "cut between views", "each domain", "taxon"]
        draws = dict(zip(choices, rng.random((proteins, len(choices))).T, strict=True))
        return cls(draws | {name: rng.random(proteins) for name in modalities if name not in draws})

    def take(self, proteins: np.ndarray) -> "Draws":
        return Draws({choice: values[proteins] for choice, values in self.by_choice.items()})

    def for_choice(self, choice: str, size: int) -> np.ndarray:
        """Padding, and a choice that was not drawn for, get 1, which keeps everything."""
        return padded(self.by_choice.get(choice, np.ones(0)), size, 1)


@dataclass(frozen=True)
class Augment:
    """Training's random changes. By default there are none."""

    draws: Draws = field(default_factory=lambda: Draws({}))
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    crop: Crop | None = None
    noise: float = 0  # on coordinates
    drop_modality: float = 0
    drop_domain: float = 0
    drop_taxon: float = 0


@dataclass(frozen=True)
class Packing:
    """What a modality may want to know of the batch that it packs."""

    lengths: np.ndarray  # of the sequences
    presence: Presence  # after modalities have been dropped at random
    views: Views
    augment: Augment
    static: bool  # sizes should be rounded up with `bucket`


def collate(
    proteins: pa.Table,
    blueprint: Blueprint,
    augment: Augment | None = None,
    *,
    size: int = 1,
    static: bool = False,
    only: Collection[str] | None = None,
) -> Batch:
    """`size` is the least number of protein rows, and the surplus is padding. `only` names the modalities to pack."""
    augment = augment or Augment()
    count = len(proteins)
    size = max(size, count)
    proteins = _padded(proteins, size)
    if augment.drop_domain:
        proteins = _drop_domains(proteins, augment.draws.for_choice("each domain", size), augment.drop_domain)
    presence = _drop_modalities(blueprint.presence(proteins), augment, size)
    has_domains = presence.get("domains", np.zeros(size, bool))
    lengths = pc.binary_length(proteins["sequence"]).to_numpy()
    views = make_views(
        proteins, blueprint, has_domains, augment.crop, augment.draws.for_choice("cut between views", size)
    )
    packing = Packing(lengths, presence, views, augment, static)

    modalities = {name: modality for name, modality in blueprint.modalities.items() if only is None or name in only}
    inputs = {name: modality.collate(proteins, packing) for name, modality in modalities.items()}
    # An input with contrast views says itself which of its rows are there.
    present = {name: getattr(packed, "present", torch.from_numpy(presence[name])) for name, packed in inputs.items()}
    keeps_taxon = augment.draws.for_choice("taxon", size) >= augment.drop_taxon
    return Batch(
        real=torch.arange(size) < count,
        inputs=inputs,
        present=present,
        taxon=taxa(proteins) * torch.from_numpy(keeps_taxon),
        splittable=torch.from_numpy(views.splittable),
        cropped=torch.from_numpy(views.cropped),
    )


def taxa(proteins: pa.Table) -> Tensor:
    """NCBI ids; 0 where there is none."""
    ids, counts = ragged(proteins["taxon"])
    taxon = np.zeros(len(proteins), np.int64)
    taxon[counts > 0] = ids
    return torch.from_numpy(taxon)


def _padded(proteins: pa.Table, size: int) -> pa.Table:
    if size == len(proteins):
        return proteins
    plug_ins = [name for name in proteins.column_names[2:] if name not in ARRAYS]
    return pa.concat_tables([proteins, to_table([("", "", {})] * (size - len(proteins)), plug_ins)])


def _drop_domains(proteins: pa.Table, draws: np.ndarray, share: float) -> pa.Table:
    entries, counts = ragged(proteins["entries"])
    # A hash of the protein's draw and the entry, so that the same domains are dropped on any number of ranks.
    chance = np.abs(np.sin(np.repeat(draws, counts) * 1e4 + entries)) * 1e4 % 1
    return keep_domains(proteins, chance >= share)


def _drop_modalities(presence: Presence, augment: Augment, size: int) -> Presence:
    """A protein never loses all that it has."""
    kept = {
        name: has & (augment.draws.for_choice(name, size) >= augment.drop_modality) for name, has in presence.items()
    }
    keeps_some = np.any(list(kept.values()), axis=0)
    return {name: np.where(keeps_some, kept[name], has) for name, has in presence.items()}
