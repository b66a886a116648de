"""Vectors that were costly to make, by the md5 of what they embed. Deleting the cache loses only time."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from protfad_dist.common.arrays import list_column, offsets, positions, ragged
from protfad_dist.common.files import digest
from protfad_dist.common.storage import Store
from protfad_dist.shards.writer import parquet_bytes


class VectorCache:
    """A file holds hashes that start with the bits in its name, so any split into shards finds its vectors."""

    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.folder = f"cache/{name}"

    def get(self, hashes: Collection[str], bits: str = "") -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for file in self._files:
            file_bits, _, expected = file.removeprefix(f"{self.folder}/b").removesuffix(".parquet").partition("-")
            if not (file_bits.startswith(bits) or bits.startswith(file_bits)):
                continue
            if digest(data := self.store.read(file) or b"") != expected:
                continue
            table = pq.read_table(pa.BufferReader(data))
            table = table.filter(positions(table["md5"], list(hashes)) >= 0)
            values, sizes = ragged(table["values"])
            found |= dict(zip(table["md5"].to_pylist(), np.split(values, offsets(sizes)[1:]), strict=False))
        return found

    def put(self, vectors: Mapping[str, np.ndarray], bits: str = "") -> None:
        sizes = np.array([len(vector) for vector in vectors.values()])
        values = list_column(np.concatenate(list(vectors.values())), sizes)
        data = parquet_bytes(pa.table({"md5": list(vectors), "values": values}))
        self.store.write(f"{self.folder}/b{bits}-{digest(data)}.parquet", data)

    @cached_property
    def _files(self) -> list[str]:
        """Those of earlier runs: within one, no two shards share a sequence."""
        return self.store.list(self.folder)
