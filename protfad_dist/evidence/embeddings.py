"""A vote of the training proteins with the nearest sequence vectors."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import ragged
from protfad_dist.evidence.nearest import Neighbours
from protfad_dist.evidence.source import Evidence, Source, TrainingSet
from protfad_dist.models.trained import Stored

VOTERS = 30
SHARPNESS = 4  # a voter's weight is its closeness, relative to the nearest one's, to this power


class EmbeddingSource(Source):
    name = "embeddings"
    channels = 2  # one for each set of labels
    transfers = True

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        return None if training.blueprint.shape.sequence_width else "no sequence vectors are used"

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        return {"vectors": training.data.proteins(training.data.rows("train"), ["embedding"])}

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        has_vector, queries = self._standardised(proteins)
        channels = []
        strength = np.zeros(len(proteins))
        for neighbours in self._neighbours:
            rows, weights = neighbours.nearest(queries, VOTERS)
            scores = np.zeros((len(proteins), len(self.model.terms)), np.float32)
            scores[has_vector] = neighbours.vote(rows, (weights / weights[:, :1]) ** SHARPNESS)
            channels.append(scores)
            strength[has_vector] = np.maximum(strength[has_vector], weights[:, 0] / (1 + weights[:, 0]))
        return Evidence(channels, strength)

    def _standardised(self, proteins: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Which proteins have a vector, and those vectors, scaled so that unrelated ones are about 1 apart."""
        values, sizes = ragged(proteins["embedding"])
        mean, spread = self._scale
        return sizes > 0, (values.reshape(-1, len(mean)) - mean) / spread

    @cached_property
    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        width = self.model.card.shape.sequence_width
        vectors = ragged(self.stored["vectors"]["embedding"])[0].reshape(-1, width).astype(np.float32)
        return vectors.mean(0), vectors.std(0) * (2 * width) ** 0.5 + 1e-6

    @cached_property
    def _neighbours(self) -> list[Neighbours]:
        has_vector, vectors = self._standardised(self.stored["vectors"])
        vector_of_row = np.cumsum(has_vector) - 1
        searches = []
        for voters in self.reference.label_sets:
            rows = voters.table["row"].to_numpy()
            usable = has_vector[rows]
            searches.append(Neighbours(vectors[vector_of_row[rows[usable]]], voters.labels[usable]))
        return searches
