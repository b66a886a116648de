"""A model's scores for the proteins to judge."""

import numpy as np
from scipy import sparse

from protfad_dist.common.arrays import part_size
from protfad_dist.common.console import progress
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.evidence.scorer import Scorer, require_same_vectors
from protfad_dist.evidence.sources import Relations
from protfad_dist.models.trained import Model
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream

SCORING_BYTES = 1e9


def model_prediction(
    model: Model, data: Data, rows: np.ndarray, relations: Relations
) -> tuple[Prediction, np.ndarray | None]:
    """Also each protein's chance of being an enzyme, if the model says."""
    require_same_vectors(model.card, data.manifest.embedder, data.folder)
    scorer, enzyme = Scorer(model), np.zeros(len(rows))
    order, scores, separate = [], [], []
    with progress("Scoring", len(rows), "proteins") as advance:
        for places, proteins in ProteinStream(data, rows, SCORING_BYTES).batches(part_size(len(model.terms))):
            scored = scorer.score(proteins, relations)
            order.append(places)
            scores.append(sparse.csr_array(scored.scores))
            separate += [sparse.csr_array(scored.separate)] if model.card.task in data.manifest.vocabulary else []
            enzyme[places] = 0 if scored.enzyme is None else scored.enzyme
            advance(len(places))
    back = np.argsort(np.concatenate(order))
    matrices = (sparse.vstack(own)[back] for own in (scores, separate) if own)
    return Prediction(model.terms, *matrices), enzyme if model.card.gated else None
