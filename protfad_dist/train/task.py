"""What a task is on given data: its proteins, its vocabulary and its targets. All of it from training labels."""

import copy
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy, Ontology
from protfad_dist.common.errors import InputError
from protfad_dist.config.presets import Size
from protfad_dist.metrics.truth import Tally, Truth
from protfad_dist.shards.labels import ANNOTATION, Labels, labels_of
from protfad_dist.shards.reader import Data
from protfad_dist.tasks.task import GO_NAMESPACES, headline_metric

VALIDATION_PROTEINS = 10_000  # more would only cost time


def training_size(data: Data, task: str) -> Size:
    rows = data.rows("train")
    labelled = len(np.unique(labels_of(data, task, rows)["place"]))
    return Size(labelled, int(np.count_nonzero(data.index["structure_residues"].to_numpy()[rows])))


class Task:
    def __init__(
        self, data: Data, name: str, min_proteins: int, annotations: bool = False, other_terms: int = 0
    ) -> None:
        self.name = name
        train, valid = (Labels(data, name, data.rows(split)) for split in ("train", "valid"))
        for split, labels in (("training", train), ("validation", valid)):
            if not labels.labelled.any():
                raise InputError(f"{data.folder}: no {split} protein has a label for {name}. {_advice(data, name)}")
        self.official = train.official is not None
        self.single_label = train.single_label
        # Whether a protein is an enzyme at all is one more output, where both splits show both kinds.
        self.gated = name == "ec" and not self.official and all((~own.has_any).sum() >= 10 for own in (train, valid))
        if train.official is not None:
            self.terms = train.official
        else:
            hierarchy = Hierarchy.over(train.terms, name, data.ontology)
            counts = train.propagated(hierarchy).sum(0)
            self.terms = [term for term, count in zip(hierarchy.terms, counts, strict=True) if count >= min_proteins]
            if not self.terms:
                raise InputError(
                    f"{data.folder}: no {name} term has {min_proteins} training proteins (train.min_proteins)"
                )

        every = self.gated or (self.official and not self.single_label)
        used, targets, self.annotations = train.labelled | every, self.matrix(train, data.ontology), None
        if annotations and name in GO_NAMESPACES and not self.official:
            wider = self.matrix(Labels(data, ANNOTATION, train.rows), data.ontology)
            if wider.nnz > targets.nnz:
                used |= np.diff(wider.indptr) > 0
                self.annotations = wider[used]
        validating, self.notes = valid.rows[valid.labelled | every], list[str]()
        if len(validating) > VALIDATION_PROTEINS:
            self.notes.append(f"Validation uses a random {VALIDATION_PROTEINS:,} of its {len(validating):,} proteins")
            validating = np.sort(np.random.default_rng(0).choice(validating, VALIDATION_PROTEINS, replace=False))
        self.train, self.valid = Labels(data, name, train.rows[used]), Labels(data, name, validating)
        self.truth = Truth(self.valid, self.terms, data.ontology)
        self.targets = targets[used]
        self.others = self._others(data, other_terms, min_proteins) if name in GO_NAMESPACES and other_terms else None

    def widened(self, terms: Iterable[str], ontology: Ontology | None) -> "Task":
        """With these terms after its own. A benchmark's vocabulary is fixed."""
        if self.official or not (further := sorted(set(terms) - set(self.terms))):
            return self
        task = copy.copy(self)
        task.terms = self.terms + further
        task.truth, task.targets = Truth(self.valid, task.terms, ontology), task.matrix(self.train, ontology)
        return task

    def _others(self, data: Data, count: int, min_proteins: int) -> sparse.csr_array | None:
        """[training proteins, the most common annotations that are no terms of the task]"""
        labels = Labels(data, ANNOTATION, self.train.rows)
        hierarchy = Hierarchy.over(labels.terms, "go", data.ontology)
        matrix = labels.propagated(hierarchy)
        counts = matrix.sum(0) * ~np.isin(hierarchy.terms, self.terms)
        columns = np.argsort(-counts, kind="stable")[: min(count, (counts >= min_proteins).sum())]
        return matrix[:, columns] if len(columns) else None

    def matrix(self, labels: Labels, ontology: Ontology | None) -> sparse.csr_array:
        """[proteins, terms]. A benchmark's labels count as they stand; others bring their ancestors."""
        if self.official:
            return labels.over(self.terms)
        hierarchy = Hierarchy.over([*labels.terms, *self.terms], self.name, ontology)
        return labels.propagated(hierarchy)[:, hierarchy.columns(self.terms)]

    def tally(self) -> Tally:
        return Tally(self.truth, self.single_label)

    @property
    def valid_targets(self) -> sparse.csr_array:
        return (self.truth.given if self.official else self.truth.expanded)[:, self.truth.columns]

    def known(self, labels: Labels) -> np.ndarray:
        """The proteins whose terms are known. The others have only annotations, or are no enzymes."""
        return labels.labelled | self.official

    @property
    def outputs(self) -> int:
        """The terms; the terms again, as annotations of any evidence; the enzyme gate."""
        return len(self.terms) * (1 + (self.annotations is not None)) + self.gated

    @property
    def metric(self) -> str:
        return headline_metric(self.single_label)


def _advice(data: Data, name: str) -> str:
    table = data.table("labels")
    tasks = sorted(set(table["task"].unique().to_pylist()) - {ANNOTATION}) if table is not None else []
    if name.startswith("go") and "go" in tasks:
        return "Its GO terms have no aspect: featurize it with --ontology go-basic.obo."
    if name in tasks:
        why = [f"{note}. " for note in data.manifest.notes if note.startswith("No splits were given")]
        return "".join(why) + "The splits need labelled proteins in `train` and in `valid`."
    if name.startswith("go") and (why := [note for note in data.manifest.notes if "--evidence" in note]):
        return why[0]
    return f"It has labels for: {', '.join(tasks)}." if tasks else "Featurize it with --labels."
