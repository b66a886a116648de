"""A model's scores for the proteins to judge."""

import numpy as np
from scipy import sparse

from protfad_dist.common.arrays import part_size
from protfad_dist.common.console import progress
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.evidence.panel import Found
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.evidence.vector_checks import require_same_vectors
from protfad_dist.modalities.modality import require_stored
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream

SCORING_BYTES = 1e9


def model_prediction(
    scorer: Scorer, data: Data, rows: np.ndarray, found: Found
) -> tuple[Prediction, np.ndarray | None]:
    """Also gives each protein's chance of being an enzyme, if the model says."""
    model = scorer.model
    require_same_vectors(model.card, data.manifest.embedder, data.folder)
    require_stored(model.card.features, data)
    is_benchmark = model.card.task in data.manifest.vocabulary
    enzyme = np.zeros(len(rows))
    order, scores, separate = [], [], []
    with progress("Scoring", len(rows), "proteins") as advance:
        for places, proteins in ProteinStream(data, rows, SCORING_BYTES).batches(part_size(len(model.terms))):
            scored = scorer.score(proteins, found)
            order.append(places)
            scores.append(sparse.csr_array(scored.scores))
            if is_benchmark:
                separate.append(sparse.csr_array(scored.separate))
            if scored.enzyme is not None:
                enzyme[places] = scored.enzyme
            advance(len(places))
    in_order = np.argsort(np.concatenate(order))
    as_trained = sparse.vstack(separate)[in_order] if is_benchmark else None
    prediction = Prediction(model.terms, sparse.vstack(scores)[in_order], as_trained, model.card.threshold)
    return prediction, enzyme if model.card.gated else None
