"""Featurized proteins with their labels, for a training loop of one's own."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from torch.utils.data import Dataset

from protfad_dist.api.arguments import Location
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Training
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.shards.samples import ARRAYS
from protfad_dist.train.task_data import TaskData

Example = dict[str, Any]


class ProteinDataset(Dataset[Example]):
    """A torch dataset of the proteins in a split that have a label for a task.

    An example has `protein`, `sequence`, `labels` (1 or 0 for each of `terms`, with ancestors), and the chosen `arrays`
    of the shards. The terms are the same for every split: those that `min_proteins` training proteins have.
    """

    def __init__(
        self,
        data: Location,
        task: str,
        split: str = "train",
        *,
        arrays: Sequence[str] = ("embedding",),
        min_proteins: int = 1,
    ) -> None:
        self._data = Data(os.fspath(data))
        if split not in self._data.splits:
            raise InputError(f"{self._data.folder}: has no split named {split}; it has: {', '.join(self._data.splits)}")
        known = [*ARRAYS, *self._data.manifest.modalities]
        if unknown := [name for name in arrays if name not in known]:
            raise InputError(f"the shards have no array {unknown[0]}; they have {', '.join(known)}")
        task_data = TaskData(self._data, self._data.task(task), Training(min_proteins=min_proteins))
        labels = Labels(self._data, task_data.task, self._data.rows(split))
        has_label = task_data.known(labels)
        self.terms: list[str] = task_data.terms
        self._arrays = list(arrays)
        self._rows = labels.rows[has_label]
        self._labels = task_data.matrix(labels)[has_label]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: int) -> Example:
        """The first call reads the split into memory."""
        place = range(len(self))[place]
        return self._example(self._in_memory, place, place)

    def webdataset(self) -> Any:
        """The same examples as a WebDataset pipeline, which holds one shard at a time.

        Ranks and workers share them out.
        """
        import webdataset as wds

        shards = [{"places": places} for places in self._data.by_shard(self._rows)]
        pipeline = wds.compat.FluidWrapper(shards)
        return pipeline.compose(wds.split_by_node, wds.split_by_worker, self._read_shards)

    @cached_property
    def _in_memory(self) -> pa.Table:
        return self._data.proteins(self._rows, ["protein", "sequence", *self._arrays])

    def _read_shards(self, shards: Iterator[dict[str, np.ndarray]]) -> Iterator[Example]:
        for shard in shards:
            proteins = self._data.proteins(self._rows[shard["places"]])
            for row, place in enumerate(shard["places"].tolist()):
                example = self._example(proteins, row, place)
                yield {"__key__": example["protein"], **example}

    def _example(self, proteins: pa.Table, row: int, place: int) -> Example:
        example = {name: proteins[name][row].as_py() for name in ("protein", "sequence")}
        for name in self._arrays:
            values = proteins[name][row].values.to_numpy()
            example[name] = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        if "coords" in example:
            example["coords"] = example["coords"].reshape(-1, 3)
        return example | {"labels": self._labels[[place]].toarray()[0].astype(np.float32)}
