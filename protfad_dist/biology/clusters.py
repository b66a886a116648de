"""Clusters of similar sequences, for splits that keep relatives on one side. They are the same on every machine."""

import math
from collections.abc import Sequence

import edlib
import numpy as np
import pyopal
from scipy.cluster.hierarchy import DisjointSet

from protfad_dist.biology.seeds import similar_pairs
from protfad_dist.common.arrays import owners, ranks_within
from protfad_dist.common.console import progress
from protfad_dist.common.threads import in_threads, parsing_threads

LEAST_IDENTITY = 0.5
LEAST_COVER = 0.8  # of either sequence
WORD = 8  # residues; at most 8, so that a word is one 64-bit number
SHARED_WORDS = 0.1  # of the shorter sequence: about 75% identity
RULE = f"{LEAST_IDENTITY:.0%} identity over {LEAST_COVER:.0%} of either one, or a tenth of their {WORD}-residue words"

CANDIDATES = 16  # of each sequence: the others that share most seeds with it
PAIRS_PER_ROUND = 256  # are aligned side by side, before their links spare further alignments
MARGIN = 0.03  # aligners differ by about so much, and a pair that any of them puts above the limits should be linked
# Edits that turn the shorter sequence into a stretch of the longer, as a share of its length. They are 20 times as
# quick to count as an alignment is to make. Unrelated sequences need 0.8, and of those that meet the rule, 1 in 1,000
# needs more than the upper bound here.
SURELY_SIMILAR, SURELY_UNLIKE = 0.4, 0.58
LONGEST_ALIGNED = 3000  # residues. An alignment's memory grows by the square, so longer ones go by their edits alone.
_TO_BLOSUM = str.maketrans("UO", "CK")


def clusters(sequences: Sequence[str]) -> np.ndarray:
    """A cluster number for each sequence. Any two that meet the RULE, and that seeds bring together, have the same."""
    linked = DisjointSet(range(len(sequences)))
    for pair in zip(*(side.tolist() for side in _word_links(sequences)), strict=True):
        linked.merge(*pair)
    pairs = _candidates(sequences)
    with progress("Clustering", len(pairs), "pairs") as advance:
        for start in range(0, len(pairs), PAIRS_PER_ROUND):
            batch = pairs[start : start + PAIRS_PER_ROUND].tolist()
            open_pairs = [pair for pair in batch if not linked.connected(*pair)]
            texts = ((sequences[first], sequences[second]) for first, second in open_pairs)
            verdicts = in_threads(lambda both: are_similar(*both), texts, parsing_threads(), ahead=PAIRS_PER_ROUND)
            for pair, similar in zip(open_pairs, verdicts, strict=True):
                if similar:
                    linked.merge(*pair)
            advance(len(batch))
    return np.unique([linked[place] for place in range(len(sequences))], return_inverse=True)[1]


def are_similar(first: str, second: str) -> bool:
    """Whether their best local alignment, by BLOSUM62 and BLAST's gap costs, has the identity and the cover."""
    shorter, longer = sorted((text.translate(_TO_BLOSUM) for text in (first, second)), key=len)
    edits = edlib.align(shorter, longer, mode="HW", k=math.ceil(SURELY_UNLIKE * len(shorter)))
    if edits["editDistance"] < 0:
        return False
    if edits["editDistance"] <= SURELY_SIMILAR * len(shorter) or len(shorter) > LONGEST_ALIGNED:
        return True
    end, slack = edits["locations"][0][1] + 1, len(shorter) // 2
    stretch = longer[max(0, end - len(shorter) - slack) : end + slack]
    aligner = pyopal.Aligner("BLOSUM62", gap_open=12, gap_extend=1)
    (result,) = aligner.align(shorter, pyopal.Database([stretch]), mode="full")
    if not result.alignment:
        return False
    identity = result.alignment.count("M") / len(result.alignment)
    shorter_cover = (result.query_end + 1 - result.query_start) / len(shorter)
    longer_cover = (result.target_end + 1 - result.target_start) / len(longer)
    return identity >= LEAST_IDENTITY - MARGIN and max(shorter_cover, longer_cover) >= LEAST_COVER - MARGIN


def _candidates(sequences: Sequence[str]) -> np.ndarray:
    """[pairs, 2], the likeliest first."""
    first, second, votes = similar_pairs(sequences)
    lengths = np.array([len(sequence) for sequence in sequences])
    density = votes / np.minimum(lengths[first], lengths[second])
    order = np.argsort(-density, kind="stable")
    pairs = np.column_stack([first, second])[order]
    members = pairs.ravel()
    rank = np.empty(len(members), np.int64)
    rank[np.argsort(members, kind="stable")] = ranks_within(np.bincount(members))
    return pairs[rank.reshape(-1, 2).min(1) < CANDIDATES]


def _word_links(sequences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word votes for a link to the first sequence that holds it, which keeps the work linear."""
    words = []
    for sequence in sequences:
        letters = sequence.ljust(WORD).encode()
        found = np.unique(np.ndarray(len(letters) - WORD + 1, "<u8", letters, strides=(1,)))
        sampled = found[(found * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(62) == 0]  # the same quarter everywhere
        words.append(sampled if len(sampled) >= 10 else found)
    sizes = np.array([len(of_protein) for of_protein in words])
    owner = owners(sizes)
    _, first, word = np.unique(np.concatenate(words), return_index=True, return_inverse=True)
    pairs, votes = np.unique(owner * len(words) + owner[first[word]], return_counts=True)
    later, earlier = np.divmod(pairs, len(words))
    smaller = np.minimum(sizes[later], sizes[earlier])
    linked = votes >= np.maximum(SHARED_WORDS * smaller, np.minimum(smaller, 3))
    return later[linked], earlier[linked]
