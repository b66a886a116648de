"""Array operations on raw bytes, for tables too large to make a string of every cell."""

import numpy as np

_PIECE = 1 << 18  # temporaries of this size stay in the cache


def _pieces(data: bytes) -> list[tuple[int, np.ndarray]]:
    raw = np.frombuffer(data, np.uint8)
    return [(start, raw[start : start + _PIECE]) for start in range(0, len(raw), _PIECE)]


def count_lines(data: bytes) -> int:
    return sum(int(np.count_nonzero(piece == 10)) for _, piece in _pieces(data))


def squeeze_tabs(data: bytes) -> bytes:
    """One tab for each run of tabs, and none at the start of a line."""
    raw = np.frombuffer(data, np.uint8)
    surplus = [np.flatnonzero([data[:1] == b"\t"])]
    for start, piece in _pieces(data):
        following = raw[start + 1 : start + 1 + _PIECE]
        surplus.append(start + 1 + np.flatnonzero(((piece == 9) | (piece == 10))[: len(following)] & (following == 9)))
    return np.delete(raw, np.concatenate(surplus)).tobytes() if any(map(len, surplus)) else data


def cell_edges(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The positions of tabs and line feeds after a leading -1, and which of those end a line."""
    edges, line_ends = [np.array([-1], np.int32)], [np.array([False])]
    for start, piece in _pieces(data):
        marks = np.flatnonzero(piece <= 10)
        found = piece.take(marks)
        if found.min(initial=9) < 9:
            marks, found = marks[found >= 9], found[found >= 9]
        edges.append(marks.astype(np.int32) + start)
        line_ends.append(found == 10)
    return np.concatenate(edges), np.flatnonzero(np.concatenate(line_ends))


def decimals(data: bytes, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """The numbers written in the `lengths` bytes before `ends`, 0 for none; None unless all are plain digits."""
    if (longest := int(lengths.max(initial=0))) > 9:
        return None
    raw = np.frombuffer(data, np.uint8)
    values = np.zeros(len(ends), np.int32)
    for place in range(longest, 0, -1):
        digits = (raw.take(ends - place, mode="clip") - np.uint8(48)) * (lengths >= place)
        if digits.max() > 9:
            return None
        values *= 10
        values += digits
    return values


def run_starts(data: bytes, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each span may differ from the one before; where this is false the two are equal."""
    lengths = ends - begins
    new = np.ones(len(lengths), bool)
    longest = int(lengths.max(initial=0))
    if 0 < longest <= 256:
        width = -(-longest // 8) * 8
        padded = data if int(begins[-1]) + width <= len(data) else data + bytes(width)
        spans = np.ndarray(len(padded) - width + 1, f"V{width}", padded, strides=(1,))[begins]
        masks = np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)
        words = spans.view(np.uint64).reshape(len(begins), -1)
        changes = (words[1:] ^ words[:-1]) & masks.view(np.uint64).take(lengths[1:], axis=0)
        new[1:] = lengths[1:] != lengths[:-1]
        new[1 + np.flatnonzero(changes != 0) // changes.shape[1]] = True
    return new
