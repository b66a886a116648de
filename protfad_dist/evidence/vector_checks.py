"""Sequence vectors of another model would give scores that look right and mean nothing, so they are refused."""

import numpy as np
import pyarrow as pa
import torch

from protfad_dist.common.arrays import ragged
from protfad_dist.common.errors import InputError
from protfad_dist.models.trained import Card, Model
from protfad_dist.shards.manifest import VectorOrigin


def require_same_vectors(card: Card, given: VectorOrigin | None, source: object) -> None:
    """Compare by the digest of the weights where both sides have one, and else by name and width."""
    trained = card.embedder
    if not (trained and given and card.shape.sequence_width):
        return
    if trained.weights and given.weights:
        differs = trained.weights != given.weights
    else:
        differs = bool(trained.model and given.model) and trained.model != given.model
    if differs and given.model and given.model == trained.model:
        raise InputError(f"{source}: {given.model} has changed since the {card.task} model was trained on its vectors")
    if differs or trained.width != given.width:
        raise InputError(
            f"{source}: has sequence vectors of {given.model or 'an unnamed model'} (width {given.width}), but the "
            f"{card.task} model was trained on those of {trained.model or 'an unnamed model'} (width {trained.width})"
        )


def require_familiar_vectors(model: Model, vectors: np.ndarray) -> None:
    """Ready vectors name no model, but those of one language model all point much the same way, and not another's."""
    if len(vectors) and (centre := model.tensors.get("vectors.centre")) is not None:
        found = float(torch.cosine_similarity(torch.tensor(vectors), centre[None]).median())
        usual = float(model.tensors["vectors.least_cosine"])
        if found < usual / 2 and usual > 0.3:
            raise InputError(
                f"the ready embeddings are not of the model that {model.card.task} was trained with: their cosine with "
                f"its mean vector is {found:.2f}, where its own proteins have at least {usual:.2f}"
            )


def vector_signature(proteins: pa.Table, width: int) -> dict[str, torch.Tensor]:
    """What `require_familiar_vectors` compares with."""
    values = ragged(proteins["embedding"])[0]
    if not (width and len(values)):
        return {}
    vectors = torch.tensor(values).float().view(-1, width)
    centre = vectors.mean(0)
    return {
        "vectors.centre": centre,
        "vectors.least_cosine": torch.cosine_similarity(vectors, centre[None]).quantile(0.01),
    }
