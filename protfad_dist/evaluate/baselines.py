"""The methods that any model should beat. Each uses training labels only."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.bio.mappings import by_interpro2go
from protfad_dist.bio.ontology import Hierarchy
from protfad_dist.predict.sources import Donors
from protfad_dist.predict.transfer import DomainMapping, weighted_share
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data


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
    if (pairs := data.table("interpro2go")) is not None and data.ontology:
        mapping = by_interpro2go(pairs, training.task, data.ontology)
        if terms := sorted(mapping["term"].unique().to_pylist()):
            scores = DomainMapping(mapping, terms)(data.index["entries"].take(rows)).scores[0]
            methods["interpro2go"] = Prediction(terms, scores)
    return methods
