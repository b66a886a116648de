"""A trained model: one self-contained folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from torch import Tensor

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.compute.device import default_device
from protfad_dist.config.schema import Network, Source, Structure
from protfad_dist.modalities.batches import Layout
from protfad_dist.models.bundle import read_bundle, under, write_bundle
from protfad_dist.models.protfad import ProtFAD, Shape
from protfad_dist.shards.manifest import Embedder
from protfad_dist.tasks.task import LabelEvidence, evidence_caveat, headline_metric

FORMAT = 1
NAME = "model.json"
MAPPINGS = ("interpro2go", "names")


class Card(BaseModel):
    """`model.json`."""

    format: int = FORMAT
    release: str
    identity: str  # digest of the data and the settings
    task: str
    single_label: bool
    official: bool  # its vocabulary is a benchmark's
    gated: bool  # its last output says whether a protein is an enzyme
    shape: Shape
    network: Network
    structure: Structure
    members: int  # networks, whose probabilities are averaged
    mapped_terms: int = 0  # the last so many terms come from a mapping, and the networks have no outputs for them
    sources: list[Source]
    method: Literal["mean", "stack"]
    neighbours: int = 0  # k
    threshold: float = 0.5
    enzyme_threshold: float = 0
    enzyme_weights: tuple[float, float, float] = (1, 0, 0)  # see `enzyme_chance`
    embedder: Embedder | None
    text_model: str | None
    ontology_version: str | None
    data_digest: str
    leaked: bool  # its priors counted validation or test proteins
    evidence: LabelEvidence = "unknown"  # of the labels that it learnt and was validated on
    outside_embeddings: bool = False  # its domain embeddings were pretrained on other data
    recipe: dict[str, Any]
    validation: dict[str, float] = {}
    history: list[dict[str, float]] = []
    pretraining_history: list[dict[str, float]] = []
    notes: list[str] = []
    run_id: str | None = None

    @property
    def metric(self) -> str:
        return headline_metric(self.single_label)

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its validation figures."""
        caveat = evidence_caveat(self.task, self.evidence)
        return [caveat] if caveat else []


@dataclass(frozen=True)
class Model:
    """Its tables are:

    terms      term, name, parents, frequency: one row for each output
    domains    entry, row: the entries that it uses, and their rows in the domain table
    entries    entry, name
    reference  protein, entries, terms, annotations, embedding: the training proteins, if a source transfers from them
    sequences  protein, sequence: all training proteins, if homology is a source
    seen       protein, md5, role: every protein whose labels shaped it

    and a mapping (entry, term, scores) for each of the sources `interpro2go` and `names`.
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
    def layout(self) -> Layout:
        return layout_of(self.card.shape, self.tables["domains"], self.card.structure)

    @cached_property
    def networks(self) -> list[ProtFAD]:
        networks = [ProtFAD(self.card.shape, self.card.network, self.card.structure) for _ in range(self.card.members)]
        for number, network in enumerate(networks):
            network.load_state_dict(under(self.tensors, f"network.{number}."), assign=True)
            network.to(default_device()).eval()
        return networks

    def consistent(self, scores: np.ndarray) -> np.ndarray:
        """No parent below its child."""
        columns = self.hierarchy.columns(self.terms)
        return self.hierarchy.propagate(scores[:, np.argsort(columns)])[:, columns]

    def save(self, folder: Path, documents: Mapping[str, str] | None = None) -> list[str]:
        """Gives the names of its files."""
        return write_bundle(folder / NAME, self.card.model_dump(mode="json"), self.tables, self.tensors, documents)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        record, tables, tensors = read_bundle(folder / NAME, FORMAT, "a folder made by `protfad train`")
        return cls(Card.model_validate(record), tables, tensors)


def layout_of(shape: Shape, domains: pa.Table, structure: Structure) -> Layout:
    entries, rows = (domains[name].to_numpy() if shape.domain_rows else None for name in ("entry", "row"))
    return Layout(shape.sequence_width, entries, rows, tuple(structure.radii) if shape.structure else (), shape.signals)
