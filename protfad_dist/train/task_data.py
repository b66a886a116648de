"""A task on given data: its proteins, its vocabulary and its targets. All of it comes from training labels."""

import copy
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from protfad_dist.common.errors import InputError
from protfad_dist.config.presets import Size
from protfad_dist.config.schema import Training
from protfad_dist.metrics.truth import Tally, Truth
from protfad_dist.shards.labels import ANNOTATION, Labels, labels_of
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import Task
from protfad_dist.tasks.go import ANY_ASPECT

VALIDATION_PROTEINS = 10_000  # more would only cost time
LEAST_UNLABELLED = 10  # in both splits, to learn whether a protein has any term


def training_size(data: Data, task: Task) -> Size:
    rows = data.rows("train")
    labelled = len(np.unique(labels_of(data, task, rows)["place"]))
    return Size(labelled, int(np.count_nonzero(data.index["structure_residues"].to_numpy()[rows])))


class TaskData:
    """`train` and `valid` are the proteins that take part. The matrices below have a row for each of `train`.

    targets       its terms
    annotations   the same terms by annotations of any evidence, if those are learnt too
    other_terms   common GO terms of the other aspects, if those are learnt too
    """

    def __init__(self, data: Data, task: Task, settings: Training) -> None:
        self.task, self.name, self._ontology = task, task.name, data.ontology
        train, valid = (Labels(data, task, data.rows(split)) for split in ("train", "valid"))
        for split, labels in (("training", train), ("validation", valid)):
            if not labels.labelled.any():
                raise InputError(
                    f"{data.folder}: no {split} protein has a label for {task.name}. {_advice(data, task)}"
                )
        self.of_benchmark = train.benchmark_terms is not None
        self.single_label = train.single_label
        self.metric = task.metric(self.single_label)
        has_negatives = all((~labels.has_any).sum() >= LEAST_UNLABELLED for labels in (train, valid))
        self.gated = task.has_gate and has_negatives and not self.of_benchmark
        self.terms = train.benchmark_terms or self._frequent_terms(train, settings.min_proteins)
        if not self.terms:
            least = settings.min_proteins
            raise InputError(f"{data.folder}: no {task.name} term has {least} training proteins (train.min_proteins)")
        self.notes: list[str] = []

        unlabelled_count = self.gated or (self.of_benchmark and not self.single_label)
        used = train.labelled | unlabelled_count
        targets = self.matrix(train)
        self.annotations = None
        if settings.annotations and task.is_gene_ontology and not self.of_benchmark:
            annotations = self.matrix(Labels(data, ANNOTATION, train.rows))
            if annotations.nnz > targets.nnz:
                used |= np.diff(annotations.indptr) > 0
                self.annotations = annotations[used]
        self.targets = targets[used]
        self.train = Labels(data, task, train.rows[used])
        self.valid = Labels(data, task, self._sample(valid.rows[valid.labelled | unlabelled_count]))
        self.truth = Truth(self.valid, self.terms, data.ontology)
        self.other_terms = self._other_terms(data, settings) if task.is_gene_ontology and settings.other_terms else None

    def widened(self, terms: Iterable[str]) -> "TaskData":
        """With these terms after its own. A benchmark's vocabulary is fixed."""
        further = sorted(set(terms) - set(self.terms))
        if self.of_benchmark or not further:
            return self
        wider = copy.copy(self)
        wider.terms = self.terms + further
        wider.truth = Truth(self.valid, wider.terms, self._ontology)
        wider.targets = wider.matrix(self.train)
        return wider

    def matrix(self, labels: Labels) -> sparse.csr_array:
        """[proteins, terms]. A benchmark's labels count as they stand; others bring their ancestors."""
        if self.of_benchmark:
            return labels.over(self.terms)
        hierarchy = self.task.hierarchy([*labels.terms, *self.terms], self._ontology)
        return labels.propagated(hierarchy)[:, hierarchy.columns(self.terms)]

    def tally(self) -> Tally:
        """For scores of the validation proteins."""
        return Tally(self.truth, self.metric)

    @property
    def valid_targets(self) -> sparse.csr_array:
        return (self.truth.given if self.of_benchmark else self.truth.expanded)[:, self.truth.columns]

    def known(self, labels: Labels) -> np.ndarray:
        """The proteins whose terms are known. The others have only annotations, or are no enzymes."""
        return labels.labelled | self.of_benchmark

    @property
    def outputs(self) -> int:
        """Of a network: the terms; the terms again, as annotations of any evidence; and the gate."""
        copies = 1 if self.annotations is None else 2
        return copies * len(self.terms) + (1 if self.gated else 0)

    def _frequent_terms(self, train: Labels, least_proteins: int) -> list[str]:
        hierarchy = self.task.hierarchy(train.terms, self._ontology)
        counts = train.propagated(hierarchy).sum(0)
        return [term for term, count in zip(hierarchy.terms, counts, strict=True) if count >= least_proteins]

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) <= VALIDATION_PROTEINS:
            return rows
        self.notes.append(f"Validation uses a random {VALIDATION_PROTEINS:,} of its {len(rows):,} proteins")
        return np.sort(np.random.default_rng(0).choice(rows, VALIDATION_PROTEINS, replace=False))

    def _other_terms(self, data: Data, settings: Training) -> sparse.csr_array | None:
        labels = Labels(data, ANNOTATION, self.train.rows)
        hierarchy = ANY_ASPECT.hierarchy(labels.terms, data.ontology)
        matrix = labels.propagated(hierarchy)
        counts = np.where(np.isin(hierarchy.terms, self.terms), 0, matrix.sum(0))
        wanted = min(settings.other_terms, (counts >= settings.min_proteins).sum())
        columns = np.argsort(-counts, kind="stable")[:wanted]
        return matrix[:, columns] if len(columns) else None


def _advice(data: Data, task: Task) -> str:
    """Why a split may have no labels, and what to do."""
    table = data.table("labels")
    notes = data.manifest.notes
    tasks = sorted(set(table["task"].unique().to_pylist()) - {ANNOTATION.name}) if table is not None else []
    if task.is_gene_ontology and ANY_ASPECT.name in tasks:
        return "Its GO terms have no aspect: featurize it with --ontology go-basic.obo."
    if task.name in tasks:
        why = [f"{note}. " for note in notes if note.startswith("No splits were given")]
        return "".join(why) + "The splits need labelled proteins in `train` and in `valid`."
    if task.is_gene_ontology and (why := [note for note in notes if "--evidence" in note]):
        return why[0]
    return f"It has labels for: {', '.join(tasks)}." if tasks else "Featurize it with --labels."
