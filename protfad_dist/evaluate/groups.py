"""The groups of proteins that results are broken down by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.annotate.annotation import MODALITY_NAMES
from protfad_dist.common.arrays import positions, ragged
from protfad_dist.shards.reader import Data

IDENTITY_CUTOFFS = (30, 40, 50, 70, 95)

Groups = dict[str, np.ndarray]  # a mask over the proteins for each


def by_identity(data: Data, rows: np.ndarray, hits: pa.Table | None) -> Groups:
    """A benchmark's own bins; else by the best hit's identical residues as a share of the whole protein."""
    official = data.table("identity")
    if official is not None and (positions(data.ids(rows), official["protein"]) >= 0).any():
        bins = {cutoff: official.filter(pc.field("cutoff") == cutoff)["protein"] for cutoff in IDENTITY_CUTOFFS}
        return {f"<{cutoff}%": positions(data.ids(rows), ids) >= 0 for cutoff, ids in bins.items()}
    if hits is None:
        return {}
    query, best = positions(hits["query"], data.ids(rows)), np.zeros(len(rows))
    identity = hits["identity"].to_numpy() * (hits["cover"].to_numpy() if "cover" in hits.column_names else 1)
    np.maximum.at(best, query[query >= 0], identity[query >= 0])
    return {f"<{cutoff}%": best < cutoff / 100 for cutoff in IDENTITY_CUTOFFS}


def by_modalities(data: Data, rows: np.ndarray) -> Groups:
    index = data.index.take(rows)
    has = np.asarray(index["embedded"]), ragged(index["entries"])[1] > 0, index["structure_residues"].to_numpy() > 0
    masks = np.array([1, 2, 4]) @ np.stack(has)
    return {MODALITY_NAMES[mask].replace(";", " + ") or "none": masks == mask for mask in np.unique(masks)[::-1]}
