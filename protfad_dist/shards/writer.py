"""Files of a data folder are named by their content, so a new run never harms what the manifest points to."""

import hashlib

import pyarrow as pa
import pyarrow.parquet as pq

from protfad_dist.common.storage import Store
from protfad_dist.shards.manifest import StoredFile


def put(store: Store, stem: str, suffix: str, data: bytes, rows: int) -> StoredFile:
    sha256 = hashlib.sha256(data).hexdigest()
    file = StoredFile(path=f"{stem}-{sha256[:12]}{suffix}", sha256=sha256, bytes=len(data), rows=rows)
    if not is_intact(store, file):
        store.write(file.path, data)
    return file


def put_table(store: Store, name: str, table: pa.Table) -> StoredFile:
    return put(store, f"tables/{name}", ".parquet", parquet_bytes(table), len(table))


def parquet_bytes(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), stream, compression="zstd")
    return bytes(stream.getvalue())


def is_intact(store: Store, file: StoredFile) -> bool:
    return hashlib.sha256(store.read(file.path) or b"").hexdigest() == file.sha256
