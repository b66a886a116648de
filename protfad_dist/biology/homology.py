"""Searches for homologues, with DIAMOND."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from protfad_dist.common.errors import RunError

HITS = pa.schema(
    {
        "query": pa.int64(),
        "target": pa.int64(),
        "identity": pa.float64(),
        "bitscore": pa.float64(),
        "cover": pa.float64(),
    }
)
# DIAMOND's seed filter reads past the ends of a query, into the next one. Spacers keep its hits its own.
SPACER = f">spacer\n{'X' * 32}\n"


def has_diamond() -> bool:
    return shutil.which("diamond") is not None


def search(queries: Iterable[str], targets: Iterable[str], *options: str) -> pa.Table:
    """Hits by place in the two lists. `identity` and `cover`, the aligned share of the query, run from 0 to 1."""
    with tempfile.TemporaryDirectory(prefix="protfad-diamond-") as scratch:
        folder = Path(scratch)
        for name, sequences, spacer in (("queries", queries, SPACER), ("targets", targets, "")):
            with (folder / f"{name}.faa").open("w") as fasta:
                fasta.writelines(f"{spacer}>{place}\n{sequence}\n{spacer}" for place, sequence in enumerate(sequences))
                if not fasta.tell():
                    return HITS.empty_table()
        command = "diamond blastp --query queries.faa --db targets.faa --out hits.tsv --quiet --ignore-warnings"
        # DIAMOND would pick the algorithm by the input's size, and a protein's hits would depend on its company.
        columns = "--algo 1 --outfmt 6 qseqid sseqid pident bitscore qcovhsp"
        run = subprocess.run([*command.split(), *options, *columns.split()], cwd=folder, capture_output=True, text=True)
        if run.returncode:
            raise RunError(f"DIAMOND failed: {run.stderr.strip()[-500:]}")
        if not (folder / "hits.tsv").stat().st_size:
            return HITS.empty_table()
        hits = csv.read_csv(
            folder / "hits.tsv",
            csv.ReadOptions(column_names=HITS.names),
            csv.ParseOptions(delimiter="\t"),
            csv.ConvertOptions(column_types=HITS),
        )
    shares = {name: hits[name].to_numpy() / 100 for name in ("identity", "cover")}
    return pa.table({name: shares.get(name, hits[name]) for name in HITS.names})
