"""Ontologies in OBO format. Only the tags that the models need are read."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.arrays import list_column, positions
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
        "synonyms": _IDS,
        "ec": _IDS,
    }
)
_TAGS = {"id", "name", "namespace", "is_a", "relationship", "alt_id", "replaced_by", "is_obsolete"}
_TAGS |= {"synonym", "xref", "data-version", "default-namespace"}
Change = Callable[[pa.Array], pa.Array]


def read_obo(path: Path) -> pa.Table:
    """One row for each term. Parents are is_a and part_of links to terms of the file in the same namespace."""
    tags = _Tags(path)
    terms, count = tags.terms, len(tags.terms)
    spaces = tags.first("namespace", _word).fill_null(_word(tags.header("default-namespace"))[0].as_py())

    (children, above), (parts, links) = tags.of("is_a"), tags.of("relationship")
    whole = np.asarray(pc.starts_with(links, "part_of "))
    children = np.append(children, parts[whole])
    parents = _word(pa.concat_arrays([above, pc.utf8_slice_codeunits(links.filter(whole), len("part_of "))]))
    places, space = positions(parents, terms), spaces.dictionary_encode().indices.to_numpy()
    kept = (places >= 0) & (space[places] == space[children])

    referring, references = tags.of("xref", _word)
    is_ec = np.asarray(pc.starts_with(references, "EC:"))

    columns = {
        "term": terms,
        "name": pc.replace_substring_regex(tags.first("name").fill_null(""), r"\\(.)| !.*", r"\1"),
        "namespace": spaces,
        "parents": _lists(children[kept], parents.filter(kept), count),
        "alt_ids": _lists(*tags.of("alt_id", _word), count),
        "replaced_by": _lists(*tags.of("replaced_by", _word), count),
        "obsolete": pc.equal(tags.first("is_obsolete", _word), "true").fill_null(False),
        "synonyms": _lists(*tags.of("synonym", _quoted), count),
        "ec": _lists(referring[is_ec], pc.utf8_slice_codeunits(references.filter(is_ec), len("EC:")), count),
    }
    version = tags.header("data-version")[0].as_py()
    date = re.search(r"\d{4}-\d\d-\d\d", version)
    return pa.table(columns).cast(SCHEMA.with_metadata({"version": date[0] if date else version}))


class _Tags:
    """The `tag: value` lines, each with its term. The format lets one term be spread over several stanzas."""

    def __init__(self, path: Path) -> None:
        lines = pa.concat_tables([_lines(files.Block(path, 1, b"")), *map(_lines, files.blocks(path))]).combine_chunks()
        self._tags, self._values = lines["tag"].combine_chunks(), lines["value"].combine_chunks()
        opens = np.asarray(pc.starts_with(self._tags, "["))
        stanza, starts = np.cumsum(opens), np.flatnonzero(opens)  # the header is stanza 0
        is_term = np.append(False, pc.equal(self._tags.take(starts), "[Term]"))
        if not is_term.any():
            raise InputError(f"{path}: no [Term] stanza; expected an ontology in OBO format, such as go-basic.obo")
        id_lines = np.flatnonzero(np.asarray(pc.equal(self._tags, "id")) & is_term[stanza])
        named, first = np.unique(stanza[id_lines], return_index=True)
        if len(nameless := np.setdiff1d(np.flatnonzero(is_term), named)):
            raise files.bad_line(path, lines["line"][starts[nameless[0] - 1]].as_py(), "the term has no id")
        ids = _word(self._values.take(id_lines[first])).dictionary_encode()
        rows = np.full(len(is_term), -1)
        rows[named] = ids.indices
        self.terms, self._rows, self._in_header = ids.dictionary, rows[stanza], stanza == 0

    def of(self, tag: str, change: Change = lambda values: values) -> tuple[np.ndarray, pa.Array]:
        """Rows of `terms`, and values."""
        own = np.asarray(pc.equal(self._tags, tag)) & (self._rows >= 0)
        return self._rows[own], change(self._values.filter(own))

    def first(self, tag: str, change: Change = lambda values: values) -> pa.Array:
        """For each term; null if it has none."""
        rows, values = self.of(tag, change)
        return values.take(pc.index_in(np.arange(len(self.terms)), pa.array(rows)))

    def header(self, tag: str) -> pa.Array:
        own = self._values.filter(np.asarray(pc.equal(self._tags, tag)) & self._in_header)
        return own if len(own) else pa.array([""])


def _lines(block: files.Block) -> pa.Table:
    """Those that open a stanza, or have a tag that is read."""
    text = pa.array([block.data.decode(errors="replace")])
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    numbers = np.flatnonzero(pc.match_substring_regex(lines, rf"^(\[|({'|'.join(_TAGS)}):.)"))
    parts = pc.split_pattern(lines.take(numbers), ":", max_splits=1)
    tags, values = (parts.values.take(ends) for ends in (parts.offsets[:-1], parts.offsets[1:].to_numpy() - 1))
    return pa.table({"line": numbers + block.line, "tag": tags, "value": pc.ascii_trim_whitespace(values)})


def _word(values: pa.Array) -> pa.Array:
    """The first of each value; comments and modifiers follow it."""
    return pc.list_element(pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(values), max_splits=1), 0)


def _quoted(values: pa.Array) -> pa.Array:
    """The text in quotes that opens each value."""
    return pc.replace_substring_regex(values, r'^"((?:[^"\\]|\\.)*)".*', r"\1")


def _lists(rows: np.ndarray, values: pa.Array, count: int) -> pa.Array:
    """Each row's distinct values, in their order."""
    first = np.sort(np.unique(rows * len(values) + positions(values, values), return_index=True)[1])
    order = first[np.argsort(rows[first], kind="stable")]
    return list_column(values.take(order), np.bincount(rows[order], minlength=count))
