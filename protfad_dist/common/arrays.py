"""Small bridges between Arrow columns and NumPy."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray
Strings: TypeAlias = Column | Sequence[str] | np.ndarray

PART_CELLS = 1 << 22


def ragged(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A list column as its values, and the length of each row."""
    return pc.list_flatten(column).to_numpy(zero_copy_only=False), list_lengths(column)


def list_column(values: np.ndarray | pa.Array, lengths: np.ndarray) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets(lengths), values if isinstance(values, pa.Array) else pa.array(values))


def list_lengths(column: Column) -> np.ndarray:
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy(), np.int64)


def with_column(table: pa.Table, name: str, values: Column) -> pa.Table:
    """The table with other values in one of its columns."""
    return table.set_column(table.schema.get_field_index(name), name, values)


def offsets(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def owners(lengths: np.ndarray) -> np.ndarray:
    """The row of each value of a ragged array."""
    return np.repeat(np.arange(len(lengths)), lengths)


def ranks_within(lengths: np.ndarray) -> np.ndarray:
    """The place of each value of a ragged array in its row."""
    return np.arange(lengths.sum()) - np.repeat(offsets(lengths)[:-1], lengths)


def positions(wanted: Strings, among: Strings) -> np.ndarray:
    """Where each wanted string first stands in `among`; -1 if nowhere."""
    wanted, among = (x if isinstance(x, Column) else pa.array(x, pa.string()) for x in (wanted, among))
    found = pc.index_in(wanted, value_set=among, skip_nulls=True)
    return np.array(found.fill_null(-1), dtype=np.int64)


def sorted_distinct(*parts: np.ndarray) -> np.ndarray:
    """`np.unique` hashes since NumPy 2.3, which for millions of distinct integers is many times slower than a sort."""
    values = np.sort(np.concatenate(parts))
    return np.append(values[:1], values[1:][values[1:] != values[:-1]])


def sorted_positions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each wanted number stands in the sorted array `among`; -1 if nowhere."""
    if not len(among):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(among, wanted), len(among) - 1)
    return np.where(among[found] == wanted, found, -1)


def part_size(width: int) -> int:
    """The rows of a dense matrix to hold at once."""
    return max(1, PART_CELLS // max(1, width))


def row_parts(rows: int, width: int) -> list[slice]:
    return [slice(start, min(rows, start + part_size(width))) for start in range(0, rows, part_size(width))]


def bucket(size: int) -> int:
    """Round up to one of 8 sizes per doubling, so that a GPU sees few distinct shapes and at most 12% padding."""
    step = 1 << max(0, size.bit_length() - 4)
    return -(-size // step) * step


def padded(values: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    if size == len(values):
        return values
    return np.concatenate([values, np.full((size - len(values), *values.shape[1:]), fill, values.dtype)])
