"""The labels of a task, as matrices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import positions
from protfad_dist.common.matrices import incidence
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import Task

ANNOTATION = Task("annotation")  # in the labels table: GO terms of any evidence, which the priors count


def labels_of(data: Data, task: Task, rows: np.ndarray) -> pa.Table:
    """`place` in `rows`, `term` and `date`. Labels of other proteins never leave this function."""
    table = data.table("labels")
    if table is None:
        table = pa.schema(dict.fromkeys(("protein", "task", "term"), pa.string()) | {"date": pa.date32()}).empty_table()
    table = table.filter(pc.field("task") == task.name)
    places = positions(table["protein"], data.ids(rows))
    return table.select(["term", "date"]).append_column("place", pa.array(places)).filter(places >= 0)


class Labels:
    """The labels of some proteins for one task, without those that say nothing."""

    def __init__(self, data: Data, task: Task, rows: np.ndarray, table: pa.Table | None = None) -> None:
        table = labels_of(data, task, rows) if table is None else table
        self.task, self.rows = task, rows
        self.benchmark_terms = data.manifest.vocabulary.get(task.name)
        self.terms: list[str] = sorted(pc.unique(table["term"]).to_pylist())
        self.has_any = np.bincount(table["place"].to_numpy(), minlength=len(rows)) > 0
        if self.benchmark_terms is None:
            self.terms = [term for term in self.terms if task.is_informative(term, data.ontology)]
        self.given = incidence(
            table["place"].to_numpy(), positions(table["term"], self.terms), (len(rows), len(self.terms))
        )

    @property
    def labelled(self) -> np.ndarray:
        return np.diff(self.given.indptr) > 0

    @property
    def single_label(self) -> bool:
        if self.task.single_label is None:
            return bool(self.given.sum(1).max(initial=0) == 1)
        return self.task.single_label

    def over(self, terms: list[str]) -> sparse.csr_array:
        """[proteins, terms], as they stand."""
        pairs = self.given.tocoo()
        return incidence(pairs.row, positions(self.terms, terms)[pairs.col], (len(self.rows), len(terms)))

    def propagated(self, hierarchy: Hierarchy) -> sparse.csr_array:
        """[proteins, hierarchy terms], with all ancestors."""
        return self.over(hierarchy.terms) @ hierarchy.ancestors
