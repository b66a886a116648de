"""A stored folder of a JSON record, Parquet tables and safetensors weights. Nothing in it is a pickle."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load, save
from torch import Tensor

from protfad_dist.common.files import read_record, read_verified
from protfad_dist.common.swap import readable, swap_files
from protfad_dist.common.threads import in_threads, parsing_threads
from protfad_dist.shards.writer import parquet_bytes

WEIGHTS = "weights.safetensors"

Value = TypeVar("Value")


def write_bundle(
    record_path: Path,
    record: Mapping[str, Any],
    tables: Mapping[str, pa.Table],
    tensors: Mapping[str, Tensor],
    documents: Mapping[str, str] | None = None,
) -> list[str]:
    """Replace any earlier bundle whole, and give the names of the files. `documents` are texts that users may edit."""
    contents = {f"{name}.parquet": parquet_bytes(table) for name, table in tables.items()}
    contents[WEIGHTS] = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    contents |= {name: text.encode() for name, text in (documents or {}).items()}
    contents[record_path.name] = json.dumps({**record, "files": checksums}, indent=1).encode() + b"\n"
    earlier = json.loads(record_path.read_bytes()).get("files", {}) if record_path.exists() else {}
    swap_files(record_path.parent, contents, earlier)
    return list(contents)


def read_bundle(
    record_path: Path, supported: int, what: str
) -> tuple[dict[str, Any], dict[str, pa.Table], dict[str, Tensor]]:
    record_path = readable(record_path.parent) / record_path.name
    record = read_record(record_path, supported, what)
    checksums = record.pop("files")

    def read(name: str) -> Any:
        data = read_verified(record_path.parent / name, checksums[name], "Copy the folder again, or train anew.")
        return load(data) if name == WEIGHTS else pq.ParquetFile(pa.BufferReader(data)).read()

    names = [name for name in checksums if name != WEIGHTS]
    tensors, *tables = in_threads(read, [WEIGHTS, *names], parsing_threads(), ahead=len(names))
    return record, {Path(name).stem: table for name, table in zip(names, tables, strict=True)}, tensors


def under(named: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """What is named with this prefix, by the rest of its name."""
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}


def prefixed(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}
