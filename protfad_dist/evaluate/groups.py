"""The groups of proteins that results are broken down by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import list_lengths, positions
from protfad_dist.modalities.modality import present_names
from protfad_dist.shards.reader import Data

IDENTITY_CUTOFFS = (30, 40, 50, 70, 95)

Groups = dict[str, np.ndarray]  # a mask over the proteins for each


def by_identity(data: Data, rows: np.ndarray, hits: pa.Table | None) -> Groups:
    """A benchmark's own bins; else by the best hit's identical residues as a share of the whole protein."""
    benchmark_bins = data.table("identity")
    if benchmark_bins is not None and (positions(data.ids(rows), benchmark_bins["protein"]) >= 0).any():
        bins = {cutoff: benchmark_bins.filter(pc.field("cutoff") == cutoff)["protein"] for cutoff in IDENTITY_CUTOFFS}
        return {f"<{cutoff}%": positions(data.ids(rows), ids) >= 0 for cutoff, ids in bins.items()}
    if hits is None:
        return {}
    query = positions(hits["query"], data.ids(rows))
    best = np.zeros(len(rows))
    identity = hits["identity"].to_numpy() * (hits["cover"].to_numpy() if "cover" in hits.column_names else 1)
    np.maximum.at(best, query[query >= 0], identity[query >= 0])
    return {f"<{cutoff}%": best < cutoff / 100 for cutoff in IDENTITY_CUTOFFS}


def by_modalities(data: Data, rows: np.ndarray) -> Groups:
    index = data.index.take(rows)
    presence = {
        "sequence": np.asarray(index["embedded"]),
        "domains": list_lengths(index["entries"]) > 0,
        "structure": index["structure_residues"].to_numpy() > 0,
    }
    names = np.asarray(present_names(presence, len(rows)))
    richest_first = sorted(set(names), key=lambda name: (-len(name), name))
    return {name.replace(";", " + ") or "none": names == name for name in richest_first}
