"""Which proteins train, which validate and which test."""

import numpy as np
import pyarrow as pa

from protfad_dist.bio.benchmark import Benchmark
from protfad_dist.bio.homology import clusters
from protfad_dist.bio.splits import read_splits
from protfad_dist.config.schema import Inputs
from protfad_dist.errors import InputError
from protfad_dist.featurize.catalog import Catalog

HELD_OUT_SHARE = 0.1  # for validation, and again for testing


def assign_splits(
    inputs: Inputs, catalog: Catalog, benchmark: Benchmark | None, labelled: bool, notes: list[str]
) -> pa.Array:
    """Null for a protein that has no split."""
    given = [(path, read_splits(path)) for path in inputs.splits]
    if benchmark and inputs.benchmark and not given:
        given = [(inputs.benchmark, benchmark.splits)]
    if not given:
        return _by_cluster(catalog, notes) if labelled else pa.nulls(len(catalog), pa.string())
    splits: list[str | None] = [None] * len(catalog)
    for path, table in given:
        for row, split in zip(catalog.join(path, table["protein"]).tolist(), table["split"].to_pylist(), strict=True):
            if row >= 0 and splits[row] not in (None, split):
                raise InputError(f"{path}: puts {catalog.ids[row]} in {split}, but it is already in {splits[row]}")
            if row >= 0:
                splits[row] = split
    unlisted = [row for row, split in enumerate(splits) if split is None]
    for row in unlisted:
        catalog.note(row, "not in the splits: neither trained on nor scored")
    if unlisted:
        notes.append(f"{len(unlisted):,} proteins are not in the splits, and are neither trained on nor scored")
    return pa.array(splits, pa.string())


def _by_cluster(catalog: Catalog, notes: list[str]) -> pa.Array:
    """Whole clusters fill the test split, then validation. The order of the input plays no part."""
    rows = np.flatnonzero(catalog.usable)
    rows = rows[np.argsort(catalog.md5.take(rows).to_numpy(zero_copy_only=False), kind="stable")]
    cluster, rule = clusters(catalog.sequences(rows))
    sizes, room = np.bincount(cluster), dict.fromkeys(("test", "valid"), max(1, round(HELD_OUT_SHARE * len(rows))))
    names = np.full(len(sizes), "train", object)
    for number in np.random.default_rng(0).permutation(len(sizes)).tolist():
        if split := next((split for split, left in room.items() if sizes[number] <= left), None):
            names[number], room[split] = split, room[split] - sizes[number]
    splits = np.full(len(catalog), None, object)
    splits[rows] = names[cluster]
    notes.append(f"No splits were given: split 80/10/10 by {len(sizes):,} clusters of sequences that share {rule}")
    return pa.array(splits, pa.string())
