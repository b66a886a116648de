"""The one way from featurized proteins to scores: for validation, evaluation, prediction and serving alike."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from protfad_dist.evidence.blend import Blender
from protfad_dist.evidence.panel import Found, Panel, gate_of
from protfad_dist.evidence.source import Evidence, Session
from protfad_dist.models.bundle import under
from protfad_dist.models.trained import Model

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


class Scorer(Panel):
    """A panel with the model's blend."""

    def __init__(self, model: Model, session: Session) -> None:
        super().__init__(model, session)
        self.blender = Blender(model.card.sources, model.card.method, model.tables["terms"]["frequency"].to_numpy())
        self.blender.load_state_dict(under(model.tensors, "blend."))

    def score(self, proteins: pa.Table, found: Found) -> Scored:
        evidence = self.gather(proteins, found)
        separate = self.blender.scores(evidence, len(proteins)).round(DECIMALS)
        gate = gate_of(evidence)
        enzyme = None if gate is None else enzyme_chance(gate, separate.max(1), self.model.card.enzyme_weights)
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
