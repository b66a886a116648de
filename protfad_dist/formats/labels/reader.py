"""Reading a file of labels into one table, whatever its format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.evidence_codes import NO_DATA, evidence_codes, normal_form
from protfad_dist.common.arrays import positions
from protfad_dist.common.errors import InputError
from protfad_dist.formats import flatfile, terms
from protfad_dist.formats.labels import cells
from protfad_dist.formats.labels.columns import NEGATION, TERM_LIST, TERM_ROLES, label_layout
from protfad_dist.formats.text import files, id_columns
from protfad_dist.formats.text.dates import date_if_clear, day_orders, parse_date
from protfad_dist.formats.text.rows import Rows
from protfad_dist.formats.text.tables import Table, collect

SCHEMA = pa.schema(
    {"protein": pa.string(), "term": pa.string(), "kind": pa.string(), "evidence": pa.string(), "date": pa.date32()}
)
_LABELS = pa.list_(pa.struct({"term": pa.string(), "kind": pa.string()}))


@dataclass(frozen=True)
class LabelFile:
    proteins: pa.Array  # every id in the file, with or without a label
    labels: pa.Table  # each label once for each evidence code, with its earliest date; `kind` is go, ec or class
    notes: list[str]  # on rows and cells that gave no label

    @property
    def has_codes(self) -> bool:
        """Whether the file gives GO's evidence codes."""
        return any(map(evidence_codes, pc.unique(self.labels["evidence"]).drop_null().to_pylist()))


def read_labels(path: Path, needs_dates: bool = False) -> LabelFile:
    """Negated annotations and those with the code ND are left out.

    An unclear date is an error only if dates are needed.
    """
    notes: list[str] = []
    table = _from_flat_file(path) if flatfile.is_flat_file(path) else _from_table(path, needs_dates, notes)
    if not len(table):
        raise InputError(f"{path}: the file lists no proteins")
    asserted = table.filter(pc.field("term").is_valid() & ~pc.field("evidence").isin([NO_DATA]))
    labels = asserted.group_by(["protein", "term", "kind", "evidence"], use_threads=False).aggregate([("date", "min")])
    labels = labels.rename_columns({"date_min": "date"}).select(SCHEMA.names)
    return LabelFile(pc.unique(table["protein"]), labels, [f"{path.name}: {note}" for note in notes])


def _from_flat_file(path: Path) -> pa.Table:
    entries = flatfile.read_flat_file(path)
    parts = []
    while batch := list(islice(entries, 4096)):
        rows: list[dict[str, str]] = []
        for entry in batch:
            protein = {"protein": entry.accessions[0]}
            rows.append(protein)
            rows += [protein | {"term": term, "kind": "go", "evidence": code} for term, code in entry.go]
            rows += [protein | {"term": number, "kind": "ec"} for number in entry.ec]
        parts.append(pa.Table.from_pylist(rows, SCHEMA))
    return collect(parts, SCHEMA)


def _from_table(path: Path, needs_dates: bool, notes: list[str]) -> pa.Table:
    """The cells are collected first, since what a cell means can depend on the rest of its column."""
    table, least_width = label_layout(path)
    # Beside a column of terms, one named "class" or "family" is a remark.
    roles = [role for role in (*TERM_ROLES, TERM_LIST) if role in table.columns] or ["class"]
    text = pa.concat_tables(_cells(table, roles, least_width))
    if nameless := len(text.filter(pc.field("protein") == "")):
        notes.append(f"{nameless:,} rows have no protein id, and are left out")
    text = text.filter(pc.field("protein") != "")
    parts = [pa.Table.from_pylist([{"protein": name} for name in pc.unique(text["protein"]).to_pylist()], SCHEMA)]

    text = text.filter(~pc.field("negated"))
    evidence = dates = pa.nulls(len(text))
    if "evidence" in table.columns:
        evidence = _parsed(path, text, "evidence", normal_form, pa.string())
    if "date" in table.columns:
        orders = day_orders(pc.unique(text["date"]).to_pylist())
        dates = _parsed(path, text, "date", partial(parse_date if needs_dates else date_if_clear, orders=orders), None)
    for role in roles:
        labels = _parsed(path, text, role, _parser(role, pc.unique(text[role]).to_pylist(), path, notes), _LABELS)
        _note_unread(text[role].filter(pc.equal(pc.list_value_length(labels), 0)), notes)
        rows = pc.list_parent_indices(labels)
        columns = [text["protein"].take(rows), *labels.flatten().flatten(), evidence.take(rows), dates.take(rows)]
        parts.append(pa.table(columns, SCHEMA.names))
    return collect(parts, SCHEMA)


