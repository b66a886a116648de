"""The methods that any model should beat. Each uses training labels only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import row_parts
from protfad_dist.evidence.mappings import by_interpro2go
from protfad_dist.evidence.sources import Donors
from protfad_dist.evidence.transfer import DomainMapping, weighted_share
from protfad_dist.metrics.truth import Scores
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data


class Prediction(NamedTuple):
    terms: list[str]
    scores: Scores  # [proteins, terms]
    separate: Scores | None = None  # for a benchmark's protocol, if parents were raised in `scores`


def baselines(data: Data, training: Labels, rows: np.ndarray, hits: pa.Table | None) -> dict[str, Prediction]:
    """Those whose inputs are there."""
    methods = {}
    if training.labelled.any():
        hierarchy = Hierarchy.over(training.terms, training.task, data.ontology)
        terms = training.official or hierarchy.terms
        labels = training.over(terms) if training.official else training.propagated(hierarchy)
        labels, ids = labels[training.labelled].astype(np.float32), data.ids(training.rows[training.labelled])
        frequency = labels.sum(0) / len(ids)
        common = np.flatnonzero(frequency >= min(0.005, frequency.max()))  # the rest pass no threshold
        naive = np.broadcast_to(frequency[common], (len(rows), len(common)))
        methods["naive"] = Prediction([terms[column] for column in common], naive)
        if hits is not None:
            bits = Donors(pa.table({"protein": ids}), labels).hit_weights(data.ids(rows), hits, "bitscore")
            methods["homology"] = _in_parts(terms, len(rows), lambda part: weighted_share(bits[part], labels))
    if (pairs := data.table("interpro2go")) is not None and data.ontology:
        mapping = by_interpro2go(pairs, training.task, data.ontology)
        if terms := sorted(mapping["term"].unique().to_pylist()):
            mapped, entries = DomainMapping(mapping, terms), data.index["entries"].take(rows)
            methods["interpro2go"] = _in_parts(terms, len(rows), lambda part: mapped(entries[part]).scores[0])
    return methods


def _in_parts(terms: list[str], proteins: int, score: Callable[[slice], np.ndarray]) -> Prediction:
    return Prediction(terms, sparse.vstack([sparse.csr_array(score(own)) for own in row_parts(proteins, len(terms))]))
