"""Cells of delimited text as Arrow columns.

Arrow's own CSV reader rejects ragged rows, which InterProScan and GAF writers produce, and copies every cell. Here
the separators are found once, and only the columns asked for are copied.
"""

import csv
import io
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio.files import MAX_RECORD_BYTES, Block, bad_line, quote

MISSING = ("", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NULL", "null")


def tab_line(cells: list[str]) -> str:
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells) + "\n"


def _unquote(block: Block, delimiter: str) -> bytes:
    csv.field_size_limit(MAX_RECORD_BYTES)
    text = io.StringIO(block.data.decode(errors="surrogateescape"))
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    out, done = [], 0
    try:
        for cells in reader:
            # Blank lines stand in for the breaks inside a cell, so that line numbers hold.
            out.append(tab_line(cells) + "\n" * (reader.line_num - done - 1))
            done = reader.line_num
    except csv.Error as error:
        raise bad_line(block.path, block.line + done, f"badly quoted cell ({error})") from error
    return "".join(out).encode(errors="surrogateescape")


def _as_tabs(block: Block, delimiter: str, quoted: bool) -> bytes:
    data = block.data
    if delimiter == " ":
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").lstrip(b" ")
        block = Block(block.path, block.line, data)
    if quoted and b'"' in data:
        return _unquote(block, delimiter)
    return data if delimiter == "\t" else data.replace(b"\t", b" ").replace(delimiter.encode(), b"\t")


class Rows:
    """The rows of a block, without blank rows and those that start with `#` or `!`."""

    def __init__(self, block: Block, delimiter: str = "\t", quoted: bool = False) -> None:
        self.path = block.path
        self._data = _as_tabs(block, delimiter, quoted)
        raw = np.frombuffer(self._data, np.uint8)
        # Cell k lies between the bytes _edges[k] and _edges[k + 1].
        marks = np.flatnonzero(raw - np.uint8(9) < 2)
        self._edges = np.concatenate([[-1], marks], dtype=np.int32, casting="same_kind")
        self._stop = np.flatnonzero(raw[marks] == 10) + 1
        self._first = np.concatenate([[0], self._stop])[:-1]
        self.lines = block.line + np.arange(len(self._first))
        self._columns: dict[int, pa.Array] = {}
        begins, ends = self._edges[self._first] + 1, self._edges[self._stop]
        keep = ~np.isin(raw[begins], list(b"#!\n"))
        for row in np.flatnonzero(np.isin(raw[begins], list(b" \t"))):
            keep[row] = bool(self._data[begins[row] : ends[row]].strip())
        self.keep(keep)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def widths(self) -> np.ndarray:
        return self._stop - self._first

    def keep(self, mask: Any) -> None:
        """Drop the rows where `mask` is false."""
        mask = np.asarray(mask)
        if not mask.all():
            self._first, self._stop, self.lines = self._first[mask], self._stop[mask], self.lines[mask]
            self._columns.clear()

    def _text(self, first: np.ndarray, stop: np.ndarray) -> pa.Array:
        offsets = np.zeros(2 * len(self) + 1, np.int32)
        offsets[2::2] = self._edges[stop]
        offsets[1::2] = np.minimum(self._edges[first] + 1, offsets[2::2])
        spans = pa.Array.from_buffers(pa.binary(), 2 * len(self), [None, *map(pa.py_buffer, (offsets, self._data))])
        cells = spans.take(np.arange(1, len(spans), 2))
        text = self._cast(cells, pa.string(), "is not UTF-8 text; save the file as UTF-8")
        return (
            pc.ascii_trim(text, ' \t"') if pc.all(pc.string_is_ascii(text)).as_py() else pc.utf8_trim(text, ' \t"\xa0')
        )

    def column(self, index: int) -> pa.Array:
        """One cell of each row, trimmed; "" where the row is too short."""
        if index not in self._columns:
            first = np.minimum(self._first + index, self._stop)
            self._columns[index] = self._text(first, np.minimum(first + 1, self._stop))
        return self._columns[index]

    def rest(self, index: int) -> pa.Array:
        """The cells from `index` on, joined by tabs."""
        return self._text(np.minimum(self._first + index, self._stop), self._stop)

    def require(self, good: Any, cells: Any, cause: str) -> None:
        """Stop at the first row that is not `good`, showing its cell."""
        good = np.asarray(good)
        if not good.all():
            row = int(good.argmin())
            raise bad_line(self.path, self.lines[row], f"{quote(cells[row])} {cause}")

    def _cast(self, cells: pa.Array, kind: pa.DataType, cause: str) -> pa.Array:
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:
            low, high = 0, len(cells)
            while high - low > 1:  # Arrow does not say which cell failed
                middle = (low + high) // 2
                try:
                    cells[low:middle].cast(kind)
                    low = middle
                except pa.ArrowInvalid:
                    high = middle
            value = cells[low].cast(pa.binary()).as_py().decode(errors="replace")
            raise bad_line(self.path, self.lines[low], f"{quote(value)} {cause}") from None

    def integers(self, cells: pa.Array, what: str) -> np.ndarray:
        """Cells as int32. A data frame with gaps writes 12 as 12.0."""
        try:
            return cells.cast(pa.int32()).to_numpy()
        except pa.ArrowInvalid:
            whole = pc.replace_substring_regex(cells, r"\.0$", "")
            return self._cast(whole, pa.int32(), f"is not {what}").to_numpy()

    def floats(self, index: int, what: str) -> np.ndarray:
        """A column of finite numbers, with decimal points or commas."""
        cells = self.column(index)
        dotted = pc.replace_substring(cells, ",", ".") if b"," in self._data else cells
        values = self._cast(dotted, pa.float64(), f"is not {what}").to_numpy()
        self.require(np.isfinite(values), cells, f"is not {what}")
        return values

    def parse(self, cells: pa.Array, parser: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
        """Apply `parser` once to each distinct cell. Its ValueError says what is wrong with the cell."""
        coded = cells.dictionary_encode()
        values = []
        for cell in coded.dictionary.to_pylist():
            try:
                values.append(parser(cell))
            except ValueError as error:
                self.require(pc.not_equal(cells, cell), cells, str(error))
        return pa.array(values, kind).take(coded.indices)
