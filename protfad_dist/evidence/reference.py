"""The training proteins that a model carries, from which sources transfer labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.common.arrays import Column, list_lengths, owners, positions, ragged
from protfad_dist.common.matrices import incidence
from protfad_dist.evidence.transfer import domain_matrix, partner_weights
from protfad_dist.models.trained import Model


@dataclass(frozen=True)
class LabelledProteins:
    """Training proteins that have something to pass on."""

    table: pa.Table  # protein, entries, and the row among all training proteins
    labels: sparse.csr_array  # [proteins, terms]

    def weights(self, ids: Column, pairs: pa.Table) -> sparse.csr_array:
        """[ids, these proteins], from a table whose columns are one of `ids`, one of these, and a weight."""
        asking, partners, weights = pairs.columns
        places = positions(asking, ids), positions(partners, self.table["protein"])
        return partner_weights(*places, weights.to_numpy(), (len(ids), len(self.table)))


class Reference:
    def __init__(self, model: Model) -> None:
        self._model = model

    @cached_property
    def labelled(self) -> LabelledProteins:
        """With the task's labels."""
        return self._with("terms")

    @cached_property
    def label_sets(self) -> list[LabelledProteins]:
        """The task's labels and then, for a stacked blend, any annotations of other evidence."""
        has_annotations = list_lengths(self._model.tables["reference"]["annotations"]).any()
        if self._model.card.method == "stack" and has_annotations:
            return [self.labelled, self._with("annotations")]
        return [self.labelled]

    def domains_of(self, proteins: pa.Table) -> sparse.csr_array:
        """[proteins, rows of the model's domain table]"""
        entries, rows = (self._model.tables["domains"][name].to_numpy() for name in ("entry", "row"))
        return domain_matrix(proteins["entries"], entries, rows, max(1, self._model.card.shape.domain_rows))

    def _with(self, column: str) -> LabelledProteins:
        reference = self._model.tables["reference"]
        terms, counts = ragged(reference[column])
        table = reference.select(["protein", "entries"]).append_column("row", pa.arange(0, len(reference)))
        table = table.filter(counts > 0)
        counts = counts[counts > 0]
        labels = incidence(owners(counts), terms, (len(counts), len(self._model.terms)))
        return LabelledProteins(table, labels.astype(np.float32))
