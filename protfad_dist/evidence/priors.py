"""What the training proteins with each of a protein's domains have in common."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.common.matrices import co_occurrence
from protfad_dist.evidence.source import Evidence, Source, TrainingSet
from protfad_dist.evidence.transfer import greatest, row_maxima, weighted_share

DOUBT = 1.0  # proteins' worth of doubt in what a rare domain's few proteins have in common


class PriorSource(Source):
    name = "priors"
    channels = 4  # two for each set of labels
    reads_domains = True
    transfers = True

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        return None if training.blueprint.shape.domain_rows else "no domains are used"

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        domains = self.reference.domains_of(proteins)
        parts = [priors.score(domains) for priors in self._priors]
        return Evidence([scores for part in parts for scores in part.scores], parts[0].strength)

    @cached_property
    def _priors(self) -> list["DomainPriors"]:
        label_sets = self.reference.label_sets
        return [DomainPriors(self.reference.domains_of(proteins.table), proteins.labels) for proteins in label_sets]


class DomainPriors:
    """The share of each domain's proteins that have each term."""

    def __init__(self, domains: sparse.csr_array, labels: sparse.csr_array) -> None:
        self.counts = domains.sum(0)
        both = co_occurrence(domains, labels)
        self.shares = (sparse.diags_array(1 / (self.counts + DOUBT)) @ both).tocsr().astype(np.float32)

    def score(self, domains: sparse.csr_array) -> Evidence:
        """The greatest share among a protein's domains, and a mean that favours its rarer ones."""
        seen = domains.astype(np.float32) @ sparse.diags_array((self.counts > 0).astype(np.float32))
        # A domain of few proteins, such as a family, says more than one of many, such as a fold.
        specific = (seen @ sparse.diags_array(np.maximum(self.counts, 1) ** -0.5)).tocsr()
        scores = [row_maxima(seen.tocsr(), self.shares), weighted_share(specific, self.shares)]
        return Evidence(scores, greatest(specific))
