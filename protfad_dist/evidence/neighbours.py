"""Domain-PFP's predictor: a vote of the training proteins whose mean domain embedding is nearest."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from protfad_dist.evidence.nearest import Neighbours
from protfad_dist.evidence.source import Evidence, Source, TrainingSet, Validation
from protfad_dist.evidence.transfer import mean_rows
from protfad_dist.models.trained import Stored

CHOICES_OF_K = [1, 3, 10, 30, 100, 300, 1000]


class NeighbourSource(Source):
    name = "neighbours"
    reads_domains = True
    transfers = True

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        if training.domain_vectors is None or not training.blueprint.shape.domain_rows:
            return "there are no pretrained domain embeddings"
        return None

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        assert training.domain_vectors is not None
        return {"table": training.domain_vectors.clone()}

    def tune(self, validation: Validation) -> Stored:
        if k := self.session.settings.blend.neighbours:
            return {"k": np.array(k)}
        tallies = {k: validation.new_tally() for k in CHOICES_OF_K}
        for part, proteins in validation.parts:
            for tally, vote in zip(tallies.values(), self._votes(proteins, CHOICES_OF_K), strict=True):
                tally.add(part, vote.scores[0])
        return {"k": np.array(max(tallies, key=lambda k: tallies[k].headline()))}

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        return self._votes(proteins, [int(self.stored["k"])])[0]

    def _votes(self, proteins: pa.Table, choices: list[int]) -> list[Evidence]:
        """The evidence for each choice of k."""
        has_domains, vectors = self._vectors(proteins)
        rows, weights = self._neighbours.nearest(vectors, max(choices))
        strength = np.zeros(len(proteins))
        strength[has_domains] = weights[:, 0] / (1 + weights[:, 0])
        votes = []
        for k in choices:
            scores = np.zeros((len(proteins), len(self.model.terms)), np.float32)
            scores[has_domains] = self._neighbours.vote(rows[:, :k], weights[:, :k])
            votes.append(Evidence([scores], strength))
        return votes

    def _vectors(self, proteins: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Which proteins have a known domain, and the vectors of those."""
        domains = self.reference.domains_of(proteins)
        has_domains = np.diff(domains.indptr) > 0
        return has_domains, mean_rows(domains[has_domains], self.stored["table"].numpy())

    @cached_property
    def _neighbours(self) -> Neighbours:
        has_domains, vectors = self._vectors(self.reference.labelled.table)
        return Neighbours(vectors, self.reference.labelled.labels[has_domains])
