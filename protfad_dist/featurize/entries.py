"""The entries table: names and parents of InterPro entries, and text vectors for those that occur."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import list_column
from protfad_dist.common.console import progress
from protfad_dist.common.storage import Store
from protfad_dist.embedders.hub import weights_digest
from protfad_dist.featurize.cache import VectorCache
from protfad_dist.featurize.pool import Pool
from protfad_dist.formats.entries import read_entries

TEXTS_PER_JOB = 2048
FIELDS = {"entry": pa.int32(), "type": pa.string(), "name": pa.string(), "parent": pa.int32()}


def describe_entries(files: list[Path], occurring: np.ndarray, model: str | None, store: Store, pool: Pool) -> pa.Table:
    """Several files complete each other; where they disagree, the later one holds."""
    merged: dict[int, dict] = {}
    for file in files:
        for row in read_entries(file).to_pylist():
            merged[row["entry"]] = merged.get(row["entry"], row) | {name: value for name, value in row.items() if value}
    rows = [merged[entry] for entry in sorted(merged)]
    texts = {
        entry: text
        for entry in (occurring.tolist() if model else [])
        if entry in merged and (text := ". ".join(filter(None, (merged[entry]["name"], merged[entry]["abstract"]))))
    }
    vectors = _embed(texts, model, store, pool) if model and texts else {}
    empty = np.empty(0, np.float16)
    of_rows = [vectors.get(row["entry"], empty) for row in rows]
    column = list_column(np.concatenate([empty, *of_rows]), np.array([len(vector) for vector in of_rows]))
    return pa.Table.from_pylist(rows, pa.schema(FIELDS)).append_column("text", column)


def _embed(texts: dict[int, str], model: str, store: Store, pool: Pool) -> dict[int, np.ndarray]:
    hashes = {entry: hashlib.md5(text.encode()).hexdigest() for entry, text in texts.items()}
    cache = VectorCache(store, f"text-{weights_digest(model)}")
    vectors = cache.get(set(hashes.values()))
    missing = {hashes[entry]: text for entry, text in texts.items() if hashes[entry] not in vectors}
    queue = sorted(missing.items(), key=lambda item: len(item[1]))
    jobs = ((model, dict(queue[start : start + TEXTS_PER_JOB])) for start in range(0, len(queue), TEXTS_PER_JOB))
    with progress("Domain text", len(queue), "entries") as advance:
        for made in pool.map("describe", jobs):
            cache.put(made)
            vectors |= made
            advance(len(made))
    return {entry: vectors[md5] for entry, md5 in hashes.items()}
