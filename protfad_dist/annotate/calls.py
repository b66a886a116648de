"""From scores to calls: the most specific terms above the threshold, each with its evidence, or a reason for none."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from protfad_dist.annotate.domain_gains import contributions
from protfad_dist.common.arrays import offsets, positions, ragged
from protfad_dist.evidence.scorer import DECIMALS, FLOOR, Scored, Scorer, ranked_pairs
from protfad_dist.evidence.sources import Relations
from protfad_dist.formats.terms import accession

LEAST_GAIN = 0.01
MOST_DOMAINS, MOST_RANGES = 3, 4  # named as the evidence of one call


def make_calls(
    scorer: Scorer, proteins: pa.Table, relations: Relations, threshold: float | None, all_scores: bool
) -> tuple[pa.Table, pa.Table]:
    """Pairs (the calls, or with `all_scores` every score from 0.01), and a row for each protein."""
    model, scored = scorer.model, scorer.score(proteins, relations)
    threshold = model.card.threshold if threshold is None else threshold
    modalities = scorer.sources.modalities(proteins)
    informed = np.any([np.zeros(len(proteins)), *(own.strength for own in scored.evidence.values())], axis=0)
    enzyme = np.ones(len(proteins), bool) if scored.enzyme is None else scored.enzyme >= model.card.enzyme_threshold
    chances = scored.chances
    above = (chances >= np.float32(threshold)) & (informed & enzyme)[:, None]
    if model.card.single_label:
        above &= np.arange(len(model.terms)) == chances.argmax(1)[:, None]
    columns = model.hierarchy.columns(model.terms)
    called = above & ~(above @ model.hierarchy.links[columns][:, columns])

    rows, columns, scores = ranked_pairs(chances, called | (all_scores & (chances >= np.float32(FLOOR))))
    is_call = called[rows, columns]
    calls = rows[is_call], columns[is_call]
    spread = pa.array(np.cumsum(is_call) - 1, mask=~is_call)
    pairs = {
        "place": rows,
        "term": columns.astype(np.int32),
        "score": scores,
        "called": is_call,
        "domains": pa.array(_domain_evidence(scorer, proteins, scored, *calls), pa.string()).take(spread),
        "homologue": pa.array(_homologues(scorer, proteins, relations, *calls), pa.string()).take(spread),
    }
    reasons = ["", "no input that the model can use", "not an enzyme", f"no score reaches {threshold:g}"]
    summary = {
        "modalities": modalities @ np.array([1, 2, 4]),
        "reason": pa.array(reasons).take(np.select([called.any(1), ~informed, ~enzyme], [0, 1, 2], 3)),
        "enzyme": pa.nulls(len(proteins), pa.float64())
        if scored.enzyme is None
        else scored.enzyme.astype(float).round(DECIMALS),
    }
    return pa.table(pairs), pa.table(summary)


def _domain_evidence(
    scorer: Scorer, proteins: pa.Table, scored: Scored, rows: np.ndarray, columns: np.ndarray
) -> list[str]:
    """Such as `IPR000719 12-270 (+0.41); IPR008271 131-143 (+0.06)`."""
    gains = contributions(scorer, proteins, scored, rows, columns)
    gains = gains.filter(gains["gain"].to_numpy() >= LEAST_GAIN).sort_by([("gain", "descending")])
    entries, counts = ragged(proteins["entries"])
    bounds, starts, ends = offsets(counts), ragged(proteins["starts"])[0], ragged(proteins["ends"])[0]
    ranges: dict[tuple[int, int], str] = {}
    named: list[list[str]] = [[] for _ in rows]
    for call, entry, gain in zip(*gains.to_pydict().values(), strict=True):
        if len(named[call]) == MOST_DOMAINS:
            continue
        if (key := (rows[call], entry)) not in ranges:
            own = [
                at for at in range(bounds[rows[call]], bounds[rows[call] + 1]) if entries[at] == entry and starts[at]
            ]
            spans = [f"{starts[at]}-{ends[at]}" for at in own[:MOST_RANGES]] + ["..."] * (len(own) > MOST_RANGES)
            ranges[key] = f"{accession(entry)} {','.join(spans)}".rstrip()
        named[call].append(f"{ranges[key]} (+{gain:.2f})")
    return ["; ".join(own) for own in named]


def _homologues(
    scorer: Scorer, proteins: pa.Table, relations: Relations, rows: np.ndarray, columns: np.ndarray
) -> list[str]:
    """The best hit that has the term, such as `P0A6Y8 (62% identical)`."""
    if relations.hits is None:
        return [""] * len(rows)
    hits, labels = relations.hits, scorer.sources.donors[0].labels
    hits = hits.filter(positions(hits["query"], proteins["protein"]) >= 0).sort_by([("bitscore", "descending")])
    query = positions(hits["query"], proteins["protein"])
    target = positions(hits["target"], scorer.sources.donors[0].table["protein"])
    call_of: dict[int, dict[int, int]] = defaultdict(dict)
    for call, (row, column) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        call_of[row][column] = call
    found = [""] * len(rows)
    for hit in np.flatnonzero(target >= 0).tolist():
        if open_calls := call_of.get(query[hit]):
            for column in (
                open_calls.keys() & labels.indices[labels.indptr[target[hit]] : labels.indptr[target[hit] + 1]].tolist()
            ):
                found[open_calls.pop(column)] = f"{hits['target'][hit]} ({hits['identity'][hit].as_py():.0%} identical)"
    return found
