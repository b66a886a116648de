"""From a table of proteins to the tensors of one forward pass.

Everything of variable size is packed, not padded per protein. With `static`, the packed sizes are rounded up to
buckets, so that a GPU sees few shapes and never has to report a size to the host.

Contrast views are further rows of each modality: rows 0..B-1 are the whole proteins, the next B are view 1, and so on.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.common.arrays import bucket, offsets, owners, padded, ragged, ranks_within, sorted_positions
from protfad_dist.modalities.signals import sorting_signals
from protfad_dist.ops.geometry import Level, build_levels, chain_frames
from protfad_dist.shards.samples import BLOCK, to_table

RESIDUE_TYPES = np.full(256, 20)
RESIDUE_TYPES[list(b"ACDEFGHIKLMNPQRSTVWY")] = range(20)
DRAWS = 6  # for the three modalities, the cut between views, the domains and the taxon
MIN_CROP = 3  # resolved residues; a smaller view falls back to the whole chain


class Vectors(NamedTuple):
    values: Tensor  # [rows, width]
    present: Tensor  # [rows]


class Domains(NamedTuple):
    """Several rows' domains share a line, and attend only within their own row."""

    entry: Tensor  # [lines, length], rows of the domain table
    position: Tensor  # [lines, length], 0 to 1; -1 if unknown
    rank: Tensor  # [lines, length]
    owner: Tensor  # [lines, length]; `rows` for padding
    present: Tensor  # [rows]


class Chains(NamedTuple):
    residue: Tensor  # [nodes]
    levels: list[Level]
    present: Tensor  # [rows]


class Batch(NamedTuple):
    real: Tensor  # [B], false for padding
    sequence: Vectors | None
    domains: Domains | None
    structure: Chains | None
    taxon: Tensor  # [B], NCBI ids; 0 if unknown
    splittable: Tensor  # [B], has a second view
    cropped: Tensor  # [B], its views are the paper's and not the code's


@dataclass(frozen=True)
class Layout:
    """What a network reads."""

    sequence_width: int  # 0: no sequence
    entries: np.ndarray | None  # sorted InterPro numbers that it knows
    entry_rows: np.ndarray | None  # their rows in the domain table
    radii: tuple[float, ...]  # empty: no structure
    signals: bool = False  # sorting signals follow each sequence vector


@dataclass(frozen=True)
class Augment:
    """Training's random changes. `draws` [proteins, DRAWS] are uniform, and drawn for the global batch."""

    draws: np.ndarray
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    crop: Literal["half", "views"] | None = None
    noise: float = 0
    drop_modality: float = 0
    drop_domain: float = 0
    drop_taxon: float = 0


class _Hits(NamedTuple):
    owner: np.ndarray
    row: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def where(self, keep: np.ndarray) -> "_Hits":
        return _Hits(*(values[keep] for values in self))


def collate(
    proteins: pa.Table, layout: Layout, augment: Augment | None = None, size: int = 1, static: bool = False
) -> Batch:
    """`size` is the least number of protein rows; the surplus is padding."""
    count, size = len(proteins), max(size, len(proteins))
    if size > count:
        proteins = pa.concat_tables([proteins, to_table([("", "", {})] * (size - count))])
    augment = augment or Augment(np.ones((count, DRAWS)))
    draws = padded(augment.draws, size, 1)
    lengths = pc.binary_length(proteins["sequence"]).to_numpy()
    hits = _known_hits(proteins, layout, draws[:, 4], augment.drop_domain)
    has = np.stack(
        [
            (ragged(proteins["embedding"])[1] > 0) & (layout.sequence_width > 0),
            np.bincount(hits.owner, minlength=size) > 0,
            (ragged(proteins["residues"])[1] > 0) & bool(layout.radii),
        ],
        axis=1,
    )
    kept = has & (draws[:, :3] >= augment.drop_modality)
    has = np.where(kept.any(1, keepdims=True), kept, has)  # never drop all that a protein has
    hits = hits.where(has[hits.owner, 1])

    views, spans, splittable, cropped = _views(proteins, hits, lengths, draws[:, 3], augment.crop, layout)
    return Batch(
        real=torch.arange(size) < count,
        sequence=_vectors(proteins, has[:, 0], layout, spans, lengths) if layout.sequence_width else None,
        domains=_pack_domains(views, lengths, static) if layout.entries is not None else None,
        structure=_chains(proteins, has[:, 2], spans, layout, augment, static) if layout.radii else None,
        taxon=taxa(proteins) * torch.from_numpy(draws[:, 5] >= augment.drop_taxon),
        splittable=torch.from_numpy(splittable),
        cropped=torch.from_numpy(cropped),
    )


