"""Matches in tables: InterProScan TSV, protein2ipr, and tables with a column of InterPro entries."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio import files, ids, terms
from protfad_dist.bio.rows import MISSING, Rows
from protfad_dist.bio.tables import Table, open_table
from protfad_dist.errors import InputError

_COLUMNS = {
    "protein": ids.PROTEIN_NAMES,
    "entry": (*terms.INTERPRO_NAMES, "interpro entry", "domain"),
    "start": ("start", "start location", "begin", "from"),
    "end": ("end", "stop", "end location", "stop location", "to"),
}
_MD5 = "^[0-9a-fA-F]{32}$"
_ENTRY = re.compile(r"IPR\d{6}\b", re.IGNORECASE)


def layout(path: Path) -> tuple[str, Table]:
    """The name of the format, and where its columns are."""
    table = open_table(path, _COLUMNS)
    sample = replace(table, first_line=1).sample()[:40]
    for number, cells in sample:
        if len(cells) >= 8 and re.match(_MD5, cells[1]) and cells[2].isdecimal():
            start = _first_data_line(sample, number, 2)
            return "interproscan", table.positional(start, protein=0, md5=1, start=6, end=7, entry=11)
    if "entry" in table.columns:
        return "table", table.needing("protein", "entry")
    for number, cells in sample:
        if len(cells) == 6 and _ENTRY.fullmatch(cells[1]) and cells[4].isdecimal():
            start = _first_data_line(sample, number, 4)
            return "protein2ipr", table.positional(start, protein=0, entry=1, start=4, end=5)
        if len(cells) in (2, 4) and _ENTRY.match(cells[1]):
            return "table", table.needing(*list(_COLUMNS)[: len(cells)])
    raise InputError(
        f"{path}: no InterPro matches found; expected InterProScan output (TSV, JSON, XML or GFF3), protein2ipr, "
        "or a table with Entry and InterPro columns"
    )


def _first_data_line(sample: list[tuple[int, list[str]]], good: int, numeric: int) -> int:
    """Titles and headers are passed over, but not a damaged row, which has a number where a header has a name."""
    return min([good, *(number for number, cells in sample if "".join(cells[numeric : numeric + 1]).isdecimal())])


def parse(name: str, table: Table, block: files.Block) -> list:
    """The columns protein, md5, entry, start and end."""
    rows, columns = table.split(block), table.columns
    if name == "table":
        return _listed(rows, table)
    least = 11 if name == "interproscan" else 6
    rows.keep(
        (rows.widths < least)
        | ~np.asarray(pc.utf8_is_alpha(pc.utf8_slice_codeunits(rows.column(columns["start"]), 0, 4)))
    )
    rows.require(rows.widths >= least, rows.widths, f"columns are too few for a row of {name}; is the file cut short?")
    md5 = pa.nulls(len(rows), pa.string())
    if "md5" in columns:
        md5 = pc.ascii_lower(rows.column(columns["md5"]))
        rows.require(pc.equal(pc.binary_length(md5), 32), md5, "is not an md5")
    cells = rows.column(columns["entry"])
    present = pc.and_(pc.starts_with(pc.ascii_upper(cells), "IPR"), pc.equal(pc.binary_length(cells), 9))
    cause = "an InterPro accession such as IPR000123"
    rows.require(pc.or_(present, pc.is_in(cells, pa.array(MISSING))), cells, f"is not {cause}")
    entry = rows.integers(pc.if_else(present, pc.binary_replace_slice(cells, 0, 3, ""), "0"), f"the end of {cause}")
    start, end = (rows.integers(rows.column(columns[role]), "a position") for role in ("start", "end"))
    _check_ranges(rows, start, end, entry > 0)
    return [ids.words(rows, columns["protein"]), md5, entry, start, end]


def _listed(rows: Rows, table: Table) -> list:
    entries = rows.parse(
        rows.column(table.columns["entry"]), lambda cell: terms.entry_numbers(cell) or [0], pa.list_(pa.int32())
    )
    start = end = np.zeros(len(rows), np.int32)
    if {"start", "end"} <= set(table.columns):
        cells = (rows.column(table.columns[role]) for role in ("start", "end"))
        start, end = (rows.integers(pc.if_else(pc.is_in(c, pa.array(MISSING)), "0", c), "a position") for c in cells)
        _check_ranges(rows, start, end, (start != 0) | (end != 0))
    owners = pc.list_parent_indices(entries).to_numpy()
    proteins = ids.words(rows, table.columns["protein"]).take(owners)
    return [proteins, pa.nulls(len(owners), pa.string()), entries.flatten(), start[owners], end[owners]]


def _check_ranges(rows: Rows, start: np.ndarray, end: np.ndarray, used: np.ndarray) -> None:
    rows.require(~used | ((start >= 1) & (start <= end)), start, "cannot be the start: it is below 1 or after the end")
