"""The joint result of several models, as the tables that users get."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.annotate.calls import make_calls
from protfad_dist.common.arrays import list_column, offsets, ragged
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.evidence.sources import Relations
from protfad_dist.models.protfad import MODALITIES
from protfad_dist.models.trained import Model

MODALITY_NAMES = [";".join(name for bit, name in enumerate(MODALITIES) if mask >> bit & 1) for mask in range(8)]
_TEXT, _NUMBERS = pa.string(), pa.large_list(pa.int32())
_PAIRS = {"row": pa.int64(), "term": pa.int32(), "score": pa.float64(), "called": pa.bool_()}
_OUTCOMES = {"row": pa.int64(), "modalities": _TEXT, "reason": _TEXT, "enzyme": pa.float64()}
# What `annotate_table` would give for no proteins, as when all have been rejected.
NO_RESULTS = (
    pa.schema(_PAIRS | {"domains": _TEXT, "homologue": _TEXT}).empty_table(),
    pa.schema(_OUTCOMES | dict.fromkeys(("entries", "starts", "ends"), _NUMBERS)).empty_table(),
)


@dataclass(frozen=True)
class Annotation:
    predictions: pa.Table  # protein, term, score, name, task, domains, homologue: the most specific calls
    proteins: pa.Table  # protein, status, length, modalities, calls, reason, enzyme, notes, description
    scores: pa.Table  # protein, term, score, task: every score from 0.01 if they were asked for, else the calls'
    matches: pa.Table  # entries, starts, ends: one row for each row of `proteins`


def annotate_table(
    scorers: Sequence[Scorer],
    proteins: pa.Table,
    rows: np.ndarray,
    relations: Sequence[Relations],
    threshold: float | None,
    all_scores: bool,
) -> tuple[pa.Table, pa.Table]:
    """Pairs and per-protein outcomes, keyed by the proteins' `rows` in the input. Terms are numbered across models."""
    first_term = offsets([len(scorer.model.terms) for scorer in scorers])
    pairs, reasons = [], []
    modalities, enzyme = np.zeros(len(proteins), np.int64), pa.nulls(len(proteins), pa.float64())
    for scorer, own_relations, first in zip(scorers, relations, first_term, strict=False):
        own, summary = make_calls(scorer, proteins, own_relations, threshold, all_scores)
        own = own.set_column(0, "row", pa.array(rows[own["place"].to_numpy()]))
        pairs.append(own.set_column(1, "term", pa.array(own["term"].to_numpy() + first, pa.int32())))
        reasons.append([reason and f"{scorer.model.card.task}: {reason}" for reason in summary["reason"].to_pylist()])
        modalities, enzyme = modalities | summary["modalities"].to_numpy(), pc.coalesce(summary["enzyme"], enzyme)
    outcomes = proteins.select(["entries", "starts", "ends"]).append_column("row", pa.array(rows))
    outcomes = outcomes.append_column("modalities", pa.array(MODALITY_NAMES).take(modalities))
    outcomes = outcomes.append_column(
        "reason", pa.array(["; ".join(filter(None, own)) for own in zip(*reasons, strict=True)])
    )
    return pa.concat_tables(pairs), outcomes.append_column("enzyme", enzyme)


def assemble(models: Sequence[Model], index: pa.Table, first: int, pairs: pa.Table, outcomes: pa.Table) -> Annotation:
    """`index` holds the input's rows from `first` on, the rejected ones too."""
    pairs = pairs.sort_by("row")
    terms = pa.concat_tables(
        model.tables["terms"]
        .select(["term", "name"])
        .append_column("task", pa.repeat(model.card.task, len(model.terms)))
        for model in models
    )
    place = pairs["row"].to_numpy() - first
    named = {
        "protein": index["protein"].take(place),
        "term": terms["term"].take(pairs["term"]),
        "score": pairs["score"],
    }
    scores = pa.table(named | {"task": terms["task"].take(pairs["term"])})
    calls = pairs.filter(pairs["called"])
    predictions = scores.filter(pairs["called"]).add_column(3, "name", terms["name"].take(calls["term"]))
    predictions = predictions.append_column("domains", calls["domains"]).append_column("homologue", calls["homologue"])

    found = np.full(len(index), -1)
    found[outcomes["row"].to_numpy() - first] = np.arange(len(outcomes))
    outcomes = outcomes.take(pa.array(found, mask=found < 0))
    counts = np.bincount(calls["row"].to_numpy() - first, minlength=len(index))
    proteins = {
        "protein": index["protein"],
        "status": pa.array(["rejected", "no call", "annotated"]).take((found >= 0).astype(int) + (counts > 0)),
        "length": index["length"],
        "modalities": outcomes["modalities"].fill_null(""),
        "calls": counts,
        "reason": pc.coalesce(outcomes["reason"], index["notes"]),
        "enzyme": outcomes["enzyme"],
        "notes": index["notes"],
        "description": index["description"],
    }
    if "file" in index.column_names:
        proteins["file"] = index["file"]
    matches = {name: list_column(*ragged(outcomes[name])) for name in ("entries", "starts", "ends")}
    return Annotation(predictions, pa.table(proteins), scores, pa.table(matches))
