"""How much each of a protein's domains adds to a call, measured by scoring the protein again without it."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.biology.ontology import incidence
from protfad_dist.common.arrays import list_column, offsets, owners, ragged, ranks_within
from protfad_dist.compute.device import move
from protfad_dist.evidence.scorer import Scored, Scorer
from protfad_dist.modalities.batches import Layout, collate, taxa
from protfad_dist.models.inference import passes
from protfad_dist.models.protfad import Encoded, ProtFAD
from protfad_dist.shards.samples import MODALITY_ARRAYS, without

VARIANTS_PER_PASS = 2048
MATCHES_PER_PASS = 1 << 16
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
    wanted = np.isin(numbers, scorer.sources.entries) & np.isin(owners(counts), rows)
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
        self.domains_only = without(proteins, ["sequence", "structure"])
        self.calls_per_protein = np.bincount(rows, minlength=len(proteins))
        self.modalities = scorer.sources.modalities(proteins)
        self.encodings = [_encode(network, scorer.model.layout, proteins) for network in scorer.model.networks]

    def calls_of(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each variant with each call of its protein: a place in `parents`, and the call's number."""
        counts = self.calls_per_protein[parents]
        variant = owners(counts)
        return variant, offsets(self.calls_per_protein)[parents[variant]] + ranks_within(counts)

    def score(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> np.ndarray:
        """A score for each pair of `calls_of`. Each variant is of the protein in `parents`, and about one entry."""
        matches = pc.list_value_length(self.domains_only["entries"]).to_numpy()[parents]
        cost = np.maximum(matches, MATCHES_PER_PASS // VARIANTS_PER_PASS)
        cuts = np.flatnonzero(np.diff(cost.cumsum() // MATCHES_PER_PASS)) + 1
        passes_of_variants = zip(np.split(parents, cuts), np.split(entries, cuts), strict=True)
        return np.concatenate([self._score_pass(*part, kept) for part in passes_of_variants])

    def _score_pass(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> np.ndarray:
        model, sources = self.scorer.model, self.scorer.sources
        variants = self._variants(parents, entries, kept)
        changed = sources.from_domains(variants)
        if self.encodings:
            pairs = zip(model.networks, self.encodings, strict=True)
            logits = [_logits(network, encoded, model.layout, variants, parents) for network, encoded in pairs]
            present = self.modalities[parents]
            present[:, 1] = sources.modalities(variants)[:, 1]
            changed["network"] = sources.from_logits(logits, present)[0]

        variant, call = self.calls_of(parents)
        columns = self.columns[call]
        dropped = () if kept == "rest" else ("homology", "interactions")
        unchanged = self.scored.evidence.keys() - {*changed, *dropped}
        evidence = {name: self.scored.evidence[name].at(parents[variant], columns) for name in unchanged}
        evidence |= {name: source.at(variant, columns) for name, source in changed.items()}
        return self.scorer.blender.pair_scores(evidence, columns)

    def _variants(self, parents: np.ndarray, entries: np.ndarray, kept: Kept) -> pa.Table:
        table = self.domains_only.take(parents)
        numbers, counts = ragged(table["entries"])
        owner = owners(counts)
        keep = numbers != entries[owner] if kept == "rest" else numbers == entries[owner]  # no entry has the number 0
        for name in MODALITY_ARRAYS["domains"]:
            column = list_column(ragged(table[name])[0][keep], np.bincount(owner[keep], minlength=len(table)))
            table = table.set_column(table.schema.get_field_index(name), name, column)
        return table


@torch.no_grad()
def _encode(network: ProtFAD, layout: Layout, proteins: pa.Table, only: list[str] | None = None) -> dict[str, Encoded]:
    device, order, parts = network.output.weight.device, [], []
    for rows in passes(proteins, layout):
        order.append(rows)
        parts.append(network.encode(move(collate(proteins.take(rows), layout), device), only))
    back = np.argsort(np.concatenate(order))
    return {
        name: Encoded(*(torch.cat(own, 1)[:, back] for own in zip(*(p[name] for p in parts), strict=True)))
        for name in parts[0]
    }


@torch.no_grad()
def _logits(
    network: ProtFAD, whole: dict[str, Encoded], layout: Layout, variants: pa.Table, parents: np.ndarray
) -> Tensor:
    encoded = {name: Encoded(own.vectors[:, parents], own.present[:, parents]) for name, own in whole.items()}
    encoded |= _encode(network, Layout(0, layout.entries, layout.entry_rows, ()), variants, ["domains"])
    device = network.output.weight.device
    return network.classify(
        encoded, torch.ones(len(variants), dtype=torch.bool, device=device), move(taxa(variants), device)
    )
