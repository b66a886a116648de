"""Frames, merged levels and neighbour lists of packed chains.

This runs on the host, beside data loading: a k-d tree is linear in the residues, and the sizes that it finds fix
the shapes before anything reaches the device.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from protfad_dist.common.arrays import bucket, offsets, padded, ranks_within

EDGES_PER_NODE = 18  # with the published radii, real chains have 11 to 16
LEAST_STEP = 1024  # between numbers of nodes: so few cost a GPU next to nothing


class Level(NamedTuple):
    position: Tensor  # [nodes, 3]
    frame: Tensor  # [nodes, 3, 3]
    sequence_index: Tensor  # [nodes]
    owner: Tensor  # [nodes]; the number of rows for padding
    real: Tensor  # [nodes]
    merged_into: Tensor  # [nodes of the level before]; `nodes` for padding. Empty on the first level.
    start: Tensor  # [nodes + 1]: node i has the edges from start[i] to start[i + 1]; any after the last are padding
    neighbour: Tensor  # [edges]
    most: int  # neighbours of a node. The kernel does not need it, so a CUDA graph may ignore it.


def chain_frames(coords: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[residues, 3, 3]. End residues copy their neighbour's; a chain under three residues has zeros."""
    length = np.repeat(lengths, lengths)
    place = ranks_within(lengths)
    whole = length >= 3
    middle = (np.repeat(offsets(lengths)[:-1], lengths) + np.clip(place, 1, length - 2))[whole]
    before, after = _unit(coords[middle] - coords[middle - 1]), _unit(coords[middle + 1] - coords[middle])
    bisector, normal = _unit(before - after), _unit(np.cross(before, after))
    frames = np.zeros((len(coords), 3, 3), coords.dtype)
    frames[whole] = np.stack([bisector, normal, np.cross(bisector, normal)], axis=1)
    return frames


class Nodes(NamedTuple):
    """Residues, or merged groups of them, sorted by owner and then by index."""

    position: np.ndarray  # [nodes, 3]
    frame: np.ndarray  # [nodes, 3, 3]
    sequence_index: np.ndarray
    owner: np.ndarray  # the row of the batch


def build_levels(nodes: Nodes, rows: int, radii: Sequence[float], static: bool = False) -> list[Level]:
    """One level for each radius, with half the nodes of the one before. Each has a node, if only of padding."""
    levels: list[Level] = []
    merged_into = np.empty(0, np.int64)
    for radius in radii:
        if levels:
            nodes, merged_into = _merge_pairs(nodes)
        counts, neighbour = radius_neighbours(nodes.position, nodes.owner, radius)
        size_before = len(levels[-1].owner) if levels else 0
        size, edges = max(1, len(nodes.owner)), max(1, len(neighbour))
        if static:
            size, edges = _capacity(size, edges, size_before, rows)
        arrays = (
            padded(nodes.position, size),
            padded(nodes.frame, size),
            padded(nodes.sequence_index.astype(np.int64), size),
            padded(nodes.owner, size, rows),
            np.arange(size) < len(nodes.owner),
            padded(merged_into, size_before, size),
            offsets(padded(counts, size)).astype(np.int32),
            padded(neighbour, edges),
        )
        levels.append(Level._make([*map(torch.from_numpy, arrays), int(counts.max(initial=1))]))
    return levels


def _merge_pairs(nodes: Nodes) -> tuple[Nodes, np.ndarray]:
    """The next level's nodes, and the one that each of these goes into. A group has one member or two."""
    index = nodes.sequence_index // 2
    opens_group = np.ones(len(index), bool)
    opens_group[1:] = (np.diff(index) != 0) | (np.diff(nodes.owner) != 0)
    first = np.flatnonzero(opens_group)
    last = np.append(first[1:], len(index))[: len(first)] - 1
    position = (nodes.position[first] + nodes.position[last]) / 2
    frame = _unit(nodes.frame[first] + nodes.frame[last])
    return Nodes(position, frame, index[first], nodes.owner[first]), np.cumsum(opens_group) - 1


def _capacity(nodes: int, edges: int, before: int, rows: int) -> tuple[int, int]:
    """Where it can, each size follows from the first level's, so that batches have few combinations of them."""
    halved = -(-(before + rows) // 16) * 8  # enough for chains without gaps
    nodes = halved if before and nodes <= halved else bucket(nodes + -nodes % LEAST_STEP)
    return nodes, nodes * EDGES_PER_NODE << ((edges - 1) // (nodes * EDGES_PER_NODE)).bit_length()


def radius_neighbours(position: np.ndarray, owner: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """For each node, all of its owner's nodes closer than `radius`, itself included: counts, and the packed lists."""
    apart = np.column_stack([position, owner * (radius * 1e3)])  # a fourth axis separates the chains
    tree = KDTree(apart, leafsize=24, balanced_tree=False, compact_nodes=False)
    first, second = tree.query_pairs(np.nextafter(radius, 0), output_type="ndarray").T
    nodes = np.arange(len(owner))
    pairs = np.concatenate([nodes, first, second]), np.concatenate([nodes, second, first])
    graph = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(nodes), len(nodes)))
    return np.diff(graph.indptr), graph.indices.astype(np.int32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    norm = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return vectors / np.maximum(norm, 1e-12)[..., None]
