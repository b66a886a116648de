"""Pairs of sequences that are worth aligning, found without comparing all with all.

A seed is a few spaced residues in a reduced alphabet. Sequences that share one are compared around it without gaps,
and the pairs that are alike there are kept.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from protfad_dist.common.arrays import offsets
from protfad_dist.common.errors import InputError

# Residues that often replace each other (Murphy, Wallqvist and Levy, 2000).
GROUPS = ("LVIM", "C", "A", "G", "ST", "P", "FYW", "EDNQ", "KR", "H")
# The offsets of each seed's residues. They overlap little, so that a pair which one seed misses has another chance.
SHAPES = (
    (0, 1, 2, 3, 5, 6, 8, 10, 13, 14),
    (0, 1, 3, 4, 7, 9, 10, 11, 16, 17),
    (0, 2, 3, 7, 8, 11, 12, 14, 15, 20),
    (0, 1, 4, 6, 7, 12, 14, 15, 18, 19),
)
WINDOW = 32  # residues that are compared around a seed
LEAST_IDENTICAL = 15  # in the window
PARTNERS = 8  # of the other places with a seed, each place is compared with so many
PLACES_PER_SORT = 1 << 24
PAIRS_PER_STEP = 1 << 16

_GROUP_OF_LETTER = np.full(256, len(GROUPS), np.uint8)
for _number, _letters in enumerate(GROUPS):
    _GROUP_OF_LETTER[list(_letters.encode())] = _number


def similar_pairs(sequences: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two places in `sequences` for each pair, and the number of seeds around which they are alike."""
    gap = "X" * WINDOW  # no seed lies on it, and no window reaches over it
    letters = np.frombuffer((gap + gap.join(sequences) + gap).encode(), np.uint8)
    if len(letters) >= 2**32:
        raise InputError(f"{len(letters):,} residues are too many to cluster here; give --splits")
    starts = offsets([len(sequence) + WINDOW for sequence in sequences])
    pairs = np.empty(0, np.int64)
    votes: np.ndarray = np.empty(0)
    for shape in SHAPES:
        for places, seeds in _sorted_seeds(letters, shape[: _weight(len(letters))]):
            first, second = (starts.searchsorted(found, "right") - 1 for found in _alike(letters, places, seeds))
            keys = (first * len(sequences) + second)[first != second]
            pairs, pair_of_vote = np.unique(np.append(pairs, keys), return_inverse=True)
            votes = np.bincount(pair_of_vote, np.append(votes, np.ones(len(keys))), len(pairs))
    return *np.divmod(pairs, max(1, len(sequences))), votes


def _weight(residues: int) -> int:
    """The residues in a seed: as few as leave most seeds with a handful of places. Each one more gives a seventh."""
    return int(np.clip(np.ceil(np.log(residues) / np.log(7)) - 1, 5, len(SHAPES[0])))


def _sorted_seeds(letters: np.ndarray, shape: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places and their seeds, with equal seeds side by side. They come in parts, which bounds the memory."""
    groups = _GROUP_OF_LETTER[letters]
    count = len(groups) - shape[-1]
    seeds = np.zeros(count, np.uint32)
    is_whole = np.ones(count, bool)
    for offset in shape:
        seeds *= np.uint32(len(GROUPS))  # ten residues overflow, which merely gives some seeds one number
        seeds += groups[offset : offset + count]
        is_whole &= groups[offset : offset + count] < len(GROUPS)
    parts = -(-count // PLACES_PER_SORT) | 1
    for part in range(parts):
        places = np.flatnonzero(is_whole & (seeds % parts == part))
        packed = np.sort(seeds[places].astype(np.uint64) << np.uint64(32) | places.astype(np.uint64))
        yield (packed & np.uint64(2**32 - 1)).astype(np.int64), (packed >> np.uint64(32)).astype(np.uint32)


def _alike(letters: np.ndarray, places: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of places that have the same seed and enough identical residues around it."""
    windows = np.ndarray(len(letters) - WINDOW + 1, f"V{WINDOW}", letters, strides=(1,))
    firsts, seconds = [places[:0]], [places[:0]]
    for start in range(0, len(places), PAIRS_PER_STEP):
        step = slice(start, start + PAIRS_PER_STEP + PARTNERS)
        near, near_seeds = places[step], seeds[step]
        around = windows[near - WINDOW // 4].view(np.uint8).reshape(-1, WINDOW)
        for distance in range(1, PARTNERS + 1):
            rows = np.flatnonzero((near_seeds[:-distance] == near_seeds[distance:])[:PAIRS_PER_STEP])
            ours, theirs = around.take(rows, axis=0), around.take(rows + distance, axis=0)
            words = np.bitwise_count(((ours == theirs) & (ours != ord("X"))).view(np.uint64))
            rows = rows[sum(words.T) >= LEAST_IDENTICAL]
            firsts.append(near[rows])
            seconds.append(near[rows + distance])
    return np.concatenate(firsts), np.concatenate(seconds)
