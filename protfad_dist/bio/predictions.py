"""Predictions of any tool: protein, term and score, with or without a header, or in either CAFA format."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio import ids, terms
from protfad_dist.bio.tables import collect, open_table
from protfad_dist.errors import InputError

SCHEMA = pa.schema({"protein": pa.string(), "term": pa.string(), "score": pa.float64()})
_COLUMNS = {
    "protein": ids.PROTEIN_NAMES,
    "term": ("term", "term id", *terms.GO_NAMES, *terms.EC_NAMES, "go term/ec number", "label", "class"),
    "score": ("score", "probability", "prob", "confidence", "prediction", "value"),
}
_CAFA_WORDS = ("AUTHOR", "MODEL", "KEYWORDS", "ACCURACY", "END")


def read_predictions(path: Path) -> pa.Table:
    table = open_table(path, _COLUMNS).needing(*_COLUMNS)
    sample = table.sample()
    cafa = bool(sample) and sample[0][1][0].startswith("AUTHOR")
    ontology = any(re.match(r"(?i)GO:|EC:|\d\.[\d-]+\.", "".join(cells[1:2])) for _, cells in sample)
    if cafa or (ontology and not table.header and table.delimiter == "\t"):
        table = replace(table, delimiter=" ")  # CAFA lets tabs and spaces be mixed
    parts, models = [], 0
    for rows in table.rows():
        if cafa:
            first = rows.column(0)
            models += pc.sum(pc.equal(first, "MODEL"), min_count=0).as_py()
            rows.keep(pc.invert(pc.is_in(first, pa.array(_CAFA_WORDS))))
        if table.delimiter == "," and not table.header:
            extra = rows.column(3)
            rows.require(
                ~pc.ascii_is_decimal(extra).to_numpy(False), extra, "follows the score; is that a decimal comma?"
            )
        scores = rows.floats(table.columns["score"], "a score")
        rows.require((scores >= 0) & (scores <= 1.0001), scores, "is not a score from 0 to 1")
        labels = rows.parse(rows.column(table.columns["term"]), _term, pa.string())
        parts.append(
            pa.table([ids.protein_ids(rows, table.columns["protein"]), labels, scores.clip(0, 1)], schema=SCHEMA)
        )
    if models > 1:
        raise InputError(f"{path}: {models} MODEL sections; give each model a file of its own")
    return collect(parts, SCHEMA)


@lru_cache(1 << 16)  # each block of a file names the same terms again
def _term(cell: str) -> str:
    if not cell:
        raise ValueError("is an empty term")
    found = terms.ec_numbers(cell) if re.match(r"(?i)EC[: ]", cell) else terms.go_terms(cell)
    if len(found) > 1:
        raise ValueError("is more than one term")
    return found[0] if found else cell
