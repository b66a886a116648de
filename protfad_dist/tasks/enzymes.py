"""EC numbers, at their third and fourth level."""

from collections.abc import Sequence
from dataclasses import dataclass

from protfad_dist.biology.ontology import Ontology
from protfad_dist.tasks.task import Task


@dataclass(frozen=True)
class EnzymeTask(Task):
    """A number's parent is its group: 2.7.11.- for 2.7.11.1."""

    is_flat = False
    has_gate = True
    may_be_inferred = True

    def terms_for(self, label: str, ontology: Ontology | None) -> Sequence[str]:
        return [label.removeprefix("EC:")]

    def parents(self, term: str, ontology: Ontology | None) -> Sequence[str]:
        group = term.rpartition(".")[0] + ".-"
        return [] if term == group else [group]

    def is_informative(self, term: str, ontology: Ontology | None) -> bool:
        return term.count(".") == 3 and term.split(".")[2] != "-"

    def implied_by_go(self, go_term: str, ontology: Ontology) -> Sequence[str]:
        return [number for number in ontology.enzymes[go_term] if self.is_informative(number, ontology)]


EC = EnzymeTask("ec", "EC number", least_proteins=3)
