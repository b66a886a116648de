"""Which proteins train, which validate and which test."""

import numpy as np
import pyarrow as pa

from protfad_dist.biology.clusters import RULE, clusters
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.formats.benchmark import Benchmark
from protfad_dist.formats.splits import read_splits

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
    """Whole clusters of similar sequences go to one split. The order of the input plays no part."""
    rows = np.flatnonzero(catalog.usable)
    rows = rows[np.argsort(catalog.md5.take(rows).to_numpy(zero_copy_only=False), kind="stable")]
    cluster = clusters(catalog.sequences(rows))
    sizes = np.bincount(cluster)
    splits = np.full(len(catalog), None, object)
    splits[rows] = _deal(sizes)[cluster]
    found = f"{len(sizes):,} clusters of sequences that share {RULE}"
    if len(sizes) < 3:
        notes.append(f"No splits were given, and none can be made: the proteins form only {found}")
    else:
        train, valid, test = (np.count_nonzero(splits == name) for name in ("train", "valid", "test"))
        notes.append(
            f"No splits were given: {train:,} proteins train, {valid:,} validate and {test:,} test, by {found}"
        )
    return pa.array(splits, pa.string())


def _deal(sizes: np.ndarray) -> np.ndarray:
    """The split of each cluster. Clusters that fit fill the test split, then validation, in a random order."""
    splits = np.full(len(sizes), "train", object)
    if len(sizes) < 3:
        return splits
    wanted = max(1, round(HELD_OUT_SHARE * sizes.sum()))
    held = {"test": 0, "valid": 0}
    for cluster in np.random.default_rng(0).permutation(len(sizes)).tolist():
        if split := next((split for split in held if held[split] + sizes[cluster] <= wanted), None):
            splits[cluster] = split
            held[split] += sizes[cluster]
    # Where families are large, a split takes one that does not fit, rather than stay almost empty.
    for split in held:
        training = np.flatnonzero(splits == "train")
        if held[split] < wanted / 2 and len(training) > 1:
            splits[training[sizes[training].argmin()]] = split
    if not (splits == "valid").any():  # all but one large cluster fitted into the test split
        splits[np.flatnonzero(splits == "test")[::2]] = "valid"
    return splits
