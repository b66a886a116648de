"""Sequence similarity: DIAMOND searches, and clusters of near copies."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.sparse.csgraph import connected_components

from protfad_dist.arrays import owners
from protfad_dist.bio.ontology import incidence
from protfad_dist.errors import RunError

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
WORD = 8  # residues; at most 8, so that a word is one 64-bit number
SHARED_WORDS = 0.1  # of the shorter sequence: about 75% identity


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


def clusters(sequences: Sequence[str]) -> tuple[np.ndarray, str]:
    """A cluster number for each sequence, and the rule that linked them."""
    first, second = _word_links(sequences)
    rule = f"a tenth of their {WORD}-residue words (DIAMOND is not installed)"
    if has_diamond():
        hits = search(sequences, sequences, "--id", "50", "--query-cover", "80", "--max-target-seqs", "200")
        first, second = np.append(first, hits["query"]), np.append(second, hits["target"])
        rule = f"50% identity over 80% of either one, or a tenth of their {WORD}-residue words"
    return connected_components(incidence(first, second, (len(sequences),) * 2), directed=False)[1], rule


def _word_links(sequences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word votes for a link to the first sequence that holds it, which keeps the work linear."""
    words = []
    for sequence in sequences:
        letters = sequence.ljust(WORD).encode()
        found = np.unique(np.ndarray(len(letters) - WORD + 1, "<u8", letters, strides=(1,)))
        sampled = found[(found * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(62) == 0]  # the same quarter everywhere
        words.append(sampled if len(sampled) >= 10 else found)
    sizes = np.array([len(own) for own in words])
    owner = owners(sizes)
    _, first, word = np.unique(np.concatenate(words), return_index=True, return_inverse=True)
    pairs, votes = np.unique(owner * len(words) + owner[first[word]], return_counts=True)
    later, earlier = np.divmod(pairs, len(words))
    smaller = np.minimum(sizes[later], sizes[earlier])
    linked = votes >= np.maximum(SHARED_WORDS * smaller, np.minimum(smaller, 3))
    return later[linked], earlier[linked]
