"""The joint result of several models, as the tables that users get."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.annotate.calls import Calls, Wanted, make_calls
from protfad_dist.common.arrays import list_column, offsets, ragged
from protfad_dist.evidence.panel import Found
from protfad_dist.evidence.scorer import DECIMALS, Scorer
from protfad_dist.modalities.modality import Presence, present_names
from protfad_dist.modalities.views import DOMAIN_ARRAYS

USUAL_SUPPORT = ("domains", "homologue")  # predictions.tsv always has these columns
_PAIRS = {"row": pa.int64(), "term": pa.int32(), "score": pa.float64(), "called": pa.bool_()}
_OUTCOMES = {"row": pa.int64(), "modalities": pa.string(), "reason": pa.string(), "enzyme": pa.float64()}


@dataclass(frozen=True)
class Annotation:
    predictions: pa.Table  # protein, term, score, name, task, domains, homologue: the most specific calls
    proteins: pa.Table  # protein, status, length, modalities, calls, reason, enzyme, notes, description
    scores: pa.Table  # protein, term, score, task: every score from 0.01 if they were asked for, else the calls'
    matches: pa.Table  # entries, starts, ends: one row for each row of `proteins`


class Results(NamedTuple):
    """The compact form, in which a protein is its row in the input, and terms are numbered across the models."""

    pairs: pa.Table
    outcomes: pa.Table  # a row for each protein that was scored

    @classmethod
    def joined(cls, parts: Sequence["Results"]) -> "Results":
        return cls(pa.concat_tables(part.pairs for part in parts), pa.concat_tables(part.outcomes for part in parts))


class Caller:
    """Makes the calls of several models."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self.scorers = scorers
        explanations = (source.explanation for scorer in scorers for source in scorer.sources.values())
        self.support_columns = list(dict.fromkeys([*USUAL_SUPPORT, *filter(None, explanations)]))
        models = [scorer.model for scorer in scorers]
        self._first_terms = offsets([len(model.terms) for model in models])[:-1]
        self._terms = pa.concat_tables(
            model.tables["terms"]
            .select(["term", "name"])
            .append_column("task", pa.repeat(model.card.task, len(model.terms)))
            for model in models
        )

    def no_results(self) -> Results:
        """As when every protein has been rejected."""
        pairs = pa.schema(_PAIRS | dict.fromkeys(self.support_columns, pa.string()))
        outcomes = pa.schema(dict.fromkeys(DOMAIN_ARRAYS, pa.large_list(pa.int32())) | _OUTCOMES)
        return Results(pairs.empty_table(), outcomes.empty_table())

    def call(self, proteins: pa.Table, rows: np.ndarray, found: Sequence[Found], wanted: Wanted) -> Results:
        """`rows` are the proteins' rows in the input, and `found` has the searches of each model."""
        pairs, reasons = [], []
        presence: Presence = {}
        enzyme = pa.nulls(len(proteins), pa.float64())
        for scorer, searched, first_term in zip(self.scorers, found, self._first_terms, strict=True):
            calls = make_calls(scorer, proteins, searched, wanted)
            pairs.append(self._pairs(calls, rows, first_term))
            reasons.append([reason and f"{scorer.model.card.task}: {reason}" for reason in calls.reasons])
            for name, has in scorer.model.blueprint.presence(proteins).items():
                presence[name] = presence.get(name, False) | has
            if calls.enzyme is not None:
                enzyme = pa.array(calls.enzyme.astype(float).round(DECIMALS))
        outcomes = {name: proteins[name] for name in DOMAIN_ARRAYS} | {
            "row": rows,
            "modalities": present_names(presence, len(proteins)),
            "reason": ["; ".join(filter(None, of_protein)) for of_protein in zip(*reasons, strict=True)],
            "enzyme": enzyme,
        }
        return Results(pa.concat_tables(pairs), pa.table(outcomes))

    def assemble(self, listed: pa.Table, results: Results, first_row: int = 0) -> Annotation:
        """`listed` holds the input's rows from `first_row` on, the rejected ones too."""
        pairs = results.pairs.sort_by("row")
        terms = self._terms.take(pairs["term"])
        proteins = listed["protein"].take(pairs["row"].to_numpy() - first_row)
        scores = pa.table({"protein": proteins, "term": terms["term"], "score": pairs["score"], "task": terms["task"]})
        calls = pairs.filter(pairs["called"])
        predictions = scores.add_column(3, "name", terms["name"]).filter(pairs["called"])
        for column in self.support_columns:
            predictions = predictions.append_column(column, calls[column])

        outcome_of_row = np.full(len(listed), -1)
        outcome_of_row[results.outcomes["row"].to_numpy() - first_row] = np.arange(len(results.outcomes))
        is_rejected = outcome_of_row < 0
        outcomes = results.outcomes.take(pa.array(outcome_of_row, mask=is_rejected))
        call_counts = np.bincount(calls["row"].to_numpy() - first_row, minlength=len(listed))
        summary = {
            "protein": listed["protein"],
            "status": np.select([is_rejected, call_counts == 0], ["rejected", "no call"], "annotated"),
            "length": listed["length"],
            "modalities": outcomes["modalities"].fill_null(""),
            "calls": call_counts,
            "reason": pc.coalesce(outcomes["reason"], listed["notes"]),
            "enzyme": outcomes["enzyme"],
            "notes": listed["notes"],
            "description": listed["description"],
        }
        if "file" in listed.column_names:
            summary["file"] = listed["file"]
        matches = {name: list_column(*ragged(outcomes[name])) for name in DOMAIN_ARRAYS}
        return Annotation(predictions, pa.table(summary), scores, pa.table(matches))

    def _pairs(self, calls: Calls, rows: np.ndarray, first_term: int) -> pa.Table:
        call_of_pair = pa.array(np.cumsum(calls.is_call) - 1, mask=~calls.is_call)
        nothing = [""] * int(calls.is_call.sum())
        columns = {
            "row": rows[calls.rows],
            "term": (calls.columns + first_term).astype(np.int32),
            "score": calls.scores,
            "called": calls.is_call,
        }
        for name in self.support_columns:
            columns[name] = pa.array(calls.support.get(name, nothing), pa.string()).take(call_of_pair)
        return pa.table(columns)
