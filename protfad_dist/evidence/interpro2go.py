"""InterPro2GO: the GO terms that InterPro's curators give to a domain, and the terms that follow from those."""

import numpy as np
import pyarrow as pa

from protfad_dist.biology.ontology import Ontology
from protfad_dist.evidence.domain_mapping import MappingSource, with_terms
from protfad_dist.evidence.source import TrainingSet
from protfad_dist.tasks import Task


class InterPro2GoSource(MappingSource):
    name = "interpro2go"

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        data = training.data
        if training.blueprint.shape.domain_rows and data.ontology and "interpro2go" in data.manifest.tables:
            return None
        return "it needs domains, and data featurized with --interpro2go and --ontology"

    @classmethod
    def mapping(cls, training: TrainingSet) -> pa.Table:
        assert training.data.ontology
        return by_interpro2go(training.data.table("interpro2go"), training.task, training.data.ontology)


def by_interpro2go(pairs: pa.Table, task: Task, ontology: Ontology) -> pa.Table:
    """The mapping of a task, from InterPro2GO's pairs of an entry and a GO term."""

    def implied(given: str) -> list[str]:
        terms = (term for current in ontology.current(given) for term in task.implied_by_go(current, ontology))
        return [term for term in terms if task.is_informative(term, ontology)]

    terms = [implied(given) for given in pairs["term"].to_pylist()]
    found = pa.table({"entry": pairs["entry"], "score": np.ones(len(pairs), np.float32)})
    hierarchy = task.hierarchy((term for listed in terms for term in listed), ontology)
    return with_terms(found, np.arange(len(pairs)), terms, hierarchy)
