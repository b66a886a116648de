"""Vectors that were costly to make, by the md5 of what they embed. Deleting the cache loses only time."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from protfad_dist.arrays import list_column, offsets, positions, ragged
from protfad_dist.files import atomic, digest
from protfad_dist.shards.writer import parquet_bytes


class VectorCache:
    """A file holds hashes that start with the bits in its name, so any split into shards finds its vectors."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, hashes: Collection[str], bits: str = "") -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for file in sorted(self.folder.glob("b*.parquet")):
            own, _, expected = file.stem[1:].partition("-")
            if not (own.startswith(bits) or bits.startswith(own)) or digest(data := file.read_bytes()) != expected:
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
        with atomic(self.folder / f"b{bits}-{digest(data)}.parquet") as temporary:
            temporary.write_bytes(data)
