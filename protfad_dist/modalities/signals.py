"""Sorting signals, which a mean over a protein's residues loses: what its ends look like, and its extreme stretches.

A trained model depends on every one of these definitions. A change to them is a change to the model format.
"""

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import offsets, owners

HYDROPATHY = np.array(  # Kyte and Doolittle, 1982, for ACDEFGHIKLMNPQRSTVWY and any other
    [1.8, 2.5, -3.5, -3.5, 2.8, -0.4, -3.2, 4.5, -3.9, 3.8, 1.9, -3.5, -1.6, -3.5, -4.5, -0.8, -0.7, 4.2, -0.9, -1.3, 0]
)
BASIC, ACIDIC = (np.isin(list("ACDEFGHIKLMNPQRSTVWYX"), list(letters)).astype(float) for letters in ("KR", "DE"))
OTHER = 20
HELIX, MEMBRANE_HYDROPATHY = 19, 1.6
LONGEST_WINDOW = 20
MEASURES, LETTERS = 12 + 4 * 20, 5 * 20  # the widths of the two parts


RESIDUE_TYPES = np.full(256, OTHER)
RESIDUE_TYPES[list(b"ACDEFGHIKLMNPQRSTVWY")] = range(OTHER)


def residue_types(proteins: pa.Table) -> np.ndarray:
    """The residues of all the proteins, end to end, as numbers from 0 to 20."""
    return RESIDUE_TYPES[np.frombuffer("".join(proteins["sequence"].to_pylist()).encode(), np.uint8)]


def sorting_signals(residues: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[proteins, MEASURES + LETTERS], from residue types that lie end to end."""
    bounds = offsets(lengths)
    owner = owners(lengths)
    residues = np.append(residues, OTHER)
    head, tail = (
        residues[np.where(np.arange(size) < lengths[:, None], first[:, None] + step * np.arange(size), -1)]
        for first, step, size in ((bounds[:-1], 1, 70), (bounds[1:] - 1, -1, 40))
    )
    # After each protein comes a window's length of residues that count as zero.
    starts = bounds[:-1] + LONGEST_WINDOW * np.arange(len(lengths))
    spaced = np.insert(residues, np.repeat(bounds[1:], LONGEST_WINDOW), OTHER)
    hydropathy, basic, acidic = (
        np.append(0, np.rint(10 * scale).astype(np.int64).take(spaced).cumsum())
        for scale in (HYDROPATHY, BASIC, ACIDIC)
    )

    def reduced(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Over the windows that start in each protein."""
        spans = np.column_stack([starts, starts + lengths]).ravel()
        return np.where(lengths > 0, operation.reduceat(values, spans, dtype=np.int64)[::2], 0)

    def greatest_mean(sums: np.ndarray, size: int) -> np.ndarray:
        """The sums are of tenths, which add up exactly."""
        return reduced(np.maximum, sums[size:] - sums[:-size]) / (10 * size)

    helices = hydropathy[HELIX:] - hydropathy[:-HELIX]
    measures = [
        np.log1p(lengths),
        _most_hydrophobic(head[:, :35], 9),  # a signal peptide
        _most_hydrophobic(head, HELIX),
        _most_hydrophobic(tail, HELIX),  # a tail anchor
        reduced(np.maximum, helices) / (10 * HELIX),
        reduced(np.minimum, helices) / (10 * HELIX),
        np.log1p(reduced(np.add, helices > round(10 * HELIX * MEMBRANE_HYDROPATHY))),
        greatest_mean(basic, 6),  # a nuclear localisation signal
        greatest_mean(basic, 20),
        greatest_mean(acidic, 20),
        (BASIC - ACIDIC)[head[:, :30]].mean(1),  # a mitochondrial presequence is basic, and long free of acids
        np.log1p((ACIDIC[head].cumsum(1) == 0).sum(1)),
    ]
    rows = np.arange(len(lengths))[:, None]
    compositions = [_composition(owner, residues[:-1], len(lengths))]
    compositions += [_composition(rows, end, len(lengths)) for end in (head[:, :20], head[:, 20:60], tail[:, :20])]
    letters = np.column_stack([head[:, 1], tail[:, :4]])  # myristoylation; KDEL, SKL and CAAX
    one_hot = (letters[..., None] == np.arange(OTHER)).reshape(len(lengths), LETTERS)
    return np.column_stack([*measures, *compositions, one_hot]).astype(np.float32)


def _most_hydrophobic(ends: np.ndarray, size: int) -> np.ndarray:
    sums = np.pad(HYDROPATHY[ends], ((0, 0), (1, 0))).cumsum(1)
    return np.asarray((sums[:, size:] - sums[:, :-size]).max(1) / size)


def _composition(rows: np.ndarray, residues: np.ndarray, proteins: int) -> np.ndarray:
    counts = np.bincount((rows * (OTHER + 1) + residues).ravel(), minlength=proteins * (OTHER + 1))
    counts = counts.reshape(proteins, -1)[:, :OTHER]
    return np.asarray(np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1)))
