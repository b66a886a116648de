"""What the sources share that go from an InterPro entry straight to terms, with no labelled protein.

A mapping is a table of `entry`, `term` and one or more scores. It has the terms' ancestors too.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import Column, offsets, positions
from protfad_dist.evidence.source import Evidence, NothingToLearn, Source, TrainingSet
from protfad_dist.evidence.transfer import domain_matrix, row_maxima
from protfad_dist.models.trained import Stored


class MappingSource(Source):
    reads_domains = True

    @classmethod
    @abstractmethod
    def mapping(cls, training: TrainingSet) -> pa.Table:
        """Entry, term and scores."""

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        mapping = cls.mapping(training)
        if training.task.name in training.data.manifest.vocabulary:  # a benchmark's terms are fixed
            mapping = mapping.filter(positions(mapping["term"], training.terms) >= 0)
        if not len(mapping):
            raise NothingToLearn(f"it leads to no {training.task.name} term")
        return {"mapping": mapping}

    @classmethod
    def further_terms(cls, stored: Stored) -> Iterable[str]:
        return list(stored["mapping"]["term"].unique().to_pylist())

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        return self._mapping.score(proteins["entries"])

    @property
    def further_entries(self) -> np.ndarray:
        return self._mapping.entries

    @cached_property
    def _mapping(self) -> "DomainMapping":
        return DomainMapping(self.stored["mapping"], self.model.terms)


class DomainMapping:
    """The greatest scores that a mapping gives to any of a protein's entries."""

    def __init__(self, table: pa.Table, terms: list[str]) -> None:
        self.entries, rows = np.unique(table["entry"], return_inverse=True)
        cells = rows, positions(table["term"], terms)
        shape = len(self.entries), len(terms)
        self.channels = [sparse.csr_array((scores.to_numpy(), cells), shape) for scores in table.columns[2:]]

    def score(self, entries: Column) -> Evidence:
        domains = domain_matrix(entries, self.entries, np.arange(len(self.entries)), len(self.entries))
        is_mapped = np.diff(domains.indptr) > 0
        return Evidence([row_maxima(domains, channel) for channel in self.channels], is_mapped.astype(np.float32))


def with_terms(found: pa.Table, keys: np.ndarray, terms: Sequence[Sequence[str]], hierarchy: Hierarchy) -> pa.Table:
    """A mapping in which row i of `found`, an entry and scores, stands for `terms[keys[i]]` and their ancestors."""
    columns = hierarchy.columns(term for listed in terms for term in listed)
    bounds = offsets([len(listed) for listed in terms])
    given = sparse.csr_array((np.ones(len(columns), bool), columns, bounds), (len(terms), len(hierarchy)))
    rows, reached = (given @ hierarchy.ancestors)[keys].nonzero()
    pairs = found.take(rows).append_column("term", pa.array(hierarchy.terms, pa.string()).take(reached))
    scores = found.column_names[1:]
    best = pairs.group_by(["entry", "term"], use_threads=False).aggregate([(name, "max") for name in scores])
    return best.rename_columns({f"{name}_max": name for name in scores}).select(["entry", "term", *scores])
