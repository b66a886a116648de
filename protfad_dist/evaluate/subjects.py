"""A model's scores for the proteins to judge, and whether it has seen their labels."""

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.arrays import part_size, positions
from protfad_dist.console import progress
from protfad_dist.errors import InputError
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.predict.model import Model
from protfad_dist.predict.scorer import Scorer, require_same_vectors
from protfad_dist.predict.sources import Relations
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


def check_overlap(model: Model, data: Data, rows: np.ndarray, split: str, accepted: bool) -> tuple[bool, list[str]]:
    """Whether labels of these proteins shaped the model, and what a reader should know of it."""
    seen, index, notes = model.tables["seen"], data.index.take(rows), []
    fitted = seen.filter(pc.field("role") != "validation") if split == "valid" else seen
    known = index["protein"].filter(positions(index["protein"], fitted["protein"]) >= 0)
    if len(known) and not (
        accepted or split == "train" or (model.card.leaked and model.card.data_digest == data.manifest.digest)
    ):
        raise InputError(
            f"{data.folder}: the model has seen the labels of {len(known):,} of the {len(rows):,} proteins in {split}, "
            f"such as {known[0]}. Evaluate it on the split it was trained with, or accept marked results: "
            "--set leak_held_out=true"
        )
    if len(known):
        notes.append(
            f"LEAKAGE: the model has seen the labels of {len(known):,} of the {len(rows):,} proteins in {split}"
        )
    elif copies := int((positions(index["md5"], fitted["md5"]) >= 0).sum()):
        notes.append(
            f"{copies:,} of the {len(rows):,} proteins in {split} have the sequence of one that the model has seen"
        )
    return len(known) > 0, notes
