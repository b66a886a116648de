"""Ontologies in OBO format. Only the tags that the models need are read."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import list_column, positions
from protfad_dist.common.errors import InputError
from protfad_dist.common.threads import in_threads, parsing_threads
from protfad_dist.formats.text import files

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
        "synonyms": _IDS,
        "ec": _IDS,
    }
)
_OPENING = "["  # stands for the tag of a line that opens a stanza


def read_ontologies(paths: Sequence[Path]) -> pa.Table:
    """Several files as one table. An ontology may import others' terms, and a term is taken from its own file."""
    tables = [read_obo(path) for path in paths]
    if len(tables) == 1:
        return tables[0]
    native = []
    imported = []
    versions = {}
    for table in tables:
        prefixes = pc.utf8_upper(pc.list_element(pc.split_pattern(table["term"], ":"), 0))
        commonest = max(pc.value_counts(prefixes).to_pylist(), key=lambda found: found["counts"])["values"]
        versions[f"version {commonest}"] = table.schema.metadata[b"version"]
        native.append(table.filter(pc.equal(prefixes, commonest)))
        imported.append(table.filter(pc.not_equal(prefixes, commonest)))
    joined = pa.concat_tables([*native, *imported])
    first = positions(joined["term"], joined["term"])
    return joined.filter(first == np.arange(len(joined))).replace_schema_metadata(versions)


def read_obo(path: Path) -> pa.Table:
    """One row for each term. Parents are is_a and part_of links to terms of the file in the same namespace."""
    tags = _Tags(path)
    terms = tags.terms
    count = len(tags.terms)
    spaces = tags.first("namespace").fill_null(tags.header("default-namespace"))

    (children, above), (parts, wholes) = tags.of("is_a"), tags.of("relationship")
    children = np.append(children, parts)
    parents = pa.concat_arrays([above, wholes])
    places = positions(parents, terms)
    space = spaces.dictionary_encode().indices.to_numpy()
    kept = (places >= 0) & (space[places] == space[children])

    columns = {
        "term": terms,
        "name": tags.first("name").fill_null(""),
        "namespace": spaces,
        "parents": _lists(children[kept], parents.filter(kept), count),
        "alt_ids": _lists(*tags.of("alt_id"), count),
        "replaced_by": _lists(*tags.of("replaced_by"), count),
        "obsolete": pc.equal(tags.first("is_obsolete"), "true").fill_null(False),
        "synonyms": _lists(*tags.of("synonym"), count),
        "ec": _lists(*tags.of("xref"), count),
    }
    version = tags.header("data-version")
    date = re.search(r"\d{4}-\d\d-\d\d", version)
    return pa.table(columns).cast(SCHEMA.with_metadata({"version": date[0] if date else version}))


class _Tags:
    """The `tag: value` lines, each with its term. The format lets one term be spread over several stanzas."""

    def __init__(self, path: Path) -> None:
        self._blocks = list(in_threads(_lines, files.blocks(path, 1 << 20), parsing_threads()))
        self._starts, kinds = self._all(_OPENING)
        is_term = np.append(False, pc.equal(kinds, "[Term]"))  # the header is stanza 0
        if not is_term.any():
            raise InputError(f"{path}: no [Term] stanza; expected an ontology in OBO format, such as go-basic.obo")
        lines, ids = self._all("id")
        named, first = np.unique(self._stanza(lines), return_index=True)
        named, ids = named[is_term[named]], ids.take(first[is_term[named]]).dictionary_encode()
        self.terms = ids.dictionary
        self._rows = np.full(len(is_term), -1)
        self._rows[named] = ids.indices
        if len(nameless := np.flatnonzero(is_term & (self._rows < 0))):
            raise files.bad_line(path, self._starts[nameless[0] - 1], "the term has no id")

    def of(self, tag: str) -> tuple[np.ndarray, pa.Array]:
        """Rows of `terms`, and values."""
        lines, values = self._all(tag)
        rows = self._rows[self._stanza(lines)]
        return (rows, values) if (rows >= 0).all() else (rows[rows >= 0], values.filter(rows >= 0))

    def first(self, tag: str) -> pa.Array:
        """For each term; null if it has none."""
        rows, values = self.of(tag)
        return values.take(pc.index_in(np.arange(len(self.terms)), pa.array(rows)))

    def header(self, tag: str) -> str:
        lines, values = self._all(tag)
        return str(values[0]) if len(lines) and lines[0] < self._starts[0] else ""

    def _all(self, tag: str) -> tuple[np.ndarray, pa.Array]:
        parts = [(np.zeros(0, int), pa.array([], pa.string())), *(block[tag] for block in self._blocks)]
        return np.concatenate([lines for lines, _ in parts]), pa.concat_arrays([values for _, values in parts])

    def _stanza(self, lines: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._starts, lines)


def _lines(block: files.Block) -> dict[str, tuple[np.ndarray, pa.Array]]:
    """For each tag that is read, the numbers of its lines and what is kept of their values."""
    text = pa.array([block.data.decode(errors="replace")])
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    numbers = np.flatnonzero(pc.match_substring_regex(lines, rf"^(\[|({'|'.join(_TAGS)}):.)"))
    parts = pc.split_pattern(lines.take(numbers), ":", max_splits=1)
    tags = positions(parts.values.take(parts.offsets[:-1]), list(_TAGS))
    last, numbers = parts.offsets[1:].to_numpy() - 1, numbers + block.line
    found = {_OPENING: (numbers[tags < 0], parts.values.take(last[tags < 0]))}
    for code, (tag, (start, cut)) in enumerate(_TAGS.items()):
        tagged_lines = numbers[tags == code]
        values = pc.ascii_ltrim_whitespace(parts.values.take(last[tags == code]))
        if start:
            wanted = np.asarray(pc.starts_with(values, start))
            tagged_lines = tagged_lines[wanted]
            values = pc.utf8_slice_codeunits(values.filter(wanted), len(start))
        found[tag] = tagged_lines, cut(values)
    return found


def _word(values: pa.Array) -> pa.Array:
    """The first of each value; comments and modifiers follow it."""
    return pc.list_element(pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(values), max_splits=1), 0)


def _text(values: pa.Array) -> pa.Array:
    """Without escapes and comments."""
    return pc.replace_substring_regex(values, r"\\(.)| !.*", r"\1")


def _quoted(values: pa.Array) -> pa.Array:
    """The text in quotes that opens each value."""
    return pc.replace_substring_regex(values, r'^"((?:[^"\\]|\\.)*)".*', r"\1")


# How a value must start to be wanted, and what is kept of the rest.
_TAGS: dict[str, tuple[str, Callable[[pa.Array], pa.Array]]] = {
    **dict.fromkeys(["id", "namespace", "default-namespace", "is_a", "alt_id", "replaced_by"], ("", _word)),
    "is_obsolete": ("", _word),
    "relationship": ("part_of ", _word),
    "xref": ("EC:", _word),
    "name": ("", _text),
    "data-version": ("", _text),
    "synonym": ("", _quoted),
}


def _lists(rows: np.ndarray, values: pa.Array, count: int) -> pa.Array:
    """Each row's distinct values, in their order."""
    first = np.sort(np.unique(rows * len(values) + positions(values, values), return_index=True)[1])
    order = first[np.argsort(rows[first], kind="stable")]
    return list_column(values.take(order), np.bincount(rows[order], minlength=count))
