"""Moving labels to proteins from their partners, through sparse matrices of weights."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.common.arrays import owners, ragged, sorted_positions
from protfad_dist.common.matrices import incidence


def weighted_share(weights: sparse.csr_array, labels: sparse.csr_array) -> np.ndarray:
    """The share of each row's weight [proteins, reference] that lies on proteins with each term."""
    totals = weights.sum(1)[:, None]
    return np.asarray(
        (weights.astype(np.float32, copy=False) @ labels).toarray() / np.where(totals > 0, totals, 1), np.float32
    )


def partner_weights(
    query: np.ndarray, target: np.ndarray, weight: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """The greatest weight of each pair. A pair with a negative member is left out."""
    order = np.flatnonzero((query >= 0) & (target >= 0))
    order = order[np.argsort(-weight[order], kind="stable")]
    first = order[np.unique(query[order] * shape[1] + target[order], return_index=True)[1]]
    return sparse.csr_array((weight[first].astype(np.float32), (query[first], target[first])), shape=shape)


def greatest(weights: sparse.csr_array) -> np.ndarray:
    """Of each row; 0 for an empty one."""
    best = np.zeros(weights.shape[0])
    np.maximum.at(best, owners(np.diff(weights.indptr)), weights.data)
    return best


def row_maxima(weights: sparse.csr_array, values: sparse.csr_array) -> np.ndarray:
    """[i, t]: the greatest weights[i, j] * values[j, t]."""
    picked = values[weights.indices]
    best = np.zeros((weights.shape[0], values.shape[1]), np.float32)
    pair = owners(np.diff(picked.indptr))
    cells = owners(np.diff(weights.indptr))[pair] * values.shape[1] + picked.indices
    np.maximum.at(best.ravel(), cells, (weights.data[pair] * picked.data).astype(np.float32))
    return best


def domain_matrix(lists: pa.ChunkedArray, entries: np.ndarray, rows: np.ndarray, size: int) -> sparse.csr_array:
    """[proteins, domain rows], true once for each distinct known domain."""
    numbers, counts = ragged(lists)
    found = sorted_positions(numbers, entries)
    return incidence(owners(counts)[found >= 0], rows[found[found >= 0]], (len(counts), size))


def mean_rows(domains: sparse.csr_array, table: np.ndarray) -> np.ndarray:
    """A protein as the mean of its domains' rows; zeros if it has none."""
    counts = np.maximum(np.diff(domains.indptr), 1).astype(np.float32)
    return np.asarray(domains.astype(np.float32) @ table / counts[:, None])
