"""What a task is: which labels are its terms, how they are linked, how it is judged, and what it is called."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from protfad_dist.biology.ontology import Hierarchy, Ontology
from protfad_dist.common.plugins import Registry

Metric = Literal["fmax", "accuracy", "macro_f1", "mcc"]
# How the labels of a task are known. `stated` labels have no evidence codes, and the user vouches for them.
LabelEvidence = Literal["experimental", "stated", "inferred", "unknown"]

TASKS: Registry["Task"] = Registry(
    "task",
    {
        "go-mf": "protfad_dist.tasks.go:MOLECULAR_FUNCTION",
        "go-bp": "protfad_dist.tasks.go:BIOLOGICAL_PROCESS",
        "go-cc": "protfad_dist.tasks.go:CELLULAR_COMPONENT",
        "ec": "protfad_dist.tasks.enzymes:EC",
        "fold": "protfad_dist.tasks.classes:FOLD",
        "reaction": "protfad_dist.tasks.classes:REACTION",
        "class": "protfad_dist.tasks.classes:CLASS",
    },
    reserved=["go", "annotation"],
)


@dataclass(frozen=True)
class Task:
    """A flat task whose terms are its labels as they stand. Subclasses choose labels, and link them.

    Every method gets the ontologies that the data was featurized with; None if there were none.
    """

    registry: ClassVar[Registry["Task"]] = TASKS

    name: str  # as `--task` takes it
    title: str = ""  # as reports show it
    _: KW_ONLY
    single_label: bool | None = False  # None: true if no training protein has two labels
    single_label_metric: Metric = "accuracy"  # chooses the epoch and heads the report; with several labels, Fmax does
    least_proteins: int | None = None  # that a term needs to be learnt; None: 3, or 10 in larger data
    networks: int = 1  # that the preset `best` averages

    # What only some kinds of task have.
    is_flat: ClassVar[bool] = True  # it is also judged class by class
    needs_ontology: ClassVar[bool] = False
    is_gene_ontology: ClassVar[bool] = False  # GO annotations of any evidence are then learnt on the side
    has_gate: ClassVar[bool] = False  # a protein without a label lacks every term, and one output learns that
    may_be_inferred: ClassVar[bool] = False  # public labels are often made from the domains that a model reads

    def terms_for(self, label: str, ontology: Ontology | None) -> Sequence[str]:
        """The terms of this task that a label in a user's file stands for; none if it belongs to another task."""
        return [label]

    def parents(self, term: str, ontology: Ontology | None) -> Sequence[str]:
        """The terms directly above one, less any root. A protein that has a term has its parents too."""
        return ()

    def is_informative(self, term: str, ontology: Ontology | None) -> bool:
        """False for a term that says nothing, such as a root. It is neither learnt nor judged."""
        return True

    def term_name(self, term: str, ontology: Ontology | None) -> str:
        return ontology.names.get(term, "") if ontology else ""

    def implied_by_go(self, go_term: str, ontology: Ontology) -> Sequence[str]:
        """The terms of this task that follow from a current GO term. InterPro2GO reaches a task through these."""
        return ()

    def hierarchy(self, terms: Iterable[str], ontology: Ontology | None) -> Hierarchy:
        """These terms with all their ancestors."""
        return Hierarchy.over(terms, lambda term: self.parents(term, ontology))

    def metric(self, single_label: bool) -> Metric:
        return self.single_label_metric if single_label else "fmax"

    def caveats(self, evidence: LabelEvidence) -> list[str]:
        """What must stand beside every figure, if the labels could flatter a model that reads domains."""
        if evidence == "experimental" or not self.may_be_inferred:
            return []
        if evidence == "stated":
            return [f"The {self.name} labels have no evidence codes; they were stated to be experimental."]
        kind = "are of unknown evidence, and may be" if evidence == "unknown" else "are not all experimental: some are"
        return [f"The {self.name} labels {kind} inferred from sequence or domains, which flatters these figures."]