def _cells(table: Table, label_roles: list[str], least_width: int) -> Iterator[pa.Table]:
    """The text of the columns that are read, with each row's line and whether it is negated."""
    for rows in table.rows():
        cause = f"a row of this format has at least {least_width} columns; is the file cut short?"
        rows.require(rows.widths >= least_width, None, cause)
        columns = {
            "line": rows.lines,
            "protein": id_columns.protein_ids(rows, table.columns["protein"], may_be_empty=True),
        }
        for role in (role for role in (*label_roles, "evidence", "date") if role in table.columns):
            read = rows.rest if role == TERM_LIST else rows.column
            columns[role] = read(table.columns[role])
        if TERM_LIST in columns and table.delimiter == " ":
            columns[TERM_LIST] = pc.replace_substring(columns[TERM_LIST], "\t", " ")
        yield pa.table(columns | {"negated": _negated(rows, table)})


def _negated(rows: Rows, table: Table) -> np.ndarray:
    """The rows that say what a protein does not do. NOT counts in any column after the first, named or not."""
    if "qualifier" in table.columns:
        negated = pc.match_substring_regex(rows.column(table.columns["qualifier"]), r"(?i)(^|\|)NOT(\b|_)")
    elif b"not" in rows.data.lower():
        negated = pc.match_substring_regex(rows.rest(1), rf"(^|\t){NEGATION}(\t|$)|(^|\t)NOT[ |]GO:")
    else:
        negated = np.zeros(len(rows), bool)
    if "negated" not in table.columns:
        return np.asarray(negated)
    flags = rows.parse(rows.column(table.columns["negated"]), _flag, pa.bool_())
    return np.asarray(negated) | np.asarray(flags)


def _flag(cell: str) -> bool:
    if cell.lower() in ("not", "yes", "y", "true", "t", "1", "1.0"):
        return True
    if cell.lower() in ("no", "n", "false", "f", "0", "0.0") or cells.is_placeholder(cell):
        return False
    raise ValueError("does not say whether the annotation is negated; write NOT, or leave the cell empty")


def _parser(role: str, distinct: list[str], path: Path, notes: list[str]) -> Callable[[str], list[cells.Label]]:
    """A column holds terms or classes, never both: among terms, another word is a remark or stands for none."""
    filled = [cell for cell in distinct if not cells.is_placeholder(cell)]
    if role == "ec":
        return cells.ec_labels
    if role in terms.GO_COLUMNS:
        if filled and not any(map(cells.has_terms, filled)):
            raise InputError(f"{path}: the GO column holds no id such as GO:0005829, but {files.quote(filled[0])}")
        return cells.go_labels
    if role == "class" and any(map(terms.go_terms, filled)):
        return cells.go_labels
    if role != "class" and any(map(cells.has_terms, filled)):
        return cells.term_labels
    separator = cells.list_separator(filled)
    if separator:
        notes.append(f"cells are read as lists of classes, parted by {separator!r}")
    elif lists := cells.look_like_lists(filled):
        example = files.quote(lists[0])
        notes.append(f"cells such as {example} look like lists, but each is one class; give a row for each class")
    return partial(cells.class_labels, separator=separator)


def _parsed(path: Path, text: pa.Table, role: str, parse: Callable[[str], Any], kind: pa.DataType | None) -> pa.Array:
    """Parse each distinct cell of a column once. A ValueError says what is wrong with the cell."""
    distinct = pc.unique(text[role])
    values = []
    for cell in distinct.to_pylist():
        try:
            values.append(parse(cell))
        except ValueError as error:
            line = text["line"][pc.index(text[role], cell).as_py()].as_py()
            raise files.bad_line(path, line, f"{files.quote(cell)} {error}") from None
    return pa.array(values, kind).take(positions(text[role], distinct))


def _note_unread(unread: pa.ChunkedArray, notes: list[str]) -> None:
    """Count the cells that have text and gave no label."""
    unread = unread.filter(positions(unread, ["", "-"]) < 0)
    if len(unread):
        examples = ", ".join(map(files.quote, pc.unique(unread)[:4].to_pylist()))
        notes.append(f"{len(unread):,} cells are read as no label: {examples}")
