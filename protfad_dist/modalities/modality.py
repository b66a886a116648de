"""What a modality is, and which ones a network reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import list_lengths
from protfad_dist.common.code import function_digest
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest
from protfad_dist.common.plugins import Registry
from protfad_dist.config.schema import Network, Structure
from protfad_dist.shards.samples import ARRAYS

if TYPE_CHECKING:
    from torch import nn

    from protfad_dist.modalities.batches import Packing
    from protfad_dist.shards.reader import Data
MODALITIES: Registry[type["Modality"]] = Registry(
    "modality",
    {
        "sequence": "protfad_dist.modalities.sequence:SequenceModality",
        "domains": "protfad_dist.modalities.domains:DomainModality",
        "structure": "protfad_dist.modalities.structure:StructureModality",
    },
    reserved=[*ARRAYS, "protein", "labels", "projectors", "norms", "hidden", "hidden_norm", "output", "taxa"],
)

BUILT_IN_WEIGHT = 7  # of the three together, whether they are switched on or not

Presence = dict[str, np.ndarray]  # for each modality, which proteins have it


class Modality(ABC):
    """One kind of input to the network: how it is stored, packed into a batch and encoded.

    A subclass of a built-in modality takes that one's place, which is how to give it another encoder.
    """

    registry: ClassVar[Registry[type["Modality"]]] = MODALITIES

    name: ClassVar[str]
    replaces: ClassVar[str | None] = None  # the built-in modality whose place it has
    reads: ClassVar[tuple[str, ...]] = ()  # the built-in arrays of the shards that it is made from
    version: ClassVar[str] = "1"  # change it when the features change by anything but an edit of `featurize`
    weight: ClassVar[int] = 1  # tells the blend how much the network lacks without it

    def __init__(self, blueprint: "Blueprint") -> None:
        self.blueprint = blueprint

    @classmethod
    def featurize(cls, sequence: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Numbers to store with one protein, under this modality's name; None if the protein has none.

        It runs on Ray's actors, with the protein's other arrays. A modality that stores nothing leaves it out.
        """
        return None

    @classmethod
    def fingerprint(cls) -> str:
        """Equal only if what `featurize` gives is. Shards and trained models refuse any other."""
        return digest(cls.version, function_digest(cls.featurize))

    @classmethod
    def stores_features(cls) -> bool:
        return cls.featurize.__func__ is not Modality.featurize.__func__  # type: ignore[attr-defined]

    @property
    def arrays(self) -> tuple[str, ...]:
        """Without these, a protein lacks the modality."""
        return (self.name,) if self.stores_features() else self.reads

    def has(self, proteins: pa.Table) -> np.ndarray:
        """Which proteins have it. One that reads no array needs only the residues."""
        if self.arrays:
            return list_lengths(proteins[self.arrays[0]]) > 0
        return np.array([bool(sequence) for sequence in proteins["sequence"].to_pylist()], bool)

    @abstractmethod
    def collate(self, proteins: pa.Table, packing: "Packing") -> Any:
        """The encoder's input for a batch: a tensor, or a tuple or dictionary of them. It runs on the CPU.

        Proteins without the modality, and empty ones that pad the batch, need finite values, which are then ignored.
        """

    @abstractmethod
    def encoder(self) -> "nn.Module":
        """A new module with an attribute `width`, which turns what `collate` gives into [proteins, width]."""


@dataclass(frozen=True)
class Shape:
    """What the data decides about a network. A zero switches that modality off."""

    outputs: int
    sequence_width: int
    domain_rows: int
    domain_width: int
    structure: bool
    taxa: tuple[int, ...] = ()  # NCBI ids
    signals: bool = False


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to build a network and its batches."""

    shape: Shape
    network: Network
    structure: Structure
    domains: pa.Table  # `entry`, sorted, and its `row` in the domain table

    @cached_property
    def modalities(self) -> dict[str, Modality]:
        """Those that are switched on, by their place in the network."""
        switches = {
            "sequence": self.shape.sequence_width,
            "domains": self.shape.domain_rows,
            "structure": self.shape.structure,
        }
        kinds = {name: MODALITIES.get(name) for name, is_on in switches.items() if is_on}
        for plug_in in map(MODALITIES.get, self.network.modalities):
            if plug_in.replaces is None or plug_in.replaces in kinds:
                kinds[plug_in.replaces or plug_in.name] = plug_in
        return {place: kind(self) for place, kind in kinds.items()}

    def presence(self, proteins: pa.Table) -> Presence:
        return {name: modality.has(proteins) for name, modality in self.modalities.items()}

    def completeness(self, presence: Presence) -> np.ndarray:
        """[proteins], from 0 to 1: the weight of the modalities that each has, as a share of all that there are."""
        further = [modality for name, modality in self.modalities.items() if name not in MODALITIES.built_in]
        total = BUILT_IN_WEIGHT + sum(modality.weight for modality in further)
        return np.asarray(sum(modality.weight * presence[name] for name, modality in self.modalities.items())) / total


def stored_modalities(names: Iterable[str]) -> list[type[Modality]]:
    """Those of the named modalities that put an array of their own into the shards."""
    return [kind for kind in map(MODALITIES.get, dict.fromkeys(names)) if kind.stores_features()]


def fingerprints(names: Iterable[str]) -> dict[str, str]:
    """Of the features that the named modalities would store now."""
    return {kind.name: kind.fingerprint() for kind in stored_modalities(names)}


def require_stored(wanted: Mapping[str, str], data: "Data") -> None:
    """The shards must have the features with these fingerprints."""
    for name, fingerprint in wanted.items():
        if name not in data.manifest.modalities:
            raise InputError(f"{data.folder}: lacks {name}; featurize it with --set inputs.modalities={name}")
        if data.manifest.modalities[name] != fingerprint:
            raise InputError(
                f"{data.folder}: another version of the plug-in made its {name}; featurize and train again"
            )


def present_names(presence: Presence, proteins: int) -> pa.Array:
    """For each protein, the names of its modalities, such as `sequence;domains`."""
    order = [*MODALITIES.built_in, *presence]
    names = sorted(presence, key=order.index)
    rows = np.column_stack([np.zeros(proteins, bool), *(presence[name] for name in names)])
    patterns, pattern_of_protein = np.unique(rows, axis=0, return_inverse=True)
    texts = [";".join(name for name, has in zip(names, pattern[1:], strict=True) if has) for pattern in patterns]
    return pa.array(texts, pa.string()).take(pattern_of_protein)
