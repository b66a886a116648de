"""The one table reader: finds the separator and the header of a text file or a workbook, and streams its rows."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.errors import InputError
from protfad_dist.common.threads import in_threads, parsing_threads
from protfad_dist.formats.text import files, workbook
from protfad_dist.formats.text.files import Block
from protfad_dist.formats.text.rows import PADDING, REMARKS, Rows

Names = Mapping[str, Sequence[str]]  # role -> header spellings, best first; the first role is the row's key
Parsed = TypeVar("Parsed")
AnyRows = TypeVar("AnyRows", bound=Rows)
SAMPLE_ROWS = 200
_NUMBER = re.compile(r"\d+(\.\d+)?")
_ACCESSION = re.compile(r"GO:\d{7}|IPR\d{6}")
_FIRST_SEPARATOR = re.compile(r'(?:"[^"]*"|[^\s,;]*)(?: *([,;])| +\S)')


@dataclass(frozen=True)
class Table:
    """Where the rows of a table are, and what its columns hold."""

    path: Path
    delimiter: str = "\t"
    quoted: bool = True
    first_line: int = 1
    header: tuple[str, ...] = ()
    columns: Mapping[str, int] = field(default_factory=dict)

    def blocks(self, size: int | None = None) -> Iterator[Block]:
        for block in _blocks(self.path, size or files.BLOCK_BYTES):
            skip = max(self.first_line - block.line, 0)
            yield Block(block.path, block.line + skip, block.data.split(b"\n", skip)[-1]) if skip else block

    def split(self, block: Block, kind: type[AnyRows]) -> AnyRows:
        rows = kind(block, self.delimiter, self.quoted, len(self.header))
        if self.header:
            rows.keep(~self._repeats_header(rows))
            if (rows.widths > len(self.header)).any():
                extra = rows.rest(len(self.header))
                rows.require(pc.equal(extra, ""), extra, f"lies beyond the header's {len(self.header)} columns")
        return rows

    def _repeats_header(self, rows: Rows) -> np.ndarray:
        """Files joined with `cat` repeat the header. One cell cannot tell, since a protein may be named "protein"."""
        repeats = np.ones(len(rows), bool)
        for index in self.columns.values():
            if repeats.any():
                cells = pc.utf8_ltrim(rows.column(index), REMARKS)
                repeats &= np.asarray(pc.equal(cells, self.header[index].lstrip(REMARKS)))
        return repeats

    def rows(self) -> Iterator[Rows]:
        return (self.split(block, Rows) for block in self.blocks())

    def map(self, parse: Callable[[Rows], Parsed]) -> Iterator[Parsed]:
        """For a large table. The blocks are parsed in threads, and are smaller, since each thread holds one."""
        blocks = self.blocks(files.BLOCK_BYTES // 4)
        return in_threads(lambda block: parse(self.split(block, Rows)), blocks, parsing_threads())

    def sample(self) -> list[tuple[int, list[str]]]:
        """The first rows, with their line numbers."""
        return [
            (number, _cells(line, self.delimiter))
            for number, line in _first_lines(self.path)
            if number >= self.first_line and line[0] not in REMARKS
        ]

    def positional(self, first_line: int | None = None, **columns: int) -> "Table":
        """The same rows in a tool's fixed layout. Tools write tabs, and quotes as plain characters."""
        quoted = self.delimiter != "\t"
        return Table(self.path, self.delimiter, quoted, first_line or self.first_line, (), columns)

    def needing(self, *roles: str) -> "Table":
        """This table with a column for each role: the header's, or the first columns where there is no header."""
        if not self.header:
            return replace(self, columns={role: index for index, role in enumerate(roles)})
        absent = [role for role in roles if role not in self.columns]
        unnamed = [index for index, name in enumerate(self.header) if name and index not in self.columns.values()]
        if len(absent) == len(unnamed) == 1:
            return replace(self, columns={**self.columns, absent[0]: unnamed[0]})
        if absent:
            found = files.quote(", ".join(self.header))
            raise files.bad_line(self.path, self.first_line - 1, f"no column named {absent[0]} in the header {found}")
        return self


def open_table(path: Path, names: Names) -> Table:
    """Look at the top of a table. Its header is the row that names most roles; what is above that is a title."""
    top = _first_lines(path)
    if not top:
        raise InputError(f"{path}: the file is empty")
    content = [(number, line) for number, line in top if line[0] not in REMARKS] or top
    usual = _usual_delimiter([line for _, line in content])
    spellings = {role: [_plain(name) for name in options] for role, options in names.items()}
    key = next(iter(names))
    best = Table(path, usual, first_line=_below_title(content, usual))
    for delimiter in dict.fromkeys([usual, *"\t,;|"]):
        for number, line in top[:40]:
            cells = _cells(line[:20_000], delimiter)
            plain = [_plain(cell) for cell in cells]
            found = {role: [plain.index(name) for name in spellings[role] if name in plain] for role in names}
            columns = {role: places[0] for role, places in found.items() if places}
            # Values can be known words too: GAF has "protein" in every row.
            if any(map(_NUMBER.fullmatch, cells)) or (columns.get(key) != 0 and _ACCESSION.search(line)):
                continue
            at_top = number == content[0][0] and delimiter == usual and not re.search(r"\d", cells[0])
            if len(columns) > len(best.columns) and (at_top or (key in columns and len(columns) > 1)):
                best = Table(path, delimiter, True, number + 1, tuple(_cells(line, delimiter)), columns)
    return best


def _below_title(lines: list[tuple[int, str]], delimiter: str) -> int:
    """Where there is no header, a title is some lines of words in one cell, with a blank line under them."""
    for (number, line), (following, _) in pairwise(lines[:10]):
        if " " not in line or sum(map(bool, _cells(line, delimiter))) > 1:
            break
        if following > number + 1:
            return following
    return 1


def collect(parts: Iterator[pa.Table] | list[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *(part.cast(schema) for part in parts)])


def distinct(table: pa.Table) -> pa.Table:
    """Each row once, in the order of first appearance."""
    numbered = table.append_column("_row", pa.arange(0, len(table)))
    first = numbered.group_by(table.column_names, use_threads=False).aggregate([("_row", "min")])
    return first.sort_by("_row_min").select(table.column_names)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        cells = line.split()
    elif delimiter == "\t" or '"' not in line:
        cells = line.split(delimiter)
    else:
        cells = re.findall(f'(?:^|[{delimiter}])( *"(?:[^"]|"")*"|[^{delimiter}]*)', " " + line)
    return [cell.strip(PADDING) for cell in cells]


def _usual_delimiter(lines: list[str]) -> str:
    # Cells hold lists such as "GO:1; GO:2", so counting says little. A row's first cell is an id: see what ends it.
    if any("\t" in line.strip() for line in lines):
        return "\t"
    votes = Counter(found[1] or " " for line in lines if (found := _FIRST_SEPARATOR.match(line.strip())))
    return max("\t,; ", key=lambda delimiter: votes[delimiter])


def _first_lines(path: Path) -> list[tuple[int, str]]:
    with closing(_blocks(path, 1 << 18)) as blocks:
        numbered = (
            pair for block in blocks for pair in enumerate(block.data.decode(errors="replace").split("\n"), block.line)
        )
        return list(islice((pair for pair in numbered if pair[1].strip(' \t,;"')), SAMPLE_ROWS))


def _blocks(path: Path, size: int) -> Generator[Block, None, None]:
    yield from (workbook.blocks if workbook.is_workbook(path) else files.blocks)(path, size)
