"""What an embedder is, and how the one for a name is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from protfad_dist.common.code import class_digest
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest
from protfad_dist.common.plugins import Registry

DEFAULT_MODEL = "facebook/esm2_t33_650M_UR50D"

# The built-in ones are tried in this order, after those of plug-ins.
EMBEDDERS: Registry[type["Embedder"]] = Registry(
    "embedder",
    {
        "esm2": "protfad_dist.embedders.esm2:Esm2Embedder",
        "transformers": "protfad_dist.embedders.any_encoder:TransformersEmbedder",
    },
    reserved=["none"],
)


class Embedder(ABC):
    """Turns sequences into one vector each. Only `name` and `embed` are needed.

    An instance is made where the job is planned, and copied to Ray's actors. So weights are not loaded here, but in
    `load`, which each actor calls once before it embeds.
    """

    registry: ClassVar[Registry[type["Embedder"]]] = EMBEDDERS

    name: ClassVar[str]
    version: ClassVar[str] = "1"  # change it when the vectors change by anything but an edit of its methods

    def __init__(self, model: str, precision: str = "auto") -> None:
        self.model = model  # as the user named it
        self.precision = precision

    @classmethod
    def accepts(cls, model: str) -> bool:
        """Whether it is the one for what `--esm` names."""
        return model == cls.name

    def fingerprint(self) -> str:
        """Equal only if the vectors are. A trained model refuses any other."""
        return digest(self.model, self.version, class_digest(type(self)))

    def weight_bytes(self) -> int:
        """Decides how many copies a machine can hold."""
        return 0

    def load(self) -> None:
        """Read the weights, and put them on the device."""
        return

    @abstractmethod
    def embed(self, sequences: Sequence[str]) -> np.ndarray:
        """[sequences, width]. They are in upper case and of any length. A vector must not depend on the others."""

    def embed_in_blocks(self, sequences: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The same, and for each sequence the sums of its residues' vectors in blocks of 32."""
        raise InputError(f"{self.model}: only ESM-2 gives the block sums of inputs.blocks")


def embedder_for(model: str, precision: str = "auto") -> Embedder:
    """The embedder for a plug-in's name, a Hugging Face name, a folder or a checkpoint."""
    kinds = (EMBEDDERS.get(name) for name in (*EMBEDDERS.plug_ins(), *EMBEDDERS.built_in))
    return next(kind for kind in kinds if kind.accepts(model))(model, precision)
