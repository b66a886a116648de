"""The cells of tab-separated lines. Arrow's CSV reader takes regular lines, and any others are split here."""

from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from protfad_dist.formats.text import bytescan

MOST_REGULAR_COLUMNS = 8  # Arrow copies every cell, which costs time in wide tables, where few columns are read


class Cells(Protocol):
    @property
    def widths(self) -> np.ndarray:
        """The number of cells in each row."""

    def column(self, index: int) -> pa.Array:
        """One cell of each row, as bytes; empty where the row is too short."""

    def rest(self, index: int) -> pa.Array:
        """The cells from `index` on, joined by tabs."""

    def keep(self, mask: np.ndarray) -> None:
        """Drop the rows where `mask` is false."""


class RegularCells:
    def __init__(self, columns: list[pa.Array]) -> None:
        self._columns = columns

    @classmethod
    def read(cls, lines: bytes) -> "RegularCells | None":
        """None unless all lines have the same few cells."""
        names = [str(index) for index in range(lines.count(b"\t", 0, lines.find(b"\n")) + 1)]
        if len(names) > MOST_REGULAR_COLUMNS or b"\r" in lines:  # Arrow would end a line there
            return None
        try:
            table = csv.read_csv(
                pa.py_buffer(lines),
                csv.ReadOptions(use_threads=False, block_size=len(lines) + 1, column_names=names),
                csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
            )
        except pa.ArrowInvalid:
            return None
        return cls([column.combine_chunks() for column in table.columns])

    @property
    def widths(self) -> np.ndarray:
        return np.full(len(self._columns[0]), len(self._columns))

    def column(self, index: int) -> pa.Array:
        return self._columns[index] if index < len(self._columns) else pa.repeat(b"", len(self._columns[0]))

    def rest(self, index: int) -> pa.Array:
        return pc.binary_join_element_wise(self.column(index), *self._columns[index + 1 :], b"\t")

    def keep(self, mask: np.ndarray) -> None:
        self._columns = [column.filter(mask) for column in self._columns]


class RaggedCells:
    """InterProScan and GAF writers leave out a row's last cells, which Arrow rejects.

    Only columns in use are copied.
    """

    def __init__(self, lines: bytes) -> None:
        self._lines = lines
        # Cell k lies between the bytes _edges[k] and _edges[k + 1]; a row has the cells from _first to before _stop.
        self._edges, self._stop = bytescan.cell_edges(lines)
        self._first = np.concatenate([[0], self._stop])[:-1]

    @property
    def widths(self) -> np.ndarray:
        return self._stop - self._first

    def column(self, index: int) -> pa.Array:
        return self._between(*self.span(index))

    def rest(self, index: int) -> pa.Array:
        return self._between(*self.span(index, len(self._edges)))

    def keep(self, mask: np.ndarray) -> None:
        self._first, self._stop = self._first[mask], self._stop[mask]

    def span(self, index: int, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Where `count` cells of each row begin and end in the lines; an empty span where the row is too short."""
        ends = self._edges.take(np.minimum(self._first + (index + count), self._stop))
        return np.minimum(self._edges.take(self._first + index, mode="clip") + 1, ends), ends

    def _between(self, begins: np.ndarray, ends: np.ndarray) -> pa.Array:
        offsets = np.zeros(2 * len(begins) + 1, np.int32)
        offsets[1::2], offsets[2::2] = begins, ends
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._lines)]
        cells_and_gaps = pa.Array.from_buffers(pa.binary(), 2 * len(begins), buffers)
        return cells_and_gaps.take(np.arange(1, len(cells_and_gaps), 2))
