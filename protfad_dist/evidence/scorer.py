"""The one way from featurized proteins to scores: for validation, evaluation, prediction and serving alike."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy.special import expit, logit

from protfad_dist.common.arrays import ragged
from protfad_dist.common.errors import InputError
from protfad_dist.evidence.blend import Blender
from protfad_dist.evidence.sources import Relations, Sources
from protfad_dist.evidence.transfer import Evidence
from protfad_dist.models.bundle import under
from protfad_dist.models.trained import Card, Model
from protfad_dist.shards.manifest import Embedder

DECIMALS = 4
FLOOR = 0.01  # tables leave out lower scores


class Scored(NamedTuple):
    """EC scores here are conditional on the protein being an enzyme, as a benchmark of enzymes asks."""

    scores: np.ndarray  # [proteins, terms], a parent never below its child
    separate: np.ndarray  # the same before parents were raised
    enzyme: np.ndarray | None  # [proteins], the chance of that condition
    evidence: dict[str, Evidence]

    @property
    def chances(self) -> np.ndarray:
        """[proteins, terms]: the chance that each annotation holds, under no condition. Calls carry these."""
        return self.scores if self.enzyme is None else (self.scores * self.enzyme[:, None]).round(DECIMALS)


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model, self.sources = model, Sources(model)
        self.blender = Blender(model.card.sources, model.card.method, model.tables["terms"]["frequency"].to_numpy())
        self.blender.load_state_dict(under(model.tensors, "blend."))

    def score(self, proteins: pa.Table, relations: Relations) -> Scored:
        evidence, gate = self.sources.gather(proteins, relations)
        separate = self.blender.scores(evidence, len(proteins)).round(DECIMALS)
        weights = self.model.card.enzyme_weights
        enzyme = None if gate is None else enzyme_chance(gate, separate.max(1), weights)
        return Scored(self.model.consistent(separate), separate, enzyme, evidence)


def enzyme_features(gate: np.ndarray, best_score: np.ndarray) -> np.ndarray:
    """[proteins, 2]: the log-odds of the networks' answer to "is it an enzyme?", and of its likeliest EC number."""
    return np.asarray(logit(np.column_stack([gate, best_score]).clip(1e-4, 1 - 1e-4)))


def enzyme_chance(gate: np.ndarray, best_score: np.ndarray, weights: tuple[float, float, float]) -> np.ndarray:
    """`weights` are those of the two `enzyme_features`, and an offset."""
    return np.asarray(expit(enzyme_features(gate, best_score) @ weights[:2] + weights[2]), np.float32)


def ranked_pairs(scores: np.ndarray, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and scores of the pairs to keep; each protein's best first."""
    rows, columns = np.nonzero(keep)
    units = np.rint(scores[rows, columns] * 10**DECIMALS).astype(np.int64)
    order = np.argsort(rows * (10**DECIMALS + 1) - units, kind="stable")
    return rows[order], columns[order], units[order] / 10**DECIMALS


def require_same_vectors(card: Card, given: Embedder | None, source: object) -> None:
    """Vectors of another model would give scores that look right and mean nothing."""
    own = card.embedder
    if not (own and given and card.shape.sequence_width):
        return
    if own.weights and given.weights:
        differs = own.weights != given.weights
    else:
        differs = bool(own.model and given.model) and own.model != given.model
    if differs or own.width != given.width:
        raise InputError(
            f"{source}: has sequence vectors of {given.model or 'an unnamed model'} (width {given.width}), but the "
            f"{card.task} model was trained on those of {own.model or 'an unnamed model'} (width {own.width})"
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
