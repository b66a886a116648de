"""Ontologies, and hierarchies of terms with their ancestors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.common.arrays import offsets, ragged
from protfad_dist.common.errors import InputError
from protfad_dist.common.matrices import incidence


class Ontology:
    """Look-ups over the table that `read_obo` returns."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._live = table.filter(~pc.field("obsolete"))
        self._descendants: dict[str, set[str]] = {}

    def version(self, prefix: str) -> str | None:
        """The release of the ontology whose ids have this prefix."""
        metadata = {key.decode(): value.decode() for key, value in (self._table.schema.metadata or {}).items()}
        return metadata.get(f"version {prefix.upper()}", metadata.get("version"))

    def below(self, root: str) -> set[str]:
        """A term with all its descendants."""
        if root not in self._descendants:
            children = defaultdict(list)
            for term, parents in self.parents.items():
                for parent in parents:
                    children[parent].append(term)
            self._descendants[root] = set(Hierarchy.over([root], children.__getitem__).terms)
        return self._descendants[root]

    @cached_property
    def prefixes(self) -> set[str]:
        """Those of its ids, such as GO and HP."""
        return {term.partition(":")[0] for term in self._terms if ":" in term}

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
    def enzymes(self) -> dict[str, tuple[str, ...]]:
        """The EC numbers that each term refers to."""
        return self._lists("ec")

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
        flat = tuple(values)
        spans = pairwise(offsets(lengths).tolist())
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
            raise InputError(
                f"the ontology has a cycle ({' > '.join(error.args[1])}); for GO, use go-basic.obo"
            ) from None
        self.column = {term: column for column, term in enumerate(self.terms)}
        self.parents = [[self.column[parent] for parent in parents[term]] for term in self.terms]

    @classmethod
    def over(cls, terms: Iterable[str], parents_of: Callable[[str], Sequence[str]]) -> "Hierarchy":
        """These terms, and all that `parents_of` leads to."""
        found: dict[str, Sequence[str]] = {}
        pending = list(terms)
        while pending:
            term = pending.pop()
            if term not in found:
                found[term] = parents_of(term)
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
