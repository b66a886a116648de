"""A stored folder of a JSON record, Parquet tables and safetensors weights. Nothing in it is a pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load, save
from torch import Tensor

from protfad_dist.files import atomic, checksum, read_record, read_verified, write_json
from protfad_dist.shards.writer import parquet_bytes

WEIGHTS = "weights.safetensors"


def write_bundle(
    record_path: Path, record: Mapping[str, Any], tables: Mapping[str, pa.Table], tensors: Mapping[str, Tensor]
) -> None:
    """The record comes last and holds the checksums, so a folder that has one is whole."""
    contents = {f"{name}.parquet": parquet_bytes(table) for name, table in tables.items()}
    contents[WEIGHTS] = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    for name, data in contents.items():
        with atomic(record_path.parent / name) as temporary:
            temporary.write_bytes(data)
    write_json(record_path, {**record, "files": {name: checksum(record_path.parent / name) for name in contents}})


def read_bundle(
    record_path: Path, supported: int, what: str
) -> tuple[dict[str, Any], dict[str, pa.Table], dict[str, Tensor]]:
    record = read_record(record_path, supported, what)
    contents = {
        name: read_verified(record_path.parent / name, sha256, "Copy the folder again, or train anew.")
        for name, sha256 in record.pop("files").items()
    }
    tensors = load(contents.pop(WEIGHTS))
    return record, {Path(name).stem: pq.read_table(pa.BufferReader(data)) for name, data in contents.items()}, tensors


def under(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def prefixed(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}
