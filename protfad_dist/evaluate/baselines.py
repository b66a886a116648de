"""The methods that any model should beat. Each uses training labels only."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.arrays import positions
from protfad_dist.bio.ontology import Hierarchy, incidence, is_informative
from protfad_dist.predict.sources import Donors
from protfad_dist.predict.transfer import domain_matrix, weighted_share
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import GO_NAMESPACES


class Prediction(NamedTuple):
    terms: list[str]
    scores: np.ndarray  # [proteins, terms]
    separate: np.ndarray | None = None  # for a benchmark's protocol, if parents were raised in `scores`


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
            methods["homology"] = Prediction(terms, weighted_share(bits, labels))
    table, ontology = data.table("interpro2go"), data.ontology
    if table is not None and ontology and training.task in GO_NAMESPACES:
        pairs = [
            (entry, term)
            for entry, given in zip(table["entry"].to_pylist(), table["term"].to_pylist(), strict=True)
            for term in ontology.current(given)
            if ontology.namespaces[term] == GO_NAMESPACES[training.task] and is_informative(term, "go", ontology)
        ]
        hierarchy = Hierarchy.over({term for _, term in pairs}, training.task, ontology)
        entries, row = np.unique([entry for entry, _ in pairs], return_inverse=True)
        mapping = incidence(
            row, positions([term for _, term in pairs], hierarchy.terms), (len(entries), len(hierarchy))
        )
        domains = domain_matrix(data.index["entries"].take(rows), entries, np.arange(len(entries)), len(entries))
        if pairs:
            methods["interpro2go"] = Prediction(
                hierarchy.terms, (domains @ mapping @ hierarchy.ancestors).toarray().astype(np.float32)
            )
    return methods
