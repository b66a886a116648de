"""Proteins in memory (an Arrow table) and in a WebDataset shard (one safetensors member each)."""

import io
from collections.abc import Collection, Iterable, Mapping
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from safetensors.numpy import load, save

from protfad_dist.common.arrays import list_column, with_column

BLOCK = 32  # residues in a block of ESM-2 sums

# A modality that a protein lacks is an empty array. In memory every array is flat.
ARRAYS = {
    "embedding": np.float16,  # [width]
    "blocks": np.float16,  # [ceil(length / BLOCK), width]
    "coords": np.float32,  # [resolved residues, 3], C-alpha, Å
    "residues": np.int32,  # [resolved residues], 0-based places in the sequence
    "entries": np.int32,  # [domains], InterPro accession numbers, in order of position
    "starts": np.int32,  # [domains], 1-based; 0 if unknown
    "ends": np.int32,
    "taxon": np.int32,  # [1], an NCBI id
}
PLUG_IN_TYPE = np.float32  # of the array that a plug-in modality stores under its own name

Sample = tuple[str, str, Mapping[str, np.ndarray]]  # protein, sequence, arrays


def to_table(samples: Iterable[Sample], plug_ins: Iterable[str] = ()) -> pa.Table:
    """A row for each protein, and a list column for each array, those of the named plug-in modalities included."""
    samples = list(samples)
    columns = {
        "protein": pa.array([sample[0] for sample in samples], pa.string()),
        "sequence": pa.array([sample[1] for sample in samples], pa.large_string()),
    }
    for name, dtype in (ARRAYS | dict.fromkeys(plug_ins, PLUG_IN_TYPE)).items():
        empty = np.empty(0, dtype)
        rows = [arrays.get(name, empty).ravel() for _, _, arrays in samples]
        columns[name] = list_column(np.concatenate([empty, *rows], dtype=dtype), np.array([len(r) for r in rows]))
    return pa.table(columns)


def encode_shard(samples: Iterable[Sample]) -> bytes:
    """Equal samples give equal bytes."""
    from webdataset import TarWriter

    stream = io.BytesIO()
    with TarWriter(stream, mtime=0, encoder=False) as writer:
        for protein, sequence, arrays in samples:
            tensors = {
                name: np.ascontiguousarray(array, ARRAYS.get(name, PLUG_IN_TYPE))
                for name, array in arrays.items()
                if array.size
            }
            tensors["sequence"] = np.frombuffer(sequence.encode(), np.uint8)
            # WebDataset ends a key at its first dot, and skips keys that start with two underscores.
            key = quote(protein, safe="").replace(".", "%2E").replace("__", "%5F_")
            writer.write({"__key__": key, "safetensors": save(tensors)})
    return stream.getvalue()


def decode_shard(data: bytes, wanted: Collection[str] | None = None) -> Iterable[Sample]:
    from webdataset.tariterators import tar_file_iterator

    def protein(member: str) -> str:
        return unquote(member.removesuffix(".safetensors"))

    select = None if wanted is None else lambda member: protein(member) in wanted
    for member in tar_file_iterator(io.BytesIO(data), select_files=select):
        arrays = load(member["data"])
        yield protein(member["fname"]), arrays.pop("sequence").tobytes().decode(), arrays


def emptied(proteins: pa.Table, arrays: Iterable[str]) -> pa.Table:
    """The same proteins, as if they lacked these arrays."""
    for name in arrays:
        nothing = list_column(np.empty(0, ARRAYS.get(name, PLUG_IN_TYPE)), np.zeros(len(proteins), np.int64))
        proteins = with_column(proteins, name, nothing)
    return proteins
