"""How much each of a protein's domains adds to a call, measured by scoring the protein again without it."""

from typing import Literal

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import list_lengths, offsets, owners, ragged, ranks_within
from protfad_dist.common.matrices import incidence
from protfad_dist.evidence.scorer import Scored, Scorer
from protfad_dist.modalities.views import keep_domains

VARIANTS_PER_PASS = 2048
MATCHES_PER_PASS = 1 << 16
RESIDUES_PER_MATCH = 32  # a variant is a copy of its protein, so a structure counts towards that limit too
# Leaving an entry out costs a pass over all pairs of the other domains. So of a protein with many, only the entries
# that add most alone are measured, and can be named.
LEAST_MEASURED, MOST_MEASURED = 3, 24
DOMAIN_PAIRS_PER_PROTEIN = 25_000_000
Kept = Literal["none", "alone", "rest"]


def contributions(
    scorer: Scorer, proteins: pa.Table, scored: Scored, rows: np.ndarray, columns: np.ndarray
) -> pa.Table:
    """`call` (a place in `rows` and `columns`, sorted by row), `entry` and `gain`.

    The gain is the mean of what the entry adds last (all domains, against all but it) and first (it alone, against
    none, both without homologues and partners). Overlapping entries and close homologues stand in for each other, so
    the former alone would credit none of them.
    """
    numbers, counts = ragged(proteins["entries"])
    further_entries = (source.further_entries for source in scorer.sources.values())
    can_matter = np.concatenate([scorer.model.tables["domains"]["entry"], *further_entries])
    wanted = np.isin(numbers, can_matter) & np.isin(owners(counts), rows)
    shape = len(proteins), int(numbers.max(initial=0)) + 1
    parents, entries = incidence(owners(counts)[wanted], numbers[wanted], shape).nonzero()
    if not len(parents):
        return pa.table({"call": parents, "entry": entries, "gain": np.empty(0)})
    rescorer = _Rescorer(scorer, proteins, scored, rows, columns)

    without_domains = np.zeros(len(rows), np.float32)
    explained = np.unique(parents)
    without_domains[rescorer.calls_of(explained)[1]] = rescorer.score(explained, 0 * explained, "none")
    variant, call = rescorer.calls_of(parents)
    added_first = rescorer.score(parents, entries, "alone") - without_domains[call]

    affordable = np.clip(DOMAIN_PAIRS_PER_PROTEIN // counts[parents] ** 2, LEAST_MEASURED, MOST_MEASURED)
    measured = _rank_in_protein(parents, variant, added_first) < affordable
    added_first, call, variant = (values[measured[variant]] for values in (added_first, call, variant))
    whole = scored.separate[rows[call], columns[call]]
    added_last = whole - rescorer.score(parents[measured], entries[measured], "rest")
    gain = (added_first + added_last) / 2
    if scored.enzyme is not None:
        gain = gain * scored.enzyme[rows[call]]
    return pa.table({"call": call, "entry": entries[variant], "gain": gain})


def _rank_in_protein(parents: np.ndarray, variant: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Each variant's place among those of its protein, by the most that it adds to any call."""
    most_added = np.full(len(parents), -np.inf)
    np.maximum.at(most_added, variant, added)
    ranks = np.empty(len(parents), np.int64)
    ranks[np.lexsort((-most_added, parents))] = ranks_within(np.bincount(parents))
    return ranks


class _Rescorer:
    """Scores the calls of proteins again, for variants of them that keep only some of their domains."""

    def __init__(
        self, scorer: Scorer, proteins: pa.Table, scored: Scored, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        self.scorer, self.scored, self.columns = scorer, scored, columns
        self.proteins = proteins
        self.calls_per_protein = np.bincount(rows, minlength=len(proteins))
        changing = [source for source in scorer.sources.values() if source.reads_domains and not source.searches]
        self.variant_scorers = {source: source.variant_scorer(proteins) for source in changing}

    def calls_of(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each variant with each call of its protein: a place in `parents`, and the call's number."""
        counts = self.calls_per_protein[parents]
        variant = owners(counts)
        return variant, offsets(self.calls_per_protein)[parents[variant]] + ranks_within(counts)

    def score(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> np.ndarray:
        """A score for each pair of `calls_of`. Each variant is of the protein in `parents`, and about one entry."""
        size = list_lengths(self.proteins["entries"]) + list_lengths(self.proteins["residues"]) // RESIDUES_PER_MATCH
        cost = np.maximum(size[parents], MATCHES_PER_PASS // VARIANTS_PER_PASS)
        cuts = np.flatnonzero(np.diff(cost.cumsum() // MATCHES_PER_PASS)) + 1
        passes_of_variants = zip(np.split(parents, cuts), np.split(entries, cuts), strict=True)
        return np.concatenate([self._score_pass(*part, kept) for part in passes_of_variants])

    def _score_pass(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> np.ndarray:
        variants = self._variants(parents, entries, kept)
        variant, call = self.calls_of(parents)
        columns = self.columns[call]
        evidence = {}
        for name, said in self.scored.evidence.items():
            source = self.scorer.sources[name]
            if source in self.variant_scorers:
                changed = self.scorer.complete(source, self.variant_scorers[source](variants, parents))
                evidence[name] = changed.at(variant, columns)
            elif kept == "rest" or not source.searches:
                evidence[name] = said.at(parents[variant], columns)
        return self.scorer.blender.pair_scores(evidence, columns)

    def _variants(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> pa.Table:
        copies = self.proteins.take(parents)
        numbers, counts = ragged(copies["entries"])
        is_subject = numbers == np.repeat(entries, counts)  # never for "none", since no entry has the number 0
        return keep_domains(copies, ~is_subject if kept == "rest" else is_subject)
