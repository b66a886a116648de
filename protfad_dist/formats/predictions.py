"""Predictions of any tool: protein, term and score, with or without a header, or in either CAFA format."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology import ids
from protfad_dist.common.errors import InputError
from protfad_dist.formats import terms
from protfad_dist.formats.text import id_columns
from protfad_dist.formats.text.rows import Rows
from protfad_dist.formats.text.tables import Table, collect, open_table

_CODED = pa.dictionary(pa.int32(), pa.string())  # each chunk has its own dictionary, in which values can repeat
SCHEMA = pa.schema({"protein": _CODED, "term": _CODED, "score": pa.float32()})
_COLUMNS = {
    "protein": id_columns.PROTEIN_NAMES,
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
    parts = list(table.map(lambda rows: _parse(rows, table, cafa)))
    if (models := sum(models for _, models in parts)) > 1:
        raise InputError(f"{path}: {models} MODEL sections; give each model a file of its own")
    return collect([part for part, _ in parts], SCHEMA)


def _parse(rows: Rows, table: Table, cafa: bool) -> tuple[pa.Table, int]:
    """Also the number of CAFA's MODEL lines."""
    models = 0
    if cafa:
        first = rows.column(0)
        models = pc.sum(pc.equal(first, "MODEL"), min_count=0).as_py()
        rows.keep(pc.invert(pc.is_in(first, pa.array(_CAFA_WORDS))))
    if table.delimiter == "," and not table.header:
        extra = rows.column(3)
        rows.require(~pc.ascii_is_decimal(extra).to_numpy(False), extra, "follows the score; is that a decimal comma?")
    scores = rows.floats(table.columns["score"], "a score")
    rows.require((scores >= 0) & (scores <= 1.0001), scores, "is not a score from 0 to 1")
    labels = rows.coded(rows.column(table.columns["term"]), _term, pa.string())
    proteins = rows.coded(id_columns.words(rows, table.columns["protein"]), ids.protein_id, pa.string())
    return pa.table([proteins, labels, scores.astype(np.float32).clip(0, 1)], schema=SCHEMA), models


@lru_cache(1 << 16)  # each block of a file names the same terms again
def _term(cell: str) -> str:
    if not cell:
        raise ValueError("is an empty term")
    found = terms.ec_numbers(cell) if re.match(r"(?i)EC[: ] *\d", cell) else terms.go_terms(cell)
    if len(found) > 1:
        raise ValueError("is more than one term")
    return found[0] if found else cell
