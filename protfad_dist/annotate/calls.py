"""From scores to calls: the most specific terms above the threshold, each with its evidence, or a reason for none."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.annotate.domain_gains import contributions
from protfad_dist.common.arrays import offsets, ragged
from protfad_dist.evidence.panel import Found
from protfad_dist.evidence.scorer import FLOOR, Scored, Scorer, ranked_pairs
from protfad_dist.formats.terms import accession

LEAST_GAIN = 0.01
MOST_DOMAINS, MOST_RANGES = 3, 4  # named as the evidence of one call


@dataclass(frozen=True)
class Wanted:
    threshold: float | None = None  # the least score of a call; None: each model's own
    all_scores: bool = False  # every score from 0.01, beside the calls


class Calls(NamedTuple):
    """One model's result. The first four list pairs of a protein and a term, with each protein's best first."""

    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    is_call: np.ndarray
    support: dict[str, list[str]]  # for each column of evidence, a text for each call
    reasons: list[str]  # for each protein: why it has no call; empty if it has one
    enzyme: np.ndarray | None  # for each protein


def make_calls(scorer: Scorer, proteins: pa.Table, found: Found, wanted: Wanted) -> Calls:
    model = scorer.model
    scored = scorer.score(proteins, found)
    chances = scored.chances
    threshold = model.card.threshold if wanted.threshold is None else wanted.threshold
    has_evidence = np.any([np.zeros(len(proteins)), *(said.strength for said in scored.evidence.values())], axis=0)
    passes_gate = (
        np.ones(len(proteins), bool) if scored.enzyme is None else scored.enzyme >= model.card.enzyme_threshold
    )
    above = (chances >= np.float32(threshold)) & (has_evidence & passes_gate)[:, None]
    if model.card.single_label:
        above &= np.arange(len(model.terms)) == chances.argmax(1)[:, None]
    order = model.hierarchy.columns(model.terms)
    has_child_above = above @ model.hierarchy.links[order][:, order]
    called = above & ~has_child_above

    listed = called | (chances >= np.float32(FLOOR)) if wanted.all_scores else called
    rows, columns, scores = ranked_pairs(chances, listed)
    is_call = called[rows, columns]
    call_rows, call_columns = rows[is_call], columns[is_call]
    support = {"domains": _domain_evidence(scorer, proteins, scored, call_rows, call_columns)}
    for name, source in scorer.sources.items():
        if source.explanation and name in scored.evidence:
            is_backed = scored.evidence[name].scores[0][call_rows, call_columns] > 0
            texts = np.full(len(call_rows), "", object)
            texts[is_backed] = source.explain(proteins, found.get(name), call_rows[is_backed], call_columns[is_backed])
            support[source.explanation] = texts.tolist()
    reasons = np.select(
        [called.any(1), ~has_evidence, ~passes_gate],
        ["", "no input that the model can use", "not an enzyme"],
        f"no score reaches {threshold:g}",
    )
    return Calls(rows, columns, scores, is_call, support, reasons.tolist(), scored.enzyme)


def _domain_evidence(
    scorer: Scorer, proteins: pa.Table, scored: Scored, rows: np.ndarray, columns: np.ndarray
) -> list[str]:
    """For each call, such as `IPR000719 12-270 (+0.41); IPR008271 131-143 (+0.06)`."""
    gains = contributions(scorer, proteins, scored, rows, columns)
    gains = gains.filter(gains["gain"].to_numpy() >= LEAST_GAIN).sort_by([("gain", "descending")])
    entries, counts = ragged(proteins["entries"])
    starts, ends = ragged(proteins["starts"])[0], ragged(proteins["ends"])[0]
    bounds = offsets(counts)

    @cache
    def located(row: int, entry: int) -> str:
        matches = [match for match in range(bounds[row], bounds[row + 1]) if entries[match] == entry and starts[match]]
        spans = [f"{starts[match]}-{ends[match]}" for match in matches[:MOST_RANGES]]
        if len(matches) > MOST_RANGES:
            spans.append("...")
        return f"{accession(entry)} {','.join(spans)}".rstrip()

    named: list[list[str]] = [[] for _ in rows]
    for call, entry, gain in zip(*gains.to_pydict().values(), strict=True):
        if len(named[call]) < MOST_DOMAINS:
            named[call].append(f"{located(rows[call], entry)} (+{gain:.2f})")
    return ["; ".join(domains) for domains in named]
