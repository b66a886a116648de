"""A unit of work, which becomes one shard, and the receipt that says it is done."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ValidationError

from protfad_dist.common.files import digest
from protfad_dist.common.storage import Store
from protfad_dist.embedders.embedder import Embedder
from protfad_dist.formats.structures import StructureFile
from protfad_dist.modalities.modality import Modality
from protfad_dist.shards.manifest import FORMAT, StoredFile
from protfad_dist.shards.writer import is_intact


@dataclass(frozen=True)
class SequenceModel:
    """The embedder of a job, not yet loaded."""

    embedder: Embedder
    fingerprint: str
    blocks: bool  # block sums are wanted


@dataclass(frozen=True)
class Unit:
    """The proteins whose md5 starts with `bits`. Identical sequences thus meet, and are embedded once."""

    bits: str
    proteins: list[str]
    sequences: list[str]
    md5: list[str]
    taxa: np.ndarray  # 0 if unknown
    matches: np.ndarray  # [4, matches]: place of the protein, entry, start, end
    given_vectors: dict[int, np.ndarray]  # from the user's files of embeddings, by place
    structures: dict[int, list[StructureFile]]
    model: SequenceModel | None  # None if no protein needs one
    modalities: Mapping[type[Modality], str]  # of plug-ins, which add an array each, with their fingerprints
    embedded: tuple[dict[str, np.ndarray], int] | None = None  # by a GPU, ahead: vectors, and residues computed

    @property
    def key(self) -> str:
        return digest(
            [FORMAT, self.bits, self.proteins, self.md5, list(self.given_vectors)],
            [self.model.fingerprint, self.model.blocks] if self.model else None,
            [(modality.name, fingerprint) for modality, fingerprint in self.modalities.items()],
            {place: [(file.names, file.fingerprint) for file in files] for place, files in self.structures.items()},
            *(array.tobytes() for array in (self.taxa, self.matches, *self.given_vectors.values())),
        )


class Receipt(BaseModel):
    key: str
    shard: StoredFile
    width: int  # of the sequence vectors; 0 if there are none
    embedded: list[bool]
    structure_residues: list[int]
    notes: dict[int, str]
    computed_residues: int  # that the embedder ran on

    def write(self, store: Store) -> None:
        store.write(receipt_file(self.key), self.model_dump_json().encode())

    @classmethod
    def find(cls, store: Store, key: str) -> "Receipt | None":
        """The receipt of an earlier run, if its shard is still whole."""
        try:
            receipt = cls.model_validate_json(store.read(receipt_file(key)) or b"")
        except ValidationError:
            return None
        return receipt if is_intact(store, receipt.shard) else None


def receipt_file(key: str) -> str:
    return f"cache/receipts/{key}.json"
