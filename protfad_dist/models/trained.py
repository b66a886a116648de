"""A trained model: one self-contained folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import torch
from pydantic import BaseModel
from torch import Tensor

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.compute.device import default_device
from protfad_dist.config.schema import Network, Structure
from protfad_dist.modalities.modality import Blueprint, Shape
from protfad_dist.models.bundle import read_bundle, under, write_bundle
from protfad_dist.models.migrations import migrate_model
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.shards.manifest import VectorOrigin
from protfad_dist.tasks import LabelEvidence, Metric

FORMAT = 2
NAME = "model.json"

Stored = dict[str, Any]  # what one source keeps in a model, by key: Arrow tables and tensors


class Card(BaseModel):
    """`model.json`. It describes the task, so prediction does not need a task's plug-in."""

    format: int = FORMAT
    release: str
    identity: str  # digest of the data and the settings
    task: str
    title: str  # of the task
    metric: Metric
    single_label: bool
    of_benchmark: bool  # its vocabulary is a benchmark's
    gated: bool  # its last output says whether a protein is an enzyme
    shape: Shape
    network: Network
    structure: Structure
    members: int  # networks, whose probabilities are averaged
    mapped_terms: int = 0  # the last so many terms were added by sources, and the networks have no outputs for them
    sources: list[str]
    lacked_here: list[str] = []  # sources that were wanted, and that the machine or the command could not serve
    method: Literal["mean", "stack"]
    threshold: float = 0.5
    enzyme_threshold: float = 0
    enzyme_weights: tuple[float, float, float] = (1, 0, 0)  # see `enzyme_chance`
    embedder: VectorOrigin | None
    features: dict[str, str] = {}  # the fingerprint of what each plug-in modality stored in the shards
    text_model: str | None
    ontology_version: str | None
    data_digest: str
    leaked: bool  # its priors counted validation or test proteins
    evidence: LabelEvidence = "unknown"  # of the labels that it learnt and was validated on
    caveats: list[str] = []  # must stand beside its validation figures
    outside_embeddings: bool = False  # its domain embeddings were pretrained on other data
    recipe: dict[str, Any]
    validation: dict[str, float] = {}
    history: list[dict[str, float]] = []
    pretraining_history: list[dict[str, float]] = []
    notes: list[str] = []
    run_id: str | None = None


@dataclass(frozen=True)
class Model:
    """A card, tables and tensors. What a source keeps is named `SOURCE.KEY`, and these tables belong to all:

    terms      term, name, parents, frequency: one row for each output
    domains    entry, row: the entries that it uses, and their rows in the domain table
    entries    entry, name
    reference  protein, entries, terms, annotations: the training proteins, if a source transfers from them
    seen       protein, md5, role: every protein whose labels shaped it
    """

    card: Card
    tables: dict[str, pa.Table]
    tensors: dict[str, Tensor]

    @cached_property
    def terms(self) -> list[str]:
        return list(self.tables["terms"]["term"].to_pylist())

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(dict(zip(self.terms, self.tables["terms"]["parents"].to_pylist(), strict=True)))

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint(self.card.shape, self.card.network, self.card.structure, self.tables["domains"])

    @cached_property
    def networks(self) -> list[ProtFAD]:
        networks = [ProtFAD(self.blueprint) for _ in range(self.card.members)]
        for number, network in enumerate(networks):
            network.load_state_dict(under(self.tensors, f"network.{number}."), assign=True)
            network.to(default_device()).eval()
        return networks

    def stored(self, source: str) -> Stored:
        return {**under(self.tables, f"{source}."), **under(self.tensors, f"{source}.")}

    def storing(self, source: str, stored: Stored) -> "Model":
        """The model with these tables and tensors kept for a source."""
        named = {f"{source}.{key}": value for key, value in stored.items()}
        tables = {name: value for name, value in named.items() if isinstance(value, pa.Table)}
        tensors = {name: torch.as_tensor(value) for name, value in named.items() if name not in tables}
        return replace(self, tables=self.tables | tables, tensors=self.tensors | tensors)

    def with_card(self, **changes: Any) -> "Model":
        return replace(self, card=self.card.model_copy(update=changes))

    def consistent(self, scores: np.ndarray) -> np.ndarray:
        """The scores [proteins, terms], with no parent below its child."""
        columns = self.hierarchy.columns(self.terms)
        return self.hierarchy.propagate(scores[:, np.argsort(columns)])[:, columns]

    def save(self, folder: Path, documents: Mapping[str, str] | None = None) -> list[str]:
        """Gives the names of its files."""
        return write_bundle(folder / NAME, self.card.model_dump(mode="json"), self.tables, self.tensors, documents)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        record, tables, tensors = read_bundle(folder / NAME, FORMAT, "a folder made by `protfad train`")
        migrate_model(record, tables, tensors)
        return cls(Card.model_validate(record), tables, tensors)
