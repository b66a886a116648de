"""Sorting signals, which a mean over a protein's residues loses: what its ends look like, and its extreme stretches.

A trained model depends on every one of these definitions. A change to them is a change to the model format.
"""

import numpy as np

from protfad_dist.arrays import offsets, owners

HYDROPATHY = np.array(  # Kyte and Doolittle, 1982, for ACDEFGHIKLMNPQRSTVWY and any other
    [1.8, 2.5, -3.5, -3.5, 2.8, -0.4, -3.2, 4.5, -3.9, 3.8, 1.9, -3.5, -1.6, -3.5, -4.5, -0.8, -0.7, 4.2, -0.9, -1.3, 0]
)
BASIC, ACIDIC = (np.isin(list("ACDEFGHIKLMNPQRSTVWYX"), list(letters)).astype(float) for letters in ("KR", "DE"))
OTHER = 20
HELIX, MEMBRANE_HYDROPATHY = 19, 1.6
MEASURES, LETTERS = 12 + 4 * 20, 5 * 20  # the widths of the two parts


def sorting_signals(residues: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[proteins, MEASURES + LETTERS], from residue types that lie end to end."""
    bounds, owner = offsets(lengths), owners(lengths)
    residues = np.append(residues, OTHER)
    head, tail = (
        residues[np.where(np.arange(size) < lengths[:, None], first[:, None] + step * np.arange(size), -1)]
        for first, step, size in ((bounds[:-1], 1, 70), (bounds[1:] - 1, -1, 40))
    )
    stops = bounds[1:][owner]

    def windows(scale: np.ndarray, size: int) -> np.ndarray:
        """The mean over `size` residues from each, with zeros past the protein's end. Tenths add up exactly."""
        sums = np.append(0, np.rint(10 * scale).astype(np.int64)[residues].cumsum())
        return np.asarray((sums[np.minimum(np.arange(size, size + len(owner)), stops)] - sums[:-2]) / (10 * size))

    def reduced(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        result = np.zeros(len(lengths))
        result[lengths > 0] = operation.reduceat(values, bounds[:-1][lengths > 0], dtype=float)
        return result

    helices = windows(HYDROPATHY, HELIX)
    measures = [
        np.log1p(lengths),
        _most_hydrophobic(head[:, :35], 9),  # a signal peptide
        _most_hydrophobic(head, HELIX),
        _most_hydrophobic(tail, HELIX),  # a tail anchor
        reduced(np.maximum, helices),
        reduced(np.minimum, helices),
        np.log1p(reduced(np.add, helices > MEMBRANE_HYDROPATHY)),
        reduced(np.maximum, windows(BASIC, 6)),  # a nuclear localisation signal
        reduced(np.maximum, windows(BASIC, 20)),
        reduced(np.maximum, windows(ACIDIC, 20)),
        (BASIC - ACIDIC)[head[:, :30]].mean(1),  # a mitochondrial presequence is basic, and long free of acids
        np.log1p((ACIDIC[head].cumsum(1) == 0).sum(1)),
    ]
    rows = np.arange(len(lengths))[:, None]
    parts = [(owner, residues[:-1]), *((rows, part) for part in (head[:, :20], head[:, 20:60], tail[:, :20]))]
    letters = np.column_stack([head[:, 1], tail[:, :4]])  # myristoylation; KDEL, SKL and CAAX
    one_hot = (letters[..., None] == np.arange(OTHER)).reshape(len(lengths), LETTERS)
    return np.column_stack([*measures, *(_composition(*own, len(lengths)) for own in parts), one_hot]).astype(
        np.float32
    )


def _most_hydrophobic(ends: np.ndarray, size: int) -> np.ndarray:
    sums = np.pad(HYDROPATHY[ends], ((0, 0), (1, 0))).cumsum(1)
    return np.asarray((sums[:, size:] - sums[:, :-size]).max(1) / size)


def _composition(rows: np.ndarray, residues: np.ndarray, proteins: int) -> np.ndarray:
    counts = np.bincount((rows * (OTHER + 1) + residues).ravel(), minlength=proteins * (OTHER + 1))
    counts = counts.reshape(proteins, -1)[:, :OTHER]
    return np.asarray(np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1)))
