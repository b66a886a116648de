"""Matches in tables: InterProScan TSV, protein2ipr, and tables with a column of InterPro entries."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.errors import InputError
from protfad_dist.formats import terms
from protfad_dist.formats.text import bytescan, files, id_columns
from protfad_dist.formats.text.rows import MISSING, Rows, ScannedRows
from protfad_dist.formats.text.tables import Table, open_table

_COLUMNS = {
    "protein": id_columns.PROTEIN_NAMES,
    "entry": (*terms.INTERPRO_NAMES, "interpro entry", "domain"),
    "start": ("start", "start location", "begin", "from"),
    "end": ("end", "stop", "end location", "stop location", "to"),
}
_HMMER = re.compile(rb"^#(?: target name +accession| Program: +hmm| pfam_scan| <seq id> <alignment)", re.MULTILINE)
_MD5 = re.compile(r"[0-9a-fA-F]{32}")
_VALUE = re.compile(r"(IPR)?\d+(\.0)?")
_ENTRY = re.compile(r"IPR\d{6}\b", re.IGNORECASE)


class Runs(NamedTuple):
    """Matches that point, by `run`, to a protein and md5 which they share."""

    protein: pa.Array
    md5: pa.Array
    run: np.ndarray
    entry: np.ndarray
    start: np.ndarray
    end: np.ndarray


def is_scan_row(cells: list[str]) -> bool:
    """Whether a row is from InterProScan's TSV, which has the sequence's md5 in its second column."""
    return len(cells) >= 8 and _MD5.fullmatch(cells[1]) is not None


def layout(path: Path) -> tuple[str, Table]:
    """The name of the format, and where its columns are."""
    if _HMMER.search(files.head(path)):
        raise InputError(
            f"{path}: is a table of HMMER, whose ids, such as Pfam's, are not InterPro entries. Run InterProScan on "
            f"the proteins, or get their matches with `protfad fetch --proteins FILE --matches`."
        )
    table = open_table(path, _COLUMNS)
    sample = replace(table, first_line=1).sample()[:40]
    # Titles and headers are passed over, but not a damaged row, which has a number somewhere.
    top = next((number for number, cells in sample if any(map(_VALUE.fullmatch, cells))), None)
    if any(is_scan_row(cells) for _, cells in sample):
        return "interproscan", table.positional(top, protein=0, md5=1, start=6, end=7, entry=11)
    if "entry" in table.columns:
        return "table", table.needing("protein", "entry")
    width = max((len(cells) for _, cells in sample if len(cells) > 1 and _ENTRY.match(cells[1])), default=0)
    if width >= 6:
        return "protein2ipr", table.positional(top, protein=0, entry=1, start=4, end=5)
    if width in (2, 4):
        return "table", table.needing(*list(_COLUMNS)[:width])
    raise InputError(
        f"{path}: no InterPro matches found; expected InterProScan output (TSV, JSON, XML or GFF3), protein2ipr, "
        "or a table with Entry and InterPro columns"
    )


def parse(name: str, table: Table, block: files.Block) -> Runs:
    rows = table.split(block, ScannedRows)
    return _listed(rows, table) if name == "table" else _matches(rows, table, name)


def _matches(rows: ScannedRows, table: Table, name: str) -> Runs:
    """One match in each row. Only the first of a protein's adjacent rows has its id and md5 made into strings."""
    columns = table.columns
    scan = name == "interproscan"
    if table.first_line > 1:  # files joined with `cat` repeat the header
        rows.keep(pc.invert(pc.match_substring(rows.column(columns["start"]), "start", ignore_case=True)))
    least = 11 if scan else 6
    rows.require(rows.widths >= least, None, f"a row of {name} has at least {least} columns; is the file cut short?")
    entry = _entries(rows, columns["entry"])
    if not scan:
        rows.require(entry > 0, None, "the row has no InterPro accession")
    start, end = _ranges(rows, table, entry > 0)
    heads = bytescan.run_starts(rows.data, *rows.span(0, 2 if scan else 1))
    rows.keep(heads)
    md5 = pa.nulls(len(rows), pa.string())
    if scan:
        md5 = pc.ascii_lower(rows.column(columns["md5"]))
        rows.require(pc.equal(pc.binary_length(md5), 32), md5, "is not an md5")
    return Runs(id_columns.words(rows, columns["protein"]), md5, np.cumsum(heads) - 1, entry, start, end)


def _entries(rows: ScannedRows, index: int) -> np.ndarray:
    begins, ends = rows.span(index)
    lengths = ends - begins
    raw = np.frombuffer(rows.data, np.uint8)
    first, second, third = (raw.take(begins + place, mode="clip") for place in range(3))
    whole = (lengths == 9) & (first == ord("I")) & (second == ord("P")) & (third == ord("R"))
    plain = whole | (lengths == 0) | ((lengths == 1) & (first == ord("-")))
    if plain.all() and (numbers := bytescan.decimals(rows.data, ends, whole * np.uint8(6))) is not None:
        return numbers
    cells = rows.column(index)
    return rows.parse(cells, lambda cell: 0 if cell in MISSING else terms.entry_number(cell), pa.int32()).to_numpy()


def _listed(rows: Rows, table: Table) -> Runs:
    """Any number of entries in each row."""
    cells = rows.column(table.columns["entry"])
    entries = rows.parse(cells, lambda cell: terms.entry_numbers(cell) or [0], pa.list_(pa.int32()))
    start = end = np.zeros(len(rows), np.int32)
    if {"start", "end"} <= set(table.columns):
        start, end = _ranges(rows, table, needed=np.zeros(len(rows), bool))
    run = pc.list_parent_indices(entries).to_numpy()
    proteins = id_columns.words(rows, table.columns["protein"])
    md5 = pa.nulls(len(rows), pa.string())
    return Runs(proteins, md5, run, entries.flatten().to_numpy(), start[run], end[run])


def _ranges(rows: Rows, table: Table, needed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    start, end = (rows.integers(table.columns[role], "a position") for role in ("start", "end"))
    good = ((start >= 1) & (start <= end)) | (~needed & ((start == 0) & (end == 0)))
    rows.require(good, None, "the match has no start, or starts after its end")
    return start, end
