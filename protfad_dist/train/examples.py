"""From a global batch of proteins to this rank's inputs and targets. It runs in the loader's workers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor

from protfad_dist.common.arrays import list_lengths, padded
from protfad_dist.compute.ranks import rank, world_size
from protfad_dist.config.schema import Settings
from protfad_dist.modalities.batches import Augment, Batch, Draws, collate
from protfad_dist.modalities.modality import Blueprint
from protfad_dist.modalities.views import Crop
from protfad_dist.train.task_data import TaskData


class Example(NamedTuple):
    batch: Batch
    targets: Tensor  # [B, terms]
    known: Tensor  # [B], its terms are known
    enzyme: Tensor  # [B]
    annotations: Tensor | None  # [B, terms]
    other_terms: Tensor | None  # [B, terms of the other aspects]


@dataclass(frozen=True)
class Examples:
    blueprint: Blueprint
    task_data: TaskData
    known: np.ndarray
    settings: Settings
    crop: Crop | None
    static: bool

    def __call__(self, job: tuple[np.ndarray, pa.Table, list[int]]) -> Example:
        """Places among the training proteins, those proteins, and a key for the random numbers."""
        places, proteins, key = job
        draws = Draws.of(np.random.default_rng([*key, 0]), len(places), self.blueprint.modalities)
        size = math.ceil(len(places) / world_size())
        if world_size() > 1:  # dealt out by size, so that no rank waits for another
            mine = np.argsort(list_lengths(proteins["residues"]), kind="stable")[rank() :: world_size()]
            places = places[mine]
            proteins = proteins.take(mine)
            draws = draws.take(mine)
        augment = Augment(
            draws=draws,
            rng=np.random.default_rng([*key, 1 + rank()]),
            crop=self.crop,
            noise=self.settings.structure.noise,
            drop_modality=self.settings.train.drop_modality,
            drop_domain=self.settings.train.drop_domain,
            drop_taxon=self.settings.train.drop_taxon,
        )

        def rows_of(values: np.ndarray | sparse.csr_array) -> Tensor:
            rows = values[places]
            return torch.from_numpy(padded(rows if isinstance(rows, np.ndarray) else rows.toarray(), size))

        annotations, other_terms = self.task_data.annotations, self.task_data.other_terms
        return Example(
            batch=collate(proteins, self.blueprint, augment, size=size, static=self.static),
            targets=rows_of(self.task_data.targets),
            known=rows_of(self.known),
            enzyme=rows_of(self.task_data.train.has_any),
            annotations=None if annotations is None else rows_of(annotations),
            other_terms=None if other_terms is None else rows_of(other_terms),
        )
