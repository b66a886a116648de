"""From matches to domains: several member databases report the same entry over nearly the same residues."""

import numpy as np

Matches = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def merge_matches(owner: np.ndarray, entry: np.ndarray, start: np.ndarray, end: np.ndarray) -> Matches:
    """Merge the overlapping matches of each entry within each owner; repeats that do not overlap stay apart.

    Entry 0 is dropped, and so is a match without positions (start 0) whose owner has that entry with positions.
    The result is sorted by owner; then come matches with positions by (start, end, entry), then the rest by entry.
    """
    keep = np.asarray(entry) != 0
    owner, entry, start, end = (np.asarray(column)[keep] for column in (owner, entry, start, end))
    if not len(owner):
        return owner, entry, start, end
    beyond = int(max(end.max(), start.max())) + 1
    order = _order(owner, entry, np.where(start > 0, start, beyond))
    owner = owner[order]
    entry = entry[order]
    start = start[order]
    end = end[order]

    new_group = np.concatenate([[True], (owner[1:] != owner[:-1]) | (entry[1:] != entry[:-1])])
    # Lifting each group above the one before lets a single running maximum serve them all.
    lift = np.cumsum(new_group, dtype=np.int64) * beyond
    reach = np.maximum.accumulate(lift + end)
    heads = np.flatnonzero(new_group | (lift + start > np.roll(reach, 1)))
    owner = owner[heads]
    entry = entry[heads]
    start = start[heads]
    end = np.maximum.reduceat(end, heads)

    order = _order(owner, np.where(start > 0, start, beyond), end)  # stable, so ties stay in order of entry
    return owner[order], entry[order], start[order], end[order]


def _order(*keys: np.ndarray) -> np.ndarray:
    """A stable order by several keys. One packed key sorts several times faster than `lexsort`."""
    shifted = [key.astype(np.int64) - int(key.min()) for key in keys]
    try:
        return np.argsort(np.ravel_multi_index(shifted, [int(key.max()) + 1 for key in shifted]), kind="stable")
    except ValueError:  # the keys do not fit in 64 bits
        return np.lexsort(keys[::-1])
