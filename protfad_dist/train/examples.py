"""From a global batch of proteins to this rank's inputs and targets. It runs in the loader's workers."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.common.arrays import padded
from protfad_dist.compute.ranks import rank, world_size
from protfad_dist.config.schema import Settings
from protfad_dist.modalities.batches import DRAWS, Augment, Batch, Layout, collate
from protfad_dist.train.task import Task


class Example(NamedTuple):
    batch: Batch
    targets: Tensor  # [B, terms]
    known: Tensor  # [B], its terms are known
    enzyme: Tensor  # [B]
    annotations: Tensor | None  # [B, terms]
    others: Tensor | None  # [B, other terms]


@dataclass(frozen=True)
class Examples:
    layout: Layout
    task: Task
    known: np.ndarray
    settings: Settings
    crop: Literal["half", "views"] | None
    static: bool

    def __call__(self, job: tuple[np.ndarray, pa.Table, list[int]]) -> Example:
        """Places among the training proteins, those proteins, and a key for the random numbers."""
        places, proteins, key = job
        draws = np.random.default_rng([*key, 0]).random((len(places), DRAWS))
        size = math.ceil(len(places) / world_size())
        if world_size() > 1:  # dealt out by size, so that no rank waits for another
            order = np.argsort(pc.list_value_length(proteins["residues"]).to_numpy(), kind="stable")
            mine = order[rank() :: world_size()]
            places, proteins, draws = places[mine], proteins.take(mine), draws[mine]
        augment = Augment(
            draws,
            np.random.default_rng([*key, 1 + rank()]),
            self.crop,
            self.settings.structure.noise,
            self.settings.train.drop_modality,
            self.settings.train.drop_domain,
            self.settings.train.drop_taxon,
        )
        arrays = [self.task.targets[places].toarray(), self.known[places], self.task.train.has_any[places]]
        arrays += [None if own is None else own[places].toarray() for own in (self.task.annotations, self.task.others)]
        batch = collate(proteins, self.layout, augment, size, self.static)
        return Example._make([batch, *(None if own is None else torch.from_numpy(padded(own, size)) for own in arrays)])