def taxa(proteins: pa.Table) -> Tensor:
    ids, counts = ragged(proteins["taxon"])
    taxon = np.zeros(len(proteins), np.int64)
    taxon[counts > 0] = ids
    return torch.from_numpy(taxon)


def _residue_types(proteins: pa.Table) -> np.ndarray:
    return RESIDUE_TYPES[np.frombuffer("".join(proteins["sequence"].to_pylist()).encode(), np.uint8)]


def _known_hits(proteins: pa.Table, layout: Layout, draws: np.ndarray, drop: float) -> _Hits:
    entries, counts = ragged(proteins["entries"])
    hits = _Hits(owners(counts), entries, ragged(proteins["starts"])[0], ragged(proteins["ends"])[0])
    if layout.entries is None or layout.entry_rows is None:
        return hits.where(np.zeros(len(entries), bool))
    found = sorted_positions(entries, layout.entries)
    # A hash of the protein's draw and the entry, so that the same domains are dropped on any number of ranks.
    chance = np.abs(np.sin(draws[hits.owner] * 1e4 + entries)) * 1e4 % 1
    return hits._replace(row=layout.entry_rows[found]).where((found >= 0) & (chance >= drop))


def _views(
    proteins: pa.Table, hits: _Hits, lengths: np.ndarray, draws: np.ndarray, crop: str | None, layout: Layout
) -> tuple[list[_Hits], np.ndarray | None, np.ndarray, np.ndarray]:
    """The domains of each view, and the residues [start, end) that view 1 spans."""
    size = len(lengths)
    counts = np.bincount(hits.owner, minlength=size)
    rank, splittable, cropped = ranks_within(counts), counts >= 2, np.zeros(size, bool)
    first_half = rank < (counts // 2)[hits.owner]
    if crop is None:
        return [hits], None, splittable, cropped
    if crop == "half":
        return [hits, hits.where(first_half)], None, splittable, cropped
    # The paper's views need positions, and block sums if the sequence is used. Other proteins get the code's.
    placed = np.bincount(hits.owner[hits.start > 0], minlength=size)
    cropped = (placed >= 2) & ((ragged(proteins["blocks"])[1] > 0) | (layout.sequence_width == 0))
    before_cut = rank < (1 + (draws * (placed - 1)).astype(int))[hits.owner]
    papers = cropped[hits.owner]
    first = hits.where(before_cut | ~papers)
    second = hits.where(np.where(papers, ~before_cut & (hits.start > 0), first_half))
    spans = np.stack([np.where(cropped, lengths, 0), np.where(cropped, 0, lengths)], axis=1).astype(np.int64)
    np.minimum.at(spans[:, 0], first.owner, np.maximum(first.start - 1, 0))
    np.maximum.at(spans[:, 1], first.owner, first.end)
    return [hits, first, second], spans, splittable, cropped


def _vectors(
    proteins: pa.Table, present: np.ndarray, layout: Layout, spans: np.ndarray | None, lengths: np.ndarray
) -> Vectors:
    (flat, sizes), width = ragged(proteins["embedding"]), layout.sequence_width
    values = torch.zeros(len(present), width)
    values[torch.from_numpy(sizes > 0)] = torch.tensor(flat).view(-1, width).float()
    if layout.signals:
        values = torch.cat([values, torch.from_numpy(sorting_signals(_residue_types(proteins), lengths))], dim=1)
    if spans is None:
        return Vectors(values, torch.from_numpy(present))
    flat, sizes = ragged(proteins["blocks"])
    blocks, starts, view = flat.reshape(-1, width), offsets(sizes // width), values.clone()
    for row in np.flatnonzero(sizes):
        first, last = spans[row, 0] // BLOCK, -(-spans[row, 1] // BLOCK)
        total = blocks[starts[row] + first : starts[row] + last].sum(0, dtype=np.float32)
        view[row, :width] = torch.from_numpy(total) / int(min(last * BLOCK, lengths[row]) - first * BLOCK)
    return Vectors(torch.cat([values, view]), torch.from_numpy(np.tile(present, 2)))


def _pack_domains(views: list[_Hits], lengths: np.ndarray, static: bool) -> Domains:
    rows = len(views) * len(lengths)
    hits = _Hits(*map(np.concatenate, zip(*views, strict=True)))
    owner = np.concatenate([view.owner + number * len(lengths) for number, view in enumerate(views)])
    counts = np.bincount(owner, minlength=rows)
    length = max(32, 1 << int(counts.max() - 1).bit_length())
    if length > 1024 and not static:  # attention's memory grows by the square of the length
        length = bucket(int(counts.max()))
    starts, end = np.zeros(rows, np.int64), 0
    for row, count in enumerate(counts.tolist()):
        starts[row] = end if end % length + count <= length else end + -end % length
        end = int(starts[row]) + count
    lines = bucket(max(1, -(-end // length)))  # a CPU, too, builds a kernel for each new shape
    lines = max(16, 1 << (lines - 1).bit_length()) if static else lines
    rank = ranks_within(counts)
    middle = ((hits.start + hits.end - 1) / 2 / lengths[hits.owner]).clip(0, 1)

    def spread(values: np.ndarray, fill: float) -> Tensor:
        slots = np.full(lines * length, fill, values.dtype)
        slots[starts[owner] + rank] = values
        return torch.from_numpy(slots).view(lines, length)

    return Domains(
        entry=spread(hits.row.astype(np.int64), 0),
        position=spread(np.where(hits.start > 0, middle, -1).astype(np.float32), -1),
        rank=spread(rank, 0),
        owner=spread(owner, rows),
        present=torch.from_numpy(counts > 0),
    )


def _chains(
    proteins: pa.Table, present: np.ndarray, spans: np.ndarray | None, layout: Layout, augment: Augment, static: bool
) -> Chains:
    index, counts = ragged(proteins["residues"])
    owner, coords = owners(counts), ragged(proteins["coords"])[0].reshape(-1, 3)
    residue = _residue_types(proteins)[offsets(pc.binary_length(proteins["sequence"]).to_numpy())[owner] + index]
    frames = chain_frames(coords, counts)
    nodes = np.flatnonzero(present[owner])
    row = owner[nodes]
    if spans is not None:
        inside = (index >= spans[owner, 0]) & (index < spans[owner, 1])
        inside |= (np.bincount(owner[inside], minlength=len(present)) < MIN_CROP)[owner]
        view = np.flatnonzero(inside & present[owner])
        nodes, row = np.concatenate([nodes, view]), np.concatenate([row, owner[view] + len(present)])
        present = np.tile(present, 2)
    coords = coords[nodes]
    if augment.noise:
        coords += augment.noise * augment.rng.standard_normal(coords.shape, np.float32)
    levels = build_levels(coords, frames[nodes], index[nodes], row, len(present), layout.radii, static)
    return Chains(torch.from_numpy(padded(residue[nodes], len(levels[0].owner))), levels, torch.from_numpy(present))
