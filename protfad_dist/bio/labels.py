"""Labels from protein-term tables, UniProt exports, flat files and GAF."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio import files, flatfile, ids, terms
from protfad_dist.bio.dates import parse_date
from protfad_dist.bio.rows import MISSING, Rows
from protfad_dist.bio.tables import Table, collect, open_table
from protfad_dist.errors import InputError

SCHEMA = pa.schema({"protein": pa.string(), "term": pa.string(), "kind": pa.string(), "date": pa.date32()})
_COLUMNS = {
    "protein": ids.PROTEIN_NAMES,
    "term": ("term", "terms", "term id", "label", "labels", "annotations", "function"),
    "ec": terms.EC_NAMES,
    **terms.GO_COLUMNS,
    "class": ("class", "classes", "category", "family", "fold", "reaction"),
    "date": ("date", "annotation date"),
    "evidence": ("go evidence code", "evidence code", "evidence"),
    "qualifier": ("qualifier", "relation"),
}
_LABELS = pa.list_(pa.struct({"term": pa.string(), "kind": pa.string()}))
_WHOLE_EC = re.compile(r"(?i)(?:EC[:= _]? ?\d|[1-7](?:\.(?:\d+|-)){2}\.(?:n?\d+|-)(?![\w.]))")
Parser = Callable[[str], list[tuple[str, str]]]


def read_labels(path: Path, evidence: Collection[str] | None = None) -> pa.Table:
    """Each (protein, term) pair once, with its earliest date.

    A protein that is left with no label has one row, with null term and kind. `evidence` keeps only the GO terms
    with these codes, in files that give codes.
    """
    codes = None if evidence is None else {code.upper() for code in evidence}
    parts = _from_flat_file(path, codes) if flatfile.is_flat_file(path) else _from_table(path, codes)
    table = collect(parts, SCHEMA)
    if not len(table):
        raise InputError(f"{path}: the file lists no proteins")
    table = table.group_by(["protein", "term", "kind"], use_threads=False).aggregate([("date", "min")])
    table = table.select(["protein", "term", "kind", "date_min"]).rename_columns(SCHEMA.names)
    labelled = table["term"].is_valid()
    unlabelled = pc.invert(pc.is_in(table["protein"], table["protein"].filter(labelled).unique()))
    return table.filter(pc.or_(labelled, unlabelled))


def _from_flat_file(path: Path, codes: set[str] | None) -> Iterator[pa.Table]:
    entries = flatfile.read_flat_file(path)
    while batch := list(islice(entries, 4096)):
        rows = []
        for entry in batch:
            go = [(term, "go") for term, code in entry.go if code != "ND" and (codes is None or code in codes)]
            labels = [(None, None), *go, *((number, "ec") for number in entry.ec)]
            rows += [{"protein": entry.accessions[0], "term": term, "kind": kind} for term, kind in labels]
        yield pa.Table.from_pylist(rows, SCHEMA)


def _from_table(path: Path, codes: set[str] | None) -> Iterator[pa.Table]:
    table = _layout(path)
    columns = table.columns
    first_cells = (cells[columns["term"] :][:1] for _, cells in table.sample()) if "term" in columns else ()
    short_ec = any(_WHOLE_EC.match(cell) for cells in first_cells for cell in cells)
    parsers: dict[str, Parser] = {
        "term": lambda cell: _any_labels(cell.replace("\t", " ") if table.delimiter == " " else cell, short_ec),
        "ec": _ec_labels,
        **dict.fromkeys(terms.GO_COLUMNS, _go_labels),
    }
    # Beside a column of terms, one named "class" or "family" is a remark.
    parsers = {role: parser for role, parser in parsers.items() if role in columns} or {"class": _class_labels}
    for rows in table.rows():
        if "qualifier" in columns and not table.header:
            rows.require(rows.widths >= 15, None, "a row of GAF has at least 15 columns; is the file cut short?")
        proteins = ids.protein_ids(rows, columns["protein"])
        yield pa.Table.from_pylist([{"protein": protein} for protein in proteins.unique().to_pylist()], SCHEMA)
        rows.keep(_asserted(rows, table, codes))
        proteins = ids.protein_ids(rows, columns["protein"])
        dates = pa.nulls(len(rows), pa.date32())
        if "date" in columns:
            dates = rows.parse(rows.column(columns["date"]), parse_date, pa.date32())
        for role, parser in parsers.items():
            # With no header, further terms may follow in further columns.
            cells = rows.rest(columns[role]) if role == "term" and not table.header else rows.column(columns[role])
            labels = rows.parse(cells, parser, _LABELS)
            owners = pc.list_parent_indices(labels)
            yield pa.table([proteins.take(owners), *labels.flatten().flatten(), dates.take(owners)], schema=SCHEMA)


def _layout(path: Path) -> Table:
    table = open_table(path, _COLUMNS)
    sample = table.sample()
    for number, cells in sample[:40] if not table.header else ():
        if len(cells) >= 14 and re.fullmatch(r"(?i)GO:\d{7}", cells[4]) and cells[8].upper() in ("F", "P", "C"):
            start = next(line for line, row in sample if line == number or "GO:" in "".join(row))
            return table.positional(start, protein=1, qualifier=3, go=4, evidence=6, date=13)
    if files.head(path).startswith((b">", b"<", b"{", b"format-version", b"!gp")) or not sample:
        raise InputError(f"{path}: no labels found; expected a protein-term table, a UniProt export or GAF")
    if table.header:
        named = [role for role in ("term", "ec", *terms.GO_COLUMNS, "class") if role in table.columns]
        if not named and {"sequence", "entry name"} & {name.lower() for name in table.header}:
            raise InputError(f"{path}: the export has no Gene Ontology or EC number column")
        return table.needing("protein", *(named or ["term"]))
    if all(len(cells) < 2 for _, cells in sample):
        raise files.bad_line(path, sample[0][0], "one column only; expected a protein and its label in each row")
    with_terms = [bool(re.search(r"(?i)\bGO[:_]\d", " ".join(cells[1:]))) for _, cells in sample]
    with_terms = [
        go or any(map(_WHOLE_EC.match, cells[1:2])) for go, (_, cells) in zip(with_terms, sample, strict=True)
    ]
    if len(sample) > 1 and not with_terms[0] and all(with_terms[1:]) and "".join(sample[0][1][1:]) not in MISSING:
        table = replace(table, first_line=sample[1][0])  # a header in the user's own words
    return table.needing("protein", "term")


def _asserted(rows: Rows, table: Table, codes: set[str] | None) -> np.ndarray:
    """The rows that claim a function, with evidence that counts."""
    keep = np.ones(len(rows), bool)
    if "qualifier" in table.columns:
        negated = pc.match_substring_regex(rows.column(table.columns["qualifier"]), r"(?i)(^|\|)NOT(\b|_)")
        keep &= ~np.asarray(negated)
    if "evidence" in table.columns:
        found = pc.ascii_upper(rows.column(table.columns["evidence"]))
        keep &= np.asarray(pc.not_equal(found, "ND"))
        if codes is not None:
            keep &= np.asarray(pc.is_in(found, pa.array(codes, pa.string())))
    return keep


def _go_labels(cell: str) -> list[tuple[str, str]]:
    return [(term, "go") for term in terms.go_list(cell)]


def _ec_labels(cell: str) -> list[tuple[str, str]]:
    return [(number, "ec") for number in terms.ec_numbers(cell)]


def _class_labels(cell: str) -> list[tuple[str, str]]:
    return _go_labels(cell) if cell in MISSING or terms.go_terms(cell) else [(cell, "class")]


def _any_labels(text: str, short_ec: bool) -> list[tuple[str, str]]:
    """Labels told by their form. `3.2.2` is an EC number only among whole ones: alone it may be a class."""
    words = re.split(r"[;,|\s]+", text)
    first = text.partition("\t")[0].strip()
    if terms.go_terms(text):
        if "NOT" in words:
            return []
        return _go_labels(text) + _ec_labels(
            " ".join(word for word in words if word.count(".") == 3 and _WHOLE_EC.match(word))
        )
    if _WHOLE_EC.match(first) or (short_ec and re.match(r"[1-7]\.[\d-]", first)):
        return _ec_labels(" ".join([first, *filter(_WHOLE_EC.match, text.split("\t")[1:])]))
    return _class_labels(first)
