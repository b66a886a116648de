"""Files of a data folder are named by their content, so a new run never harms what the manifest points to."""

import hashlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from protfad_dist.files import atomic, checksum
from protfad_dist.shards.manifest import StoredFile


def store(folder: Path, stem: str, suffix: str, data: bytes, rows: int) -> StoredFile:
    sha256 = hashlib.sha256(data).hexdigest()
    file = StoredFile(path=f"{stem}-{sha256[:12]}{suffix}", sha256=sha256, bytes=len(data), rows=rows)
    if not is_intact(folder, file):
        with atomic(folder / file.path) as temporary:
            temporary.write_bytes(data)
    return file


def store_table(folder: Path, name: str, table: pa.Table) -> StoredFile:
    return store(folder, f"tables/{name}", ".parquet", parquet_bytes(table), len(table))


def parquet_bytes(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), stream, compression="zstd")
    return bytes(stream.getvalue())


def is_intact(folder: Path, file: StoredFile) -> bool:
    path = folder / file.path
    return path.is_file() and checksum(path) == file.sha256
