"""The rows of delimited text, with their columns as checked Arrow arrays. An error names its line."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.formats.text import bytescan
from protfad_dist.formats.text.cells import Cells, RaggedCells, RegularCells
from protfad_dist.formats.text.files import MAX_RECORD_BYTES, Block, bad_line, quote

PADDING = ' \t"\xa0\ufeff'
REMARKS = "#!`"  # how a comment starts, or the fence around a table that was pasted from Markdown
MISSING = ("", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NULL", "null")
_MARKED_ID = re.compile(rb"[#!`]\w\S*\t")
_GUARDED_FORMULA = r"""^'('*[-+=@"])"""  # as `write_tsv` and spreadsheets keep a cell from being run


def tab_line(cells: list[str]) -> str:
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells) + "\n"


def _unquote(block: Block, delimiter: str) -> bytes:
    csv.field_size_limit(MAX_RECORD_BYTES)
    text = io.StringIO(block.data.decode(errors="surrogateescape"))
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    out = []
    done = 0
    try:
        for cells in reader:
            if any("\n" in cell and "\t" in cell for cell in cells) and delimiter == "\t":
                return block.data  # two stray quotes, which would swallow the rows between them
            # Blank lines stand in for the breaks inside a cell, so that line numbers hold.
            out.append(tab_line(cells) + "\n" * (reader.line_num - done - 1))
            done = reader.line_num
    except csv.Error as error:
        if delimiter == "\t":  # UniProt and most tools write quotes as plain characters
            return block.data
        raise bad_line(block.path, block.line + done, f"badly quoted cell ({error})") from error
    return "".join(out).encode(errors="surrogateescape")


def _as_tabs(block: Block, delimiter: str, quoted: bool) -> bytes:
    data = block.data
    has_quotes = quoted and b'"' in block.data
    if delimiter == " ":
        data = bytescan.squeeze_tabs(data.replace(b" ", b"\t"))
        return _unquote(Block(block.path, block.line, data.replace(b"\t", b" ")), delimiter) if has_quotes else data
    if has_quotes:
        return _unquote(block, delimiter)
    return data if delimiter == "\t" else data.translate(bytes.maketrans(b"\t" + delimiter.encode(), b" \t"))


