"""The methods that any model should beat. Each uses training labels only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.common.arrays import row_parts
from protfad_dist.evidence.domain_mapping import DomainMapping
from protfad_dist.evidence.interpro2go import by_interpro2go
from protfad_dist.evidence.reference import LabelledProteins
from protfad_dist.evidence.transfer import weighted_share
from protfad_dist.metrics.truth import Scores
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data

LEAST_FREQUENCY = 0.005  # a rarer term passes no threshold in the naive method


class Prediction(NamedTuple):
    terms: list[str]
    scores: Scores  # [proteins, terms]
    separate: Scores | None = None  # for a benchmark's protocol, if parents were raised in `scores`
    threshold: float | None = None  # of its calls, if that was chosen beforehand

    def of(self, proteins: slice) -> "Prediction":
        return self._replace(
            scores=self.scores[proteins], separate=None if self.separate is None else self.separate[proteins]
        )


def baselines(data: Data, training: Labels, rows: np.ndarray, hits: pa.Table | None) -> dict[str, Prediction]:
    """Those whose inputs are there."""
    methods = {}
    if training.labelled.any():
        hierarchy = training.task.hierarchy(training.terms, data.ontology)
        terms = training.benchmark_terms or hierarchy.terms
        labels = training.over(terms) if training.benchmark_terms else training.propagated(hierarchy)
        labels = labels[training.labelled].astype(np.float32)
        frequency = labels.sum(0) / labels.shape[0]
        common = np.flatnonzero(frequency >= min(LEAST_FREQUENCY, frequency.max()))
        naive = np.broadcast_to(frequency[common], (len(rows), len(common)))
        methods["naive"] = Prediction([terms[column] for column in common], naive)
        if hits is not None:
            targets = LabelledProteins(pa.table({"protein": data.ids(training.rows[training.labelled])}), labels)
            bits = targets.weights(data.ids(rows), hits.select(["query", "target", "bitscore"]))
            methods["homology"] = _in_parts(terms, len(rows), lambda part: weighted_share(bits[part], labels))
    if (pairs := data.table("interpro2go")) is not None and data.ontology:
        table = by_interpro2go(pairs, training.task, data.ontology)
        if terms := sorted(table["term"].unique().to_pylist()):
            mapping = DomainMapping(table, terms)
            entries = data.index["entries"].take(rows)
            methods["interpro2go"] = _in_parts(terms, len(rows), lambda part: mapping.score(entries[part]).scores[0])
    return methods


def _in_parts(terms: list[str], proteins: int, score: Callable[[slice], np.ndarray]) -> Prediction:
    return Prediction(terms, sparse.vstack([sparse.csr_array(score(part)) for part in row_parts(proteins, len(terms))]))
