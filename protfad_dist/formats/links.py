"""Protein interactions from STRING."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import Column, positions
from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import id_columns
from protfad_dist.formats.text.rows import Rows
from protfad_dist.formats.text.tables import collect, open_table

_COLUMNS = {
    "a": ("protein1", "node1", "protein a", "a", "source"),
    "b": ("protein2", "node2", "protein b", "b", "target"),
    "score": ("combined score", "score", "weight"),
}
_ALIAS_COLUMNS = {"protein": ("string protein id", "protein id"), "alias": ("alias",)}
_ALIASES = pa.schema(dict.fromkeys(_ALIAS_COLUMNS, pa.string()))


class Links:
    """The links of a file that have a training protein at either end, read once. They have no direction.

    A protein goes by STRING's id, with or without the taxon, or by any name that the aliases file gives it.
    """

    def __init__(self, path: Path, aliases: Path | None, training: pa.ChunkedArray) -> None:
        known = pa.concat_arrays([*training.chunks, *_read_aliases(aliases, "alias", training)["protein"].chunks])
        words, self._ends, self._scores = _read_links(path, known)
        if not len(self._scores):
            example = f"; its ids look like {words[0]}" if len(words) else ""
            hint = "" if aliases else ". If STRING has other ids for them, add --set link_aliases=FILE"
            raise InputError(f"{path}: links no training protein, such as {training[0]}{example}{hint}")
        spellings = pa.concat_arrays([words, _without_taxon(words)])
        names = pa.table({"word": np.tile(np.arange(len(words), dtype=np.int32), 2), "protein": spellings})
        other = names.join(_read_aliases(aliases, "protein", spellings), "protein", join_type="inner")
        self._names = pa.concat_tables([names, other.select(["word", "alias"]).rename_columns(names.column_names)])
        self._words, self._training = len(words), self._named(training).rename_columns(["partner", "b"])

    def of(self, proteins: Column) -> pa.Table:
        """Each protein `a` with each of its training partners `b`, and their best `score`, from 0 to 1."""
        wanted = self._named(proteins).rename_columns(["word", "a"])
        parts = []
        asked = np.bincount(wanted["word"].to_numpy(), minlength=self._words) > 0
        for near, far in (self._ends, self._ends[::-1]):
            rows = np.flatnonzero(asked[near])
            parts.append(pa.table({"word": near[rows], "partner": far[rows], "score": self._scores[rows]}))
        links = pa.concat_tables(parts).join(wanted, "word", join_type="inner")
        links = links.join(self._training, "partner", join_type="inner").filter(pc.field("a") != pc.field("b"))
        best = links.group_by(["a", "b"]).aggregate([("score", "max")])
        return best.select(["a", "b", "score_max"]).rename_columns(["a", "b", "score"])

    def _named(self, proteins: Column) -> pa.Table:
        found = self._names.filter(positions(self._names["protein"], proteins) >= 0)
        return found.group_by(found.column_names).aggregate([])


def _read_links(path: Path, known: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Ids, [2, links] places among them, and scores. Only links with an end that is `known` are kept."""
    table = open_table(path, _COLUMNS).needing(*_COLUMNS)

    def parse(rows: Rows) -> tuple[pa.Array, np.ndarray, np.ndarray, float]:
        scores = rows.floats(table.columns["score"], "a score")
        rows.require((scores >= 0) & (scores <= 1000), scores, "is not a score from 0 to 1,000")
        coded = pa.concat_arrays(
            [id_columns.protein_ids(rows, table.columns[role]) for role in "ab"]
        ).dictionary_encode()
        words = coded.dictionary
        ends = coded.indices.to_numpy().reshape(2, -1)
        wanted = (positions(words, known) >= 0) | (positions(_without_taxon(words), known) >= 0)
        kept = wanted[ends[0]] | wanted[ends[1]]
        used = np.bincount(ends[:, kept].ravel(), minlength=len(words)) > 0
        used[:1] = True  # an example for messages
        places = (np.cumsum(used, dtype=np.int32) - 1)[ends[:, kept]]
        return words.filter(used), places, scores[kept].astype(np.float32), scores.max(initial=0)

    words, ends, scores, highest = zip(*table.map(parse), strict=True)
    coded = pa.chunked_array(words).dictionary_encode().combine_chunks()
    places = np.split(coded.indices.to_numpy(), np.cumsum(list(map(len, words))))
    joined = np.concatenate([place_of_word[local] for place_of_word, local in zip(places, ends, strict=False)], axis=1)
    return coded.dictionary, joined, np.concatenate(scores) / (1000 if max(highest) > 1 else 1)


def _without_taxon(words: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(words, r"^\d+\.", "", max_replacements=1)


def _read_aliases(path: Path | None, role: str, wanted: Column) -> pa.Table:
    """The rows that have one of `wanted` in this column."""
    if path is None:
        return _ALIASES.empty_table()
    table = open_table(path, _ALIAS_COLUMNS).needing(*_ALIAS_COLUMNS)

    def parse(rows: Rows) -> pa.Table:
        rows.keep(pc.is_in(rows.column(table.columns[role]), wanted))
        return pa.table([rows.column(table.columns[role]) for role in _ALIAS_COLUMNS], schema=_ALIASES)

    return collect(table.map(parse), _ALIASES)