class Rows:
    """The rows of a block, without blank rows and remarks.

    An id can start as a remark does. So if the table's `width` is known, a line with that many cells and an id in the
    first is a row.
    """

    def __init__(self, block: Block, delimiter: str = "\t", quoted: bool = False, width: int = 0) -> None:
        self.path = block.path
        self.data = _as_tabs(block, delimiter, quoted)
        self._columns: dict[int, pa.Array] = {}
        self._cells, is_row = self._split(width)
        self.lines = block.line + np.arange(len(is_row))
        self.keep(is_row)

    def _split(self, width: int) -> tuple[Cells, np.ndarray]:
        """The cells of all lines, and which lines are rows."""
        regular = RegularCells.read(self.data)
        if regular and _start_plainly(regular.column(0)):
            return regular, np.ones(len(regular.widths), bool)
        return self._split_ragged(width)

    def _split_ragged(self, width: int) -> tuple[RaggedCells, np.ndarray]:
        cells = RaggedCells(self.data)
        begins, ends = cells.span(0, len(self.data))
        is_row = _is_plain_start(np.frombuffer(self.data, np.uint8)[begins])
        for row in np.flatnonzero(~is_row):
            line = self.data[begins[row] : ends[row]]
            has_shape_of_row = width > 1 and line.count(b"\t") + 1 == width and _MARKED_ID.match(line)
            is_row[row] = has_shape_of_row or line.strip()[:1] not in REMARKS.encode()
        return cells, is_row

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def widths(self) -> np.ndarray:
        return self._cells.widths

    def keep(self, mask: Any) -> None:
        """Drop the rows where `mask` is false."""
        mask = np.asarray(mask)
        if not mask.all():
            self._cells.keep(mask)
            self.lines = self.lines[mask]
            self._columns.clear()

    def _text(self, cells: pa.Array) -> pa.Array:
        text = self._cast(cells, pa.string(), "is not UTF-8 text; save the file as UTF-8")
        text = pc.utf8_trim(text, PADDING)
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, _GUARDED_FORMULA, r"\1")
        return text

    def column(self, index: int) -> pa.Array:
        """One cell of each row, trimmed; "" where the row is too short."""
        if index not in self._columns:
            self._columns[index] = self._text(self._cells.column(index))
        return self._columns[index]

    def rest(self, index: int) -> pa.Array:
        """The cells from `index` on, joined by tabs."""
        return self._text(self._cells.rest(index))

    def require(self, good: Any, cells: Any, cause: str) -> None:
        """Stop at the first row that is not `good`, showing its cell if `cells` are given."""
        good = np.asarray(good)
        if not good.all():
            row = int(good.argmin())
            raise bad_line(self.path, self.lines[row], cause if cells is None else f"{quote(cells[row])} {cause}")

    def _cast(self, cells: pa.Array, kind: pa.DataType, cause: str) -> pa.Array:
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:
            low = 0
            high = len(cells)
            while high - low > 1:  # Arrow does not say which cell failed
                middle = (low + high) // 2
                try:
                    cells[low:middle].cast(kind)
                    low = middle
                except pa.ArrowInvalid:
                    high = middle
            value = cells[low].cast(pa.binary()).as_py().decode(errors="replace")
            raise bad_line(self.path, self.lines[low], f"{quote(value)} {cause}") from None

    def integers(self, index: int, what: str) -> np.ndarray:
        """A column as int32, with 0 for an empty cell."""
        cells = self.column(index)
        if not pc.all(pc.ascii_is_decimal(cells)).as_py():
            cells = pc.replace_substring_regex(cells, r"[.,]0+$", "")  # a data frame with gaps writes 12.0
            cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), "0", cells)
        return self._cast(cells, pa.int32(), f"is not {what}").to_numpy()

    def floats(self, index: int, what: str) -> np.ndarray:
        """A column of finite numbers, with decimal points or commas."""
        cells = self.column(index)
        dotted = pc.replace_substring(cells, ",", ".") if b"," in self.data else cells
        values = self._cast(dotted, pa.float64(), f"is not {what}").to_numpy()
        self.require(np.isfinite(values), cells, f"is not {what}")
        return values

    def parse(self, cells: pa.Array, parser: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
        return self.coded(cells, parser, kind).dictionary_decode()

    def coded(self, cells: pa.Array, parser: Callable[[str], Any], kind: pa.DataType) -> pa.DictionaryArray:
        """Apply `parser` once to each distinct cell. Its ValueError says what is wrong with the cell."""
        coded = cells.dictionary_encode()
        values = []
        for cell in coded.dictionary.to_pylist():
            try:
                values.append(parser(cell))
            except ValueError as error:
                self.require(pc.not_equal(cells, cell), cells, str(error))
        return pa.DictionaryArray.from_arrays(coded.indices, pa.array(values, kind))


class ScannedRows(Rows):
    """For files of many gigabytes, whose readers work on the bytes of cells and make few of them into strings."""

    _cells: RaggedCells

    def _split(self, width: int) -> tuple[RaggedCells, np.ndarray]:
        return self._split_ragged(width)

    def span(self, index: int, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Where `count` cells of each row begin and end in `data`."""
        return self._cells.span(index, count)

    def integers(self, index: int, what: str) -> np.ndarray:
        begins, ends = self.span(index)
        values = bytescan.decimals(self.data, ends, ends - begins)
        return super().integers(index, what) if values is None else values


def _is_plain_start(first_bytes: np.ndarray) -> np.ndarray:
    """Whether a line that starts so is surely neither blank nor a remark."""
    return np.asarray((first_bytes > ord("#")) & (first_bytes != ord("`")))


def _start_plainly(first_cells: pa.Array) -> bool:
    _, offsets, content = first_cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(first_cells) + 1)
    return bool(np.diff(bounds).all() and _is_plain_start(np.frombuffer(content, np.uint8)[bounds[:-1]]).all())
