"""What a source of evidence is: it knows whether it is available, and how to fit, score, explain and store itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse
from torch import Tensor

from protfad_dist.common.arrays import Column
from protfad_dist.common.plugins import Registry
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.reference import Reference
from protfad_dist.metrics.truth import Tally
from protfad_dist.modalities.modality import Blueprint
from protfad_dist.models.trained import Model, Stored
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import Task

Result = TypeVar("Result")

SOURCES: Registry[type["Source"]] = Registry(
    "source",
    {
        "network": "protfad_dist.evidence.network:NetworkSource",
        "homology": "protfad_dist.evidence.homology:HomologySource",
        "priors": "protfad_dist.evidence.priors:PriorSource",
        "neighbours": "protfad_dist.evidence.neighbours:NeighbourSource",
        "embeddings": "protfad_dist.evidence.embeddings:EmbeddingSource",
        "interpro2go": "protfad_dist.evidence.interpro2go:InterPro2GoSource",
        "names": "protfad_dist.evidence.names:EnzymeNameSource",
        "interactions": "protfad_dist.evidence.interactions:InteractionSource",
    },
    reserved=["blend", "vectors"],
)


class NothingToLearn(Exception):
    """`Source.fit` raises this, with the cause, to have the source switched off."""


class Evidence(NamedTuple):
    """What one source says of some proteins."""

    scores: list[np.ndarray]  # each [proteins, terms], from 0 to 1; the first is its answer, and others help the blend
    strength: np.ndarray  # [proteins], from 0 to 1; 0 where it has no answer
    gate: np.ndarray | None = None  # [proteins]: the chance of having any term, if the scores are conditional on that

    def at(self, rows: np.ndarray, columns: np.ndarray) -> "Evidence":
        """One value for each pair of a protein and a term."""
        cells = rows * self.scores[0].shape[1] + columns
        return Evidence([scores.take(cells) for scores in self.scores], self.strength[rows])


@dataclass(frozen=True)
class TrainingSet:
    """What a source may learn from."""

    data: Data
    task: Task
    settings: Settings
    blueprint: Blueprint
    terms: list[str]
    rows: np.ndarray  # in `data`, of the training proteins whose terms are known
    labels: sparse.csr_array  # [rows, terms], with ancestors
    domain_vectors: Tensor | None  # the pretrained domain table
    fit_networks: Callable[[], Stored]

    def proteins(self, columns: list[str] | None = None) -> pa.Table:
        """The proteins of `rows`, in the form that `Source.score` gets."""
        return self.data.proteins(self.rows, columns)


@dataclass(frozen=True)
class Validation:
    """The proteins on which a source may choose its settings."""

    parts: list[tuple[slice, pa.Table]]  # each is small enough to score at once
    new_tally: Callable[[], Tally]


@dataclass
class Session:
    """One job's settings, and what the sources of all its models share."""

    settings: Settings
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """What `make` gives, made only the first time that the key is asked for."""
        if key not in self._made:
            self._made[key] = make()
        result: Result = self._made[key]
        return result


class Source(ABC):
    """Only `name` and `score` are needed. The class methods run in training, and an instance serves a trained model."""

    registry: ClassVar[Registry[type["Source"]]] = SOURCES

    name: ClassVar[str]
    channels: ClassVar[int] = 1  # the most matrices that its evidence has
    reads_domains: ClassVar[bool] = False  # it is then asked again to measure what each domain adds to a call
    transfers: ClassVar[bool] = False  # it uses `self.reference`, so the model must carry the training proteins
    searches: ClassVar[bool] = False  # it has `search`; the blend then also learns to go without it
    on_every_rank: ClassVar[bool] = False  # its `fit` is collective; else only the first rank runs it
    explanation: ClassVar[str | None] = None  # the column of predictions.tsv that `explain` fills

    def __init__(self, model: Model, reference: Reference, session: Session) -> None:
        self.model, self.reference, self.session = model, reference, session

    @cached_property
    def stored(self) -> Stored:
        """What `fit` and `tune` gave. Arrays come back as tensors."""
        return self.model.stored(self.name)

    @classmethod
    def missing_here(cls, settings: Settings) -> str | None:
        """What this machine or this command lacks for it, such as a program; None if nothing."""
        return None

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        """What the data lacks for it; None if nothing."""
        return None

    @classmethod
    def check_inputs(cls, settings: Settings, training: Column, validation: Column) -> None:
        """Before training, raise InputError if a file of the user's does not fit the proteins with these ids."""
        return

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        """Learn, and give what the model is to keep: Arrow tables, tensors and NumPy arrays, by key."""
        return {}

    @classmethod
    def further_terms(cls, stored: Stored) -> Iterable[str]:
        """Terms that it can call although too few training proteins have them, with their ancestors."""
        return ()

    def tune(self, validation: Validation) -> Stored:
        """Choose settings on validation, and give them to be kept as well."""
        return {}

    def announce(self, proteins: Column) -> list[str]:
        """Hear the ids of the whole input before any part of it is scored. Gives lines for the user."""
        return []

    @property
    def search_key(self) -> Hashable:
        """Sources of several models share one search if this is equal."""
        return id(self)

    def search(self, proteins: pa.Table) -> pa.Table:
        """Work with a high fixed cost, done for many proteins at once. The table has `protein` and `sequence`."""
        raise NotImplementedError

    @abstractmethod
    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        """The evidence for each of `self.model.terms`, or only for the first of them, the `terms` of training.

        `found` is what `search` gave for these proteins and others. A protein's evidence must not depend on the others.
        """

    def explain(self, proteins: pa.Table, found: pa.Table | None, rows: np.ndarray, columns: np.ndarray) -> list[str]:
        """A few words on each call that it scores above 0: of the protein in `rows`, and the term in `columns`."""
        return [""] * len(rows)

    @property
    def further_entries(self) -> np.ndarray:
        """InterPro numbers that can change its scores, beside those that the model has embeddings for."""
        return np.empty(0, np.int32)

    def variant_scorer(self, proteins: pa.Table) -> Callable[[pa.Table, np.ndarray], Evidence]:
        """A function that scores copies of these proteins with fewer domains, given the row of each one's original."""
        return lambda variants, originals: self.score(variants, None)
