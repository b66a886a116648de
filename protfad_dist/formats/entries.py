"""InterPro's release files: entries with their names, abstracts and parents, and InterPro2GO."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from protfad_dist.common.errors import InputError
from protfad_dist.formats import terms
from protfad_dist.formats.text import files
from protfad_dist.formats.text.markup import xml_records
from protfad_dist.formats.text.tables import distinct, open_table

SCHEMA = pa.schema(
    {"entry": pa.int32(), "type": pa.string(), "name": pa.string(), "abstract": pa.string(), "parent": pa.int32()}
)
GO_SCHEMA = pa.schema({"entry": pa.int32(), "term": pa.string()})
_COLUMNS = {
    "entry": ("entry ac", "entry", "accession", *terms.INTERPRO_NAMES, "id"),
    "type": ("entry type", "type"),
    "name": ("entry name", "name"),
    "abstract": ("abstract", "description"),
}
_TREE_LINE = re.compile(r"((?:--)*)IPR(\d{6})::(.*?)(?:::.*)?")
Entry = tuple[int, str, str, str, int]


def read_entries(path: Path) -> pa.Table:
    """Read entry.list, interpro.xml or ParentChildTreeFile.txt."""
    top = files.head(path)
    reader = _from_xml if top.startswith(b"<") else _from_tree if re.match(rb"IPR\d+::", top) else _from_list
    found = {row[0]: dict(zip(SCHEMA.names, row, strict=True)) for row in reader(path)}
    if not found:
        raise InputError(f"{path}: the file lists no InterPro entries")
    return pa.Table.from_pylist(list(found.values()), SCHEMA)


def read_interpro2go(path: Path) -> pa.Table:
    """The schema's `date` is the first in its comments, as YYYY-MM-DD; empty without one."""
    rows = []
    date = ""
    for number, line in files.lines(path):
        if line.startswith("!"):
            if not date and (day := re.search(r"\d{4}[/-]\d\d[/-]\d\d", line)):
                date = day[0].replace("/", "-")
        elif line.strip():
            if not (found := re.fullmatch(r"(?:InterPro:)?IPR(\d{6})\b.*(GO:\d{7})", line.strip())):
                cause = "is not an InterPro2GO row (InterPro:IPR000001 name > GO:name ; GO:0000001)"
                raise files.bad_line(path, number, f"{files.quote(line)} {cause}")
            rows.append({"entry": int(found[1]), "term": found[2]})
    if not rows:
        raise InputError(f"{path}: the file maps no InterPro entry to a GO term")
    return distinct(pa.Table.from_pylist(rows, GO_SCHEMA)).replace_schema_metadata({"date": date})


def _from_list(path: Path) -> Iterator[Entry]:
    table = open_table(path, _COLUMNS)
    table = table.needing("entry", "name") if table.header else table.needing("entry", "type", "name")
    for rows in table.rows():
        entries = rows.parse(rows.column(table.columns["entry"]), terms.entry_number, pa.int32()).to_pylist()
        texts = [
            rows.column(table.columns[role]).to_pylist() if role in table.columns else [""] * len(rows)
            for role in ("type", "name", "abstract")
        ]
        for entry, kind, name, abstract in zip(entries, *texts, strict=True):
            yield entry, kind, name, abstract, 0


def _from_tree(path: Path) -> Iterator[Entry]:
    ancestors = [0]
    for number, line in files.lines(path):
        if line.strip():
            found = _TREE_LINE.fullmatch(line.strip())
            if not found or (depth := len(found[1]) // 2) >= len(ancestors):
                raise files.bad_line(path, number, f"{files.quote(line)} is not a row of InterPro's parent-child tree")
            ancestors[depth + 1 :] = [int(found[2])]
            yield int(found[2]), "", found[3], "", ancestors[depth]


def _from_xml(path: Path) -> Iterator[Entry]:
    for element in xml_records(path, "interpro", ("interprodb",), "interpro.xml"):
        parent, abstract = element.find("parent_list/rel_ref"), element.find("abstract")
        try:
            entry = terms.entry_number(element.get("id", ""))
            above = 0 if parent is None else terms.entry_number(parent.get("ipr_ref", ""))
        except ValueError as error:
            raise files.bad_line(path, element.sourceline, f"the id of this entry or its parent {error}") from None
        text = "" if abstract is None else " ".join("".join(abstract.itertext()).split())
        # Citations and links are empty elements, which leave their brackets behind.
        text = re.sub(r" ?(\[[ ,]*\]|\([ ,]*\))", "", text)
        yield entry, element.get("type", ""), (element.findtext("name") or "").strip(), text, above
