"""Ready per-protein vectors: Parquet, HDF5 as UniProt ships it, and the files of fair-esm's `esm-extract`."""

import pickle
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.ids import protein_id
from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import files
from protfad_dist.formats.text.id_columns import PROTEIN_NAMES

BATCH_VECTORS = 4096
MAX_VALUES = 1 << 28  # of one protein; titin at 5,120 for each residue has two thirds of this
Batch = tuple[list[str], np.ndarray]


def read_embeddings(path: Path) -> Iterator[Batch]:
    """Ids with their float32 vectors, [n, width]. One vector for each residue is averaged."""
    width = None
    try:
        for names, vectors in _batches(path):
            width = width or vectors.shape[1]
            _check_widths(path, names, [vectors.shape[1]], width)
            if not (finite := np.isfinite(vectors).all(axis=1)).all():
                raise InputError(f"{path}: the vector of {files.quote(names[finite.argmin()])} has NaN or infinity")
            yield [protein_id([*name.split(), ""][0]) for name in names], vectors
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    if width is None:
        raise InputError(f"{path}: no vectors found")


def _batches(path: Path) -> Iterator[Batch]:
    if path.is_dir():
        return _stacked(path, map(_from_torch, sorted(path.rglob("[!.]*.pt"))))
    magic = files.head(path, 8)
    if magic.startswith(b"PAR1"):
        return _from_parquet(path)
    if magic.startswith(b"\x89HDF"):
        return _stacked(path, _from_hdf5(path))
    if magic.startswith((b"PK", b"\x80")):
        return _stacked(path, map(_from_torch, [path]))
    raise InputError(f"{path}: not embeddings; expected Parquet, HDF5, or a folder of fair-esm's .pt files")


def _check_widths(path: Path, names: list[str], widths: Any, width: int) -> None:
    if (wrong := (np.asarray(widths) != width) | (width == 0)).any():
        row = wrong.argmax()
        others = f", and others have {width}" if width else ""
        raise InputError(f"{path}: the vector of {files.quote(names[row])} has {widths[row]} values{others}")


def _stacked(path: Path, pairs: Iterator[tuple[str, np.ndarray]]) -> Iterator[Batch]:
    pooled = ((name, values.mean(axis=0, dtype=np.float32) if values.ndim == 2 else values) for name, values in pairs)
    while batch := list(islice(pooled, BATCH_VECTORS)):
        names, vectors = [name for name, _ in batch], [vector for _, vector in batch]
        _check_widths(path, names, [len(vector) for vector in vectors], len(vectors[0]))
        yield names, np.stack(vectors).astype(np.float32)


def _from_parquet(path: Path) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    with files.open_bytes(path) as stream:
        file = pq.ParquetFile(stream)
        kinds = {column.name: getattr(column.type, "value_type", column.type) for column in file.schema_arrow}
        texts = [name for name, kind in kinds.items() if kind in (pa.string(), pa.large_string(), pa.string_view())]
        floats = [name for name, kind in kinds.items() if pa.types.is_floating(kind)]
        lists = [name for name in floats if pa.types.is_nested(file.schema_arrow.field(name).type)]
        named = [name for known in PROTEIN_NAMES for name in texts if name.lower().replace("_", " ") == known]
        if not texts or (len(texts) > 1 and not named) or len(lists) > 1 or not floats:
            raise InputError(
                f"{path}: expected a protein column and one column of vectors, not {files.quote(', '.join(kinds))}"
            )
        key = (named or texts)[0]
        for batch in file.iter_batches(BATCH_VECTORS, columns=[key, *(lists or floats)]):
            names = batch[key].cast(pa.string()).fill_null("").to_pylist()
            if lists:
                widths = pc.list_value_length(batch[lists[0]]).fill_null(0).to_numpy()
                _check_widths(path, names, widths, widths[0])
                vectors = np.asarray(batch[lists[0]].flatten()).reshape(len(names), -1)
            else:
                vectors = np.column_stack([np.asarray(batch[name]) for name in floats])
            yield names, vectors.astype(np.float32)


def _from_hdf5(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    with files.open_bytes(path) as stream, h5py.File(stream) as file:
        for name in file:
            # Links and external storage would read other files of this machine.
            item = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
            plain = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
            if item is None or not (
                plain and item.dtype.kind == "f" and item.ndim in (1, 2) and item.size <= MAX_VALUES
            ):
                raise InputError(f"{path}: {files.quote(name)} is not a vector; expected one dataset for each protein")
            yield str(item.attrs.get("original_id", name)), item[()]


def _from_torch(path: Path) -> tuple[str, np.ndarray]:
    import torch

    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not a file of plain tensors; other objects are never loaded") from error
    name = path.stem
    if isinstance(saved, dict):
        name = str(saved.get("label", name))
        layers = saved.get("mean_representations", saved.get("representations"))
        saved = layers[max(layers)] if isinstance(layers, dict) and layers else None
    if not isinstance(saved, torch.Tensor) or saved.ndim not in (1, 2):
        raise InputError(f"{path}: no mean_representations; run esm-extract with --include mean")
    return name, saved.detach().float().numpy()
