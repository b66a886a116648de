"""Ontologies in OBO format. Only the tags that propagation needs are read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from protfad_dist.bio import files
from protfad_dist.errors import InputError

_IDS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "term": pa.string(),
        "name": pa.string(),
        "namespace": pa.string(),
        "parents": _IDS,
        "alt_ids": _IDS,
        "replaced_by": _IDS,
        "obsolete": pa.bool_(),
    }
)
_TAGS = {"id", "name", "namespace", "is_a", "relationship", "alt_id", "replaced_by", "is_obsolete"}
_TAGS |= {"data-version", "default-namespace"}
Stanza = defaultdict[str, list[str]]


def read_obo(path: Path) -> pa.Table:
    """One row for each term. Parents are is_a and part_of links to terms of the file in the same namespace."""
    stanzas = _stanzas(path)
    _, _, header = next(stanzas)
    found: dict[str, Stanza] = {}
    for number, kind, tags in stanzas:
        if kind == "[Term]":
            if not tags["id"]:
                raise files.bad_line(path, number, "the term has no id")
            if (known := found.setdefault(_words(tags["id"])[0], tags)) is not tags:
                for tag, values in tags.items():  # the format lets one term be spread over several stanzas
                    known[tag] += values
    if not found:
        raise InputError(f"{path}: no [Term] stanza; expected an ontology in OBO format, such as go-basic.obo")
    spaces = {term: [*_words(tags["namespace"] or header["default-namespace"]), ""][0] for term, tags in found.items()}
    rows = []
    for term, tags in found.items():
        wholes = [link[8:] for link in tags["relationship"] if link.startswith("part_of ")]
        rows.append(
            {
                "term": term,
                "name": re.sub(r"\\(.)| !.*", r"\1", [*tags["name"], ""][0]),
                "namespace": spaces[term],
                "parents": [parent for parent in _words(tags["is_a"] + wholes) if spaces.get(parent) == spaces[term]],
                "alt_ids": _words(tags["alt_id"]),
                "replaced_by": _words(tags["replaced_by"]),
                "obsolete": _words(tags["is_obsolete"]) == ["true"],
            }
        )
    version = [*header["data-version"], ""][0]
    date = re.search(r"\d{4}-\d\d-\d\d", version)
    return pa.Table.from_pylist(rows, SCHEMA.with_metadata({"version": date[0] if date else version}))


def _words(values: list[str]) -> list[str]:
    """The first word of each value; comments and modifiers follow it."""
    words = [value.split(None, 1)[0] for value in values]
    return words if len(words) < 2 else list(dict.fromkeys(words))


def _stanzas(path: Path) -> Iterator[tuple[int, str, Stanza]]:
    start, kind = 1, "header"
    tags: Stanza = defaultdict(list)
    for number, line in files.lines(path):
        tag, _, value = line.strip().partition(":")
        if tag in _TAGS and value:
            tags[tag].append(value.strip())
        elif tag.startswith("["):
            yield start, kind, tags
            start, kind, tags = number, tag, defaultdict(list)
    yield start, kind, tags
