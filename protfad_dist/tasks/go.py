"""The three aspects of the Gene Ontology."""

from collections.abc import Sequence
from dataclasses import dataclass

from protfad_dist.biology.ontology import Ontology
from protfad_dist.tasks.obo import OntologyTask


@dataclass(frozen=True, kw_only=True)
class GoTask(OntologyTask):
    prefix: str = "GO"

    is_gene_ontology = True
    may_be_inferred = True

    def implied_by_go(self, go_term: str, ontology: Ontology) -> Sequence[str]:
        return self.terms_for(go_term, ontology)

    def _above(self, term: str, ontology: Ontology) -> Sequence[str]:
        return ontology.parents.get(term, ())  # the reader keeps only links within an aspect


# The numbers of networks make each aspect take about as long to train.
MOLECULAR_FUNCTION = GoTask("go-mf", "Molecular function", namespace="molecular_function", networks=3)
BIOLOGICAL_PROCESS = GoTask("go-bp", "Biological process", namespace="biological_process", networks=2)
CELLULAR_COMPONENT = GoTask("go-cc", "Cellular component", namespace="cellular_component", networks=5)
ASPECTS = (MOLECULAR_FUNCTION, BIOLOGICAL_PROCESS, CELLULAR_COMPONENT)
ANY_ASPECT = GoTask("go")  # also the task of GO labels where no ontology tells their aspect
