"""Read-only access to a data folder. Every byte is checked against the manifest before it is used."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import positions
from protfad_dist.common.files import verified
from protfad_dist.common.storage import open_store
from protfad_dist.shards.manifest import Manifest, StoredFile
from protfad_dist.shards.samples import decode_shard, to_table
from protfad_dist.tasks import TASKS, Task, task_named


class Data:
    """A protein is addressed by its row in the index, which lists every input protein in input order."""

    def __init__(self, folder: Path | str) -> None:
        """`folder` may be a URI."""
        self.folder = folder
        self.store = open_store(folder)
        self.manifest = Manifest.read(self.store)
        self._tables: dict[str, pa.Table] = {}

    def table(self, name: str) -> pa.Table | None:
        if name not in self._tables and (file := self.manifest.tables.get(name)):
            self._tables[name] = pq.read_table(pa.BufferReader(self._read(file)))
        return self._tables.get(name)

    @property
    def index(self) -> pa.Table:
        return self.table("index")

    @cached_property
    def ontology(self) -> Ontology | None:
        table = self.table("ontology")
        return None if table is None else Ontology(table)

    @cached_property
    def splits(self) -> list[str]:
        return sorted(pc.unique(self.index["split"].drop_null()).to_pylist())

    def task(self, name: str) -> Task:
        """Without the plug-in that chose a task's labels, their hierarchy would be lost, so that is an error."""
        return TASKS.get(name) if name in self.manifest.plugin_tasks else task_named(name)

    def caveats(self, task: Task) -> list[str]:
        """What every figure of a task on this data must say."""
        return self.manifest.caveats + task.caveats(self.manifest.evidence_of(task.name))

    def rows(self, *splits: str) -> np.ndarray:
        """The usable proteins of these splits."""
        return np.flatnonzero((positions(self.index["split"], splits) >= 0) & (self.index["shard"].to_numpy() >= 0))

    def held_out(self) -> np.ndarray:
        return self.rows(*(split for split in self.splits if split != "train"))

    def ids(self, rows: np.ndarray) -> pa.ChunkedArray:
        return self.index["protein"].take(rows)

    def by_shard(self, rows: np.ndarray) -> list[np.ndarray]:
        """Places in `rows`, grouped by the shard that holds them."""
        shards = self.index["shard"].to_numpy()[rows]
        order = np.argsort(shards, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(shards[order])) + 1) if len(rows) else []

    def scan(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """One shard at a time: places in `rows`, and those proteins."""
        for places in self.by_shard(rows):
            ids = self.ids(rows[places])
            file = self.manifest.shards[self.index["shard"][int(rows[places[0]])].as_py()]
            proteins = to_table(decode_shard(self._read(file), set(ids.to_pylist())), self.manifest.modalities)
            yield places, proteins.take(positions(ids, proteins["protein"]))

    def sequences(self, rows: np.ndarray) -> pa.Table:
        return self.proteins(rows, ["protein", "sequence"])

    def proteins(self, rows: np.ndarray, columns: list[str] | None = None) -> pa.Table:
        """These proteins, in this order."""
        if not len(rows):
            empty = to_table([], self.manifest.modalities)
            return empty.select(columns or empty.column_names)
        parts = ((places, table.select(columns or table.column_names)) for places, table in self.scan(rows))
        places, tables = zip(*parts, strict=True)
        return pa.concat_tables(tables).take(np.argsort(np.concatenate(places))).combine_chunks()

    def verify(self) -> None:
        for file in self.manifest.files:
            self._read(file)

    def _read(self, file: StoredFile) -> bytes:
        remedy = "Run `protfad featurize` again to repair it."
        return verified(self.store.read(file.path), f"{self.store}/{file.path}", file.sha256, remedy)
