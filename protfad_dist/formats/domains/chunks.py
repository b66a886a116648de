"""Telling the format of a file of matches, and cutting it into pieces that can be parsed apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from protfad_dist.formats import flatfile
from protfad_dist.formats.domains import gff, nested, tabular
from protfad_dist.formats.text import files
from protfad_dist.formats.text.tables import Table, distinct

SCHEMA = pa.schema(
    {"protein": pa.string(), "md5": pa.string(), "entry": pa.int32(), "start": pa.int32(), "end": pa.int32()}
)
CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Chunk:
    """Lines of a table with its layout, or parsed rows from a format that cannot be cut."""

    path: Path
    line: int  # 0 for parsed rows
    format: str
    content: tuple[Table, files.Block] | pa.Table


def split_domains(path: Path) -> Iterator[Chunk]:
    top = files.head(path)
    if not top:  # what InterProScan writes when nothing matched
        return
    if top.startswith(b"<"):
        name = "xml"
        matches = nested.read_xml(path)
    elif top.startswith((b"{", b"[")):
        name = "json"
        matches = nested.read_json(path)
    elif top.startswith(b"##gff-version") or re.search(rb"\t\d+\t\d+\t\S+\t[-+.]\t[.012]\t\w+=", top):
        name = "gff3"
        matches = gff.read_gff(path)
    elif flatfile.is_flat_file(path):
        entries = flatfile.read_flat_file(path)
        name = "flat"
        matches = ((e.accessions[0], None, n, 0, 0) for e in entries for n in e.domains or [0])
    else:
        name, table = tabular.layout(path)
        yield from (Chunk(path, block.line, name, (table, block)) for block in table.blocks())
        return
    while rows := list(islice(matches, CHUNK_ROWS)):
        yield Chunk(path, 0, name, pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA))


def parse_domains(chunk: Chunk) -> pa.Table:
    """The rows of a chunk, in SCHEMA. Entry 0 says only that a protein was seen; start and end are 0 if unknown."""
    if isinstance(parsed := chunk.content, pa.Table):
        numbers = (parsed[name].to_numpy() for name in ("entry", "start", "end"))
        runs = tabular.Runs(parsed["protein"], parsed["md5"], np.arange(len(parsed)), *numbers)
    else:
        runs = tabular.parse(chunk.format, *chunk.content)
    proteins = pa.table([runs.protein, runs.md5], ["protein", "md5"])
    matched = np.flatnonzero(runs.entry)
    empty = np.bincount(runs.run[matched], minlength=len(proteins)) == 0
    seen = distinct(proteins.filter(empty)) if empty.any() else proteins[:0]
    zeros = np.zeros(len(seen), np.int32)
    matches = [*proteins.take(runs.run[matched]).columns, runs.entry[matched], runs.start[matched], runs.end[matched]]
    parts = [matches, [*seen.columns, zeros, zeros, zeros]]
    return pa.concat_tables(pa.table(part, schema=SCHEMA) for part in parts).combine_chunks()
