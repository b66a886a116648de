"""Pretrained domain embeddings, as a folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from pydantic import BaseModel

from protfad_dist.config.schema import Pretraining
from protfad_dist.models.bundle import read_bundle, write_bundle
from protfad_dist.models.fad import PriorModel

FORMAT = 1
NAME = "embeddings.json"


class Record(BaseModel):
    format: int = FORMAT
    identity: str  # digest of the priors, the texts and the settings
    settings: Pretraining
    text_width: int
    data_digest: str | None = None  # of the data that they were pretrained on
    history: list[dict[str, float]]


@dataclass(frozen=True)
class Pretrained:
    record: Record
    model: PriorModel
    entries: np.ndarray  # the sorted InterPro numbers of its rows
    terms: pa.Table  # term, name
    seen: pa.Table  # protein and md5 of all that the priors counted

    @property
    def table(self) -> torch.Tensor:
        return self.model.domains.detach()

    @torch.no_grad()
    def probabilities(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """p(term | domain) for pairs of rows and term columns."""
        parts = zip(torch.tensor(rows).split(8192), torch.tensor(columns).split(8192), strict=True)
        return torch.cat([self.model.probability(*part) for part in parts]).clamp(0, 1).numpy()

    def save(self, folder: Path) -> None:
        tables = {"domains": pa.table({"entry": self.entries}), "terms": self.terms, "seen": self.seen}
        write_bundle(folder / NAME, self.record.model_dump(mode="json"), tables, self.model.state_dict())

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        stored, tables, tensors = read_bundle(folder / NAME, FORMAT, "a folder made by `protfad pretrain`")
        record = Record.model_validate(stored)
        model = PriorModel(len(tensors["domains"]), len(tensors["terms"]), record.text_width, record.settings)
        model.load_state_dict(tensors)
        return cls(record, model.eval(), tables["domains"]["entry"].to_numpy(), tables["terms"], tables["seen"])
