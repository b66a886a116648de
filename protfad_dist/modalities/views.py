"""The views of a protein that the contrastive loss compares: parts of its domains, and the residues that they span.

In a batch, views are further rows of a modality: rows 0..B-1 are the whole proteins, the next B are view 1, and so on.
"""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import (
    list_column,
    list_lengths,
    owners,
    ragged,
    ranks_within,
    sorted_positions,
    with_column,
)
from protfad_dist.modalities.modality import Blueprint

Crop = Literal["half", "views"]  # the form of the authors' code, or that of their paper
DOMAIN_ARRAYS = ("entries", "starts", "ends")


class Matches(NamedTuple):
    """The domains that a network knows, of several proteins, in order of protein and position."""

    protein: np.ndarray
    row: np.ndarray  # in the domain table
    start: np.ndarray  # 0 if unknown
    end: np.ndarray

    def where(self, keep: np.ndarray) -> "Matches":
        return Matches(*(values[keep] for values in self))


class Views(NamedTuple):
    domains: list[Matches]  # of the whole protein, and then of each view
    spans: np.ndarray | None  # [proteins, 2]: the residues [start, end) of view 1, if it is cut from the chain
    splittable: np.ndarray  # [proteins], has a second view
    cropped: np.ndarray  # [proteins], its views are the paper's


def known_matches(proteins: pa.Table, domains: pa.Table) -> Matches:
    """Those with an entry in the vocabulary `domains`."""
    entries, counts = ragged(proteins["entries"])
    places = sorted_positions(entries, domains["entry"].to_numpy())
    matches = Matches(owners(counts), places, ragged(proteins["starts"])[0], ragged(proteins["ends"])[0])
    known = matches.where(places >= 0)
    return known._replace(row=domains["row"].to_numpy()[known.row])


def keep_domains(proteins: pa.Table, keep: np.ndarray) -> pa.Table:
    """The same proteins with only some domains. `keep` has a flag for each domain of each protein."""
    counts = np.bincount(owners(list_lengths(proteins["entries"]))[keep], minlength=len(proteins))
    for name in DOMAIN_ARRAYS:
        proteins = with_column(proteins, name, list_column(ragged(proteins[name])[0][keep], counts))
    return proteins


def make_views(
    proteins: pa.Table, blueprint: Blueprint, has_domains: np.ndarray, crop: Crop | None, draws: np.ndarray
) -> Views:
    """`draws` choose where the paper's form cuts each protein's domains in two."""
    size = len(proteins)
    whole = known_matches(proteins, blueprint.domains)
    whole = whole.where(has_domains[whole.protein])
    counts = np.bincount(whole.protein, minlength=size)
    rank = ranks_within(counts)
    in_first_half = rank < (counts // 2)[whole.protein]
    if crop != "views":
        domains = [whole, whole.where(in_first_half)] if crop else [whole]
        return Views(domains, None, counts >= 2, np.zeros(size, bool))

    # The paper's views need positions, and block sums if the sequence is used. Other proteins get the code's.
    placed = np.bincount(whole.protein[whole.start > 0], minlength=size)
    can_cut_sequence = (list_lengths(proteins["blocks"]) > 0) | (blueprint.shape.sequence_width == 0)
    cropped = (placed >= 2) & can_cut_sequence
    before_cut = rank < (1 + (draws * (placed - 1)).astype(int))[whole.protein]
    in_cropped = cropped[whole.protein]
    first = whole.where(before_cut | ~in_cropped)
    second = whole.where(np.where(in_cropped, ~before_cut & (whole.start > 0), in_first_half))

    lengths = pc.binary_length(proteins["sequence"]).to_numpy()
    spans = np.stack([np.where(cropped, lengths, 0), np.where(cropped, 0, lengths)], axis=1).astype(np.int64)
    np.minimum.at(spans[:, 0], first.protein, np.maximum(first.start - 1, 0))
    np.maximum.at(spans[:, 1], first.protein, first.end)
    return Views([whole, first, second], spans, counts >= 2, cropped)
