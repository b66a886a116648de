"""Terms and their ancestors. Roots are left out throughout, since predicting one says nothing."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.common.arrays import offsets, ragged
from protfad_dist.common.errors import InputError


class Ontology:
    """Look-ups over the table that `read_obo` returns."""

    def __init__(self, table: pa.Table) -> None:
        self._table, self._live = table, table.filter(~pc.field("obsolete"))
        self.version = (table.schema.metadata or {}).get(b"version", b"").decode()

    @cached_property
    def names(self) -> dict[str, str]:
        return self._by_term("name")

    @cached_property
    def namespaces(self) -> dict[str, str]:
        return self._by_term("namespace")

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return self._lists("parents")

    @cached_property
    def synonyms(self) -> dict[str, tuple[str, ...]]:
        return self._lists("synonyms")

    @cached_property
    def enzymes(self) -> dict[str, list[str]]:
        """The EC numbers that each term refers to, from the third level on."""
        return {term: [n for n in own if is_informative(n, "ec", None)] for term, own in self._lists("ec").items()}

    @cached_property
    def _successors(self) -> dict[str, list[str]]:
        successors: dict[str, list[str]] = {}
        for row in self._table.select(["term", "alt_ids", "replaced_by"]).to_pylist():
            successors |= {alternative: [row["term"]] for alternative in row["alt_ids"]}
            if row["replaced_by"]:
                successors[row["term"]] = row["replaced_by"]
        return successors

    @cached_property
    def _terms(self) -> list[str]:
        return list(self._live["term"].to_pylist())

    def _by_term(self, column: str) -> dict[str, str]:
        return dict(zip(self._terms, self._live[column].to_pylist(), strict=True))

    def _lists(self, column: str) -> dict[str, tuple[str, ...]]:
        """As tuples, since so many lists would set off a full garbage collection."""
        values, lengths = ragged(self._live[column])
        flat, spans = tuple(values), pairwise(offsets(lengths).tolist())
        return {term: flat[start:stop] for term, (start, stop) in zip(self._terms, spans, strict=True)}

    def current(self, term: str, depth: int = 8) -> list[str]:
        """The live terms that an id stands for: itself, or what it was merged into or replaced by."""
        if term in self.parents:
            return [term]
        return [live for new in self._successors.get(term, []) if depth for live in self.current(new, depth - 1)]


class Hierarchy:
    """Some terms with all their ancestors, numbered so that parents come first."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        try:
            self.terms = list(
                TopologicalSorter({term: sorted(parents[term]) for term in sorted(parents)}).static_order()
            )
        except CycleError as error:
            raise InputError(f"the ontology has a cycle ({' > '.join(error.args[1])}); use go-basic.obo") from None
        self.column = {term: column for column, term in enumerate(self.terms)}
        self.parents = [[self.column[parent] for parent in parents[term]] for term in self.terms]

    @classmethod
    def over(cls, terms: Iterable[str], task: str, ontology: Ontology | None) -> "Hierarchy":
        """GO terms are linked by the ontology, and EC numbers by their third level. Other labels are flat."""
        found: dict[str, list[str]] = {}
        pending = list(terms)
        while pending:
            term = pending.pop()
            if term in found:
                continue
            if task == "ec":
                group = term.rpartition(".")[0] + ".-"
                found[term] = [] if term == group else [group]
            elif task.startswith("go") and ontology:
                found[term] = [parent for parent in ontology.parents.get(term, []) if ontology.parents.get(parent)]
            else:
                found[term] = []
            pending += found[term]
        return cls(found)

    def __len__(self) -> int:
        return len(self.terms)

    def columns(self, terms: Iterable[str]) -> np.ndarray:
        """-1 for a term that is not here."""
        return np.array([self.column.get(term, -1) for term in terms], dtype=np.int64)

    @cached_property
    def links(self) -> sparse.csr_array:
        """[term, parent]"""
        children = np.repeat(np.arange(len(self)), [len(parents) for parents in self.parents])
        parents = np.array([parent for parents in self.parents for parent in parents], dtype=np.int64)
        return incidence(children, parents, (len(self), len(self)))

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """[term, ancestor], each term being its own."""
        reach = self.links + sparse.eye_array(len(self), dtype=bool, format="csr")
        while (further := reach @ reach).nnz > reach.nnz:
            reach = further
        return reach

    def propagate(self, scores: np.ndarray, copy: bool = True) -> np.ndarray:
        """Raise each column of `scores` [proteins, terms] to the greatest of its descendants."""
        by_term = np.array(scores.T, order="C", copy=copy)
        for child in reversed(range(len(self))):
            for parent in self.parents[child]:
                np.maximum(by_term[parent], by_term[child], out=by_term[parent])
        return by_term.T


def is_informative(term: str, task: str, ontology: Ontology | None) -> bool:
    """False for a GO root, and for an EC number that stops before its third level."""
    if task == "ec":
        return term.count(".") == 3 and term.split(".")[2] != "-"
    return not (task.startswith("go") and ontology and ontology.parents.get(term) == ())


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A boolean matrix of the given pairs. Repeats count once, and a pair with a negative member is left out."""
    keep = (rows >= 0) & (columns >= 0)
    return sparse.csr_array((np.ones(int(keep.sum()), bool), (rows[keep], columns[keep])), shape=shape)


def co_occurrence(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """[i, j]: the number of rows that have column i in one `incidence` matrix and column j in the other."""

    def counting(matrix: sparse.csr_array) -> sparse.csr_array:  # `astype` would sort each row, and keep 64-bit indices
        return sparse.csr_array(
            (matrix.data.astype(np.float32), *sparse.safely_cast_index_arrays(matrix)), shape=matrix.shape
        )

    return (counting(second).T.tocsr() @ counting(first)).T.tocsr()
