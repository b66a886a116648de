"""A workbook's first sheet with content, as tab-separated lines."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import files
from protfad_dist.formats.text.rows import tab_line

MAX_WORKBOOK_BYTES = 2 << 30
MAX_CELLS = 1 << 27  # calamine holds the whole rectangle around a sheet's cells, at 32 bytes each


def is_workbook(path: Path) -> bool:
    return files.head(path, 8).startswith((files.ZIP, b"\xd0\xcf\x11\xe0"))


def blocks(path: Path, size: int) -> Iterator[files.Block]:
    rows = _sheet(path)
    line = 1
    while lines := [tab_line([_cell_text(cell) for cell in row]) for row in islice(rows, size >> 10)]:
        yield files.Block(path, line, "".join(lines).encode())
        line += len(lines)


def _cell_text(cell: object) -> str:
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).replace("\r", " ")
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _sheet(path: Path) -> Iterator[list]:
    from python_calamine import CalamineError, CalamineWorkbook

    with files.open_bytes(path) as stream:
        content = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES))
    try:
        if zipfile.is_zipfile(content):
            archive = zipfile.ZipFile(content)
            _require_workbook(path, archive)
            _check_size(path, archive, len(content.getbuffer()))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        return next((sheet.iter_rows() for sheet in sheets if sheet.height), iter(()))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable workbook ({error})") from error


def _require_workbook(path: Path, archive: zipfile.ZipFile) -> None:
    """XLSX and ODS workbooks are zip files, and so are downloads such as those of NCBI Datasets."""
    members = [name for name in archive.namelist() if not name.endswith("/")]
    if not any(name.startswith("xl/") or name == "content.xml" for name in members):
        example = f", such as {files.quote(members[0])}" if members else ""
        raise InputError(f"{path}: is a zip archive; unpack it, and give the folder or a file from it{example}")


def _check_size(path: Path, archive: zipfile.ZipFile, packed: int) -> None:
    size = sum(part.file_size for part in archive.infolist())
    if size > min(MAX_WORKBOOK_BYTES, files.EXPANSION_ALLOWANCE + 100 * packed):
        raise InputError(f"{path}: the workbook expands to {size >> 20} MB; save it as TSV")
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        with archive.open(name) as sheet:
            last = re.search(r'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', sheet.read(4096).decode(errors="replace"))
        if (
            last
            and reduce(lambda number, letter: 26 * number + ord(letter) - 64, last[1], 0) * int(last[2]) > MAX_CELLS
        ):
            raise InputError(
                f"{path}: a sheet reaches to cell {last[1]}{last[2]}; delete stray cells, or save it as TSV"
            )
