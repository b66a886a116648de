"""All that a plug-in needs: the four kinds of part, and `register`. docs/extending has a page for each."""

from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import ragged
from protfad_dist.common.plugins import register
from protfad_dist.embedders.embedder import Embedder
from protfad_dist.evidence.source import Evidence, NothingToLearn, Source, TrainingSet, Validation
from protfad_dist.modalities.batches import Packing
from protfad_dist.modalities.domains import DomainModality
from protfad_dist.modalities.modality import Modality
from protfad_dist.modalities.sequence import SequenceModality
from protfad_dist.modalities.structure import StructureModality
from protfad_dist.tasks import OntologyTask, Task

__all__ = [
    "DomainModality",
    "Embedder",
    "Evidence",
    "Modality",
    "NothingToLearn",
    "Ontology",
    "OntologyTask",
    "Packing",
    "SequenceModality",
    "Source",
    "StructureModality",
    "Task",
    "TrainingSet",
    "Validation",
    "ragged",
    "register",
]
