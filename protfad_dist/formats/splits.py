"""Tables that assign proteins to splits, and plain lists of ids."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import files, id_columns
from protfad_dist.formats.text.tables import collect, distinct, open_table

SCHEMA = pa.schema({"protein": pa.string(), "split": pa.string()})
_COLUMNS = {"protein": id_columns.PROTEIN_NAMES, "split": ("split", "splits", "set", "subset", "partition", "dataset")}
_SPELLINGS = {"training": "train", "validation": "valid", "val": "valid", "dev": "valid", "testing": "test"}


def split_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", text.lower()).removesuffix("_set")
    name = _SPELLINGS.get(name, name)
    if name not in ("train", "valid") and not name.startswith("test"):
        raise ValueError("is not a split; use train, valid, or a name that starts with test")
    return name


def read_splits(path: Path) -> pa.Table:
    table = open_table(path, _COLUMNS).needing("protein", "split")
    parts, lines = [], []
    for rows in table.rows():
        names = rows.parse(rows.column(table.columns["split"]), split_name, pa.string())
        parts.append(pa.table([id_columns.protein_ids(rows, table.columns["protein"]), names], schema=SCHEMA))
        lines += rows.lines.tolist()
    listed = collect(parts, SCHEMA)
    if not len(listed):
        raise InputError(f"{path}: the file lists no proteins")
    first = listed["split"].take(pc.index_in(listed["protein"], listed["protein"].combine_chunks()))
    if (row := pc.index(pc.equal(first, listed["split"]), False).as_py()) >= 0:
        protein = files.quote(listed["protein"][row])
        raise files.bad_line(path, lines[row], f"{protein} is in two splits, {first[row]} and {listed['split'][row]}")
    return distinct(listed)


def read_ids(path: Path) -> list[str]:
    """The distinct ids of a list with one on each line, or of a table's protein column."""
    table = open_table(path, {"protein": id_columns.PROTEIN_NAMES}).needing("protein")
    found = (id_columns.protein_ids(rows, table.columns["protein"]).to_pylist() for rows in table.rows())
    return list(dict.fromkeys(protein for part in found for protein in part))
