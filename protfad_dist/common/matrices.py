"""Sparse matrices of which rows have which columns."""

import numpy as np
from scipy import sparse


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A boolean matrix of the given pairs. Repeats count once, and a pair with a negative member is left out."""
    keep = (rows >= 0) & (columns >= 0)
    return sparse.csr_array((np.ones(int(keep.sum()), bool), (rows[keep], columns[keep])), shape=shape)


def co_occurrence(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """[i, j]: the number of rows that have column i in one `incidence` matrix and column j in the other."""

    def counting(matrix: sparse.csr_array) -> sparse.csr_array:  # `astype` would sort each row, and keep 64-bit indices
        return sparse.csr_array(
            (matrix.data.astype(np.float32), *sparse.safely_cast_index_arrays(matrix)), shape=matrix.shape
        )

    return (counting(second).T.tocsr() @ counting(first)).T.tocsr()
