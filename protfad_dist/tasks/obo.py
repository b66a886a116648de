"""Any ontology in OBO format as a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from protfad_dist.biology.ontology import Ontology
from protfad_dist.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class OntologyTask(Task):
    """The terms whose ids have one prefix, linked by `is_a` and `part_of`. Merged and replaced ids become current."""

    prefix: str  # such as HP
    namespace: str | None = None  # only the terms of this namespace
    root: str | None = None  # only the terms below this one

    is_flat = False
    needs_ontology = True

    def terms_for(self, label: str, ontology: Ontology | None) -> Sequence[str]:
        if ontology is None:
            return [label] if self._has_prefix(label) else []
        return [term for term in ontology.current(label) if self._holds(term, ontology)]

    def parents(self, term: str, ontology: Ontology | None) -> Sequence[str]:
        if ontology is None:
            return ()
        return [parent for parent in self._above(term, ontology) if self._above(parent, ontology)]

    def is_informative(self, term: str, ontology: Ontology | None) -> bool:
        return ontology is None or term not in ontology.parents or bool(self._above(term, ontology))

    def _above(self, term: str, ontology: Ontology) -> Sequence[str]:
        """A term's parents in this task, a root included."""
        return [parent for parent in ontology.parents.get(term, ()) if self._holds(parent, ontology)]

    def _holds(self, term: str, ontology: Ontology) -> bool:
        in_namespace = self.namespace is None or ontology.namespaces[term] == self.namespace
        return self._has_prefix(term) and in_namespace and (self.root is None or term in ontology.below(self.root))

    def _has_prefix(self, term: str) -> bool:
        return term.partition(":")[0].lower() == self.prefix.lower()
