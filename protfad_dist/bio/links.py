"""Protein interactions from STRING."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio import ids
from protfad_dist.bio.tables import collect, open_table
from protfad_dist.errors import InputError

SCHEMA = pa.schema({"a": pa.string(), "b": pa.string(), "score": pa.float64()})
_COLUMNS = {
    "a": ("protein1", "node1", "protein a", "a", "source"),
    "b": ("protein2", "node2", "protein b", "b", "target"),
    "score": ("combined score", "score", "weight"),
}
_ALIAS_COLUMNS = {"protein": ("string protein id", "protein id"), "alias": ("alias",)}


def read_links(path: Path, aliases: Path | None = None, keep: Collection[str] | None = None) -> pa.Table:
    """Links in the directions that the file lists, each with its best score, from 0 to 1.

    With `keep`, only links between those ids remain. STRING's aliases file maps its ids to them, or without `keep`
    to UniProt accessions.
    """
    table = open_table(path, _COLUMNS).needing(*_COLUMNS)
    wanted = None if keep is None else set(keep)
    known = {} if aliases is None else _read_aliases(aliases, wanted)

    def names(word: str) -> list[str]:
        short = re.sub(r"^\d+\.", "", word)
        mapped = known.get(word, set()) | known.get(short, set())
        return sorted(mapped or {short}) if wanted is None else sorted(mapped | ({word, short} & wanted))

    parts, highest, example = [], 0.0, None
    for rows in table.rows():
        scores = rows.floats(table.columns["score"], "a score")
        rows.require((scores >= 0) & (scores <= 1000), scores, "is not a score from 0 to 1,000")
        highest = max(highest, scores.max(initial=0))
        ends = [ids.protein_ids(rows, table.columns[role]) for role in "ab"]
        example = ends[0][0] if len(rows) else example
        a, b = (rows.parse(end, names, pa.list_(pa.string())) for end in ends)
        left = pc.list_parent_indices(a)
        right = pc.list_parent_indices(b := b.take(left))
        links = pa.table([a.flatten().take(right), b.flatten(), pa.array(scores).take(left.take(right))], schema=SCHEMA)
        parts.append(links.filter(pc.not_equal(links["a"], links["b"])))
    links = collect(parts, SCHEMA).group_by(["a", "b"], use_threads=False).aggregate([("score", "max")])
    if not len(links):
        ours = f"; its ids look like {example} and the proteins' like {min(wanted)}" if wanted and example else ""
        hint = "; give STRING's aliases file too" if ours and aliases is None else ""
        raise InputError(f"{path}: no link joins two of the proteins{ours}{hint}")
    return pa.table(
        [links["a"], links["b"], links["score_max"].to_numpy() / (1000 if highest > 1 else 1)], schema=SCHEMA
    )


def _read_aliases(path: Path, wanted: set[str] | None) -> dict[str, set[str]]:
    table = open_table(path, _ALIAS_COLUMNS).needing(*_ALIAS_COLUMNS)
    choices = pa.array(wanted or (), pa.string())
    known: dict[str, set[str]] = {}
    for rows in table.rows():
        alias = rows.column(table.columns["alias"])
        if wanted is None:
            rows.keep(pc.match_substring_regex(alias, f"^(?:{ids.ACCESSION})$"))
        else:
            rows.keep(pc.is_in(alias, choices))
        for protein, name in zip(
            *(rows.column(table.columns[role]).to_pylist() for role in _ALIAS_COLUMNS), strict=True
        ):
            known.setdefault(protein, set()).add(name)
    return known
