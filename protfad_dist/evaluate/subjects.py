"""What is being judged: a model's scores, or another tool's table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.arrays import part_size, positions
from protfad_dist.bio.ontology import Ontology, is_informative
from protfad_dist.bio.predictions import read_predictions
from protfad_dist.console import progress
from protfad_dist.errors import InputError
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.predict.model import Model
from protfad_dist.predict.scorer import Scorer, require_same_vectors
from protfad_dist.predict.sources import Relations
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.tasks import GO_NAMESPACES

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


def table_prediction(
    path: Path, ids: pa.ChunkedArray, task: str, ontology: Ontology | None, notes: list[str]
) -> Prediction:
    """Rows about other proteins or other tasks are ignored. Of repeated pairs the greatest score counts."""
    table = read_predictions(path)
    rows, given = positions(table["protein"], ids), pc.unique(table["term"]).to_pylist()
    if not (rows >= 0).any():
        example = f", such as {table['protein'][0]}" if len(table) else ""
        raise InputError(f"{path}: none of its proteins{example} is among those to score, such as {ids[0]}")
    current = [_current(term, task, ontology) for term in given]
    terms = sorted({term for own in current for term in own})
    if not terms:
        raise InputError(f"{path}: none of its terms, such as {given[0]}, belongs to {task}")
    if unused := sum(not own for own in current):
        notes.append(f"{unused:,} of the {len(given):,} terms in {path.name} are roots, unknown, or of another task")
    scores, term = np.zeros((len(ids), len(terms)), np.float32), positions(table["term"], given)
    values = table["score"].to_numpy().astype(np.float32)
    for choice in range(max(map(len, current))):  # an obsolete term can have several successors
        columns = positions([own[choice] if choice < len(own) else "" for own in current], terms)[term]
        keep = (rows >= 0) & (columns >= 0)
        np.maximum.at(scores.ravel(), (rows * len(terms) + columns)[keep], values[keep])
    return Prediction(terms, scores)


def _current(term: str, task: str, ontology: Ontology | None) -> list[str]:
    own = [term.removeprefix("EC:")] if task == "ec" else [term]
    if task in GO_NAMESPACES and ontology:
        own = [live for live in ontology.current(term) if ontology.namespaces[live] == GO_NAMESPACES[task]]
    return [one for one in own if is_informative(one, task, ontology)]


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
