"""Homology hits in the tabular format of BLAST, DIAMOND and MMseqs2."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import files, id_columns
from protfad_dist.formats.text.tables import Table, collect, open_table

SCHEMA = pa.schema({"query": pa.string(), "target": pa.string(), "identity": pa.float64(), "bitscore": pa.float64()})
_COLUMNS = {
    "query": ("qseqid", "query", "query id", "qaccver", "query acc.ver", "qacc"),
    "target": ("sseqid", "target", "subject", "subject id", "saccver", "subject acc.ver", "sacc"),
    "identity": ("pident", "identity", "fident", "percentage of identical matches"),
    "bitscore": ("bitscore", "bits"),
}


def read_hits(path: Path) -> pa.Table:
    """Every hit, with identity from 0 to 1. Without a header, the standard 12 columns or just these four."""
    table = _layout(path) if files.head(path) else None
    if table is None:  # a search that found nothing
        return SCHEMA.empty_table()
    parts = []
    for rows in table.rows():
        identity = rows.floats(table.columns["identity"], "an identity")
        rows.require((identity >= 0) & (identity <= 100), identity, "is not an identity from 0 to 100")
        ends = [id_columns.protein_ids(rows, table.columns[role]) for role in ("query", "target")]
        parts.append(pa.table([*ends, identity, rows.floats(table.columns["bitscore"], "a bit score")], schema=SCHEMA))
    hits = collect(parts, SCHEMA)
    identity = hits["identity"].to_numpy()
    # MMseqs2 writes a fraction where the others write per cent.
    return hits.set_column(2, "identity", pa.array(identity / (100 if identity.max(initial=0) > 1 else 1)))


def _layout(path: Path) -> Table | None:
    table = open_table(path, _COLUMNS)
    if not (sample := table.sample()):
        return None
    if fields := re.search(rb"^# Fields: ([^\r\n]*)", files.head(path), re.MULTILINE):
        names = [name.strip("% ").lower().replace("bit score", "bits") for name in fields[1].decode().split(",")]
        columns = {role: index for role in _COLUMNS for index, name in enumerate(names) if name in _COLUMNS[role]}
        if len(columns) == len(_COLUMNS):
            return replace(table.positional(**columns), first_line=sample[0][0])
    if table.header:
        return table.needing(*_COLUMNS)
    width = max(len(cells) for _, cells in sample)
    if width != 4 and width < 12:
        raise InputError(
            f"{path}: {width} columns and no header; expected BLAST's 12 (--outfmt 6), "
            "or a header with qseqid, sseqid, pident and bitscore"
        )
    return table.positional(query=0, target=1, identity=2, bitscore=min(width - 1, 11))
