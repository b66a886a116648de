"""The tab-separated tables that we write."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.files import atomic

ROWS_PER_WRITE = 1 << 17


def write_tsv(stream: BinaryIO, table: pa.Table, header: bool = True) -> None:
    """Text stays in its cell, and stays text: a spreadsheet would run a cell that starts like a formula."""
    if header:
        stream.write(("\t".join(table.column_names) + "\n").encode())
    for batch in table.to_batches(ROWS_PER_WRITE):
        cells = [_cells(column).fill_null("") for column in batch.columns]
        lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, "\t"), "\n", "")
        stream.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer())


def save_tsv(path: Path, parts: Iterable[pa.Table]) -> None:
    with atomic(path) as temporary, temporary.open("wb") as stream:
        for number, table in enumerate(parts):
            write_tsv(stream, table, header=number == 0)


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary).take(column.indices)
    text = column.cast(pa.string())
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return text
    return pc.replace_substring_regex(pc.replace_substring_regex(text, r"[\t\r\n]", " "), r"""^('*[-+=@"])""", r"'\1")
