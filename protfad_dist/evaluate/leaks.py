"""Whether a model has seen the labels that it is about to be judged on."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import positions
from protfad_dist.common.errors import InputError
from protfad_dist.models.trained import Model
from protfad_dist.shards.labels import ANNOTATION, Labels, labels_of
from protfad_dist.shards.reader import Data

GAINED = "gained"  # the name of the set that an evaluation over time scores
ACCEPT = "or accept marked results: --set leak_held_out=true"


@dataclass
class Leaks:
    leaked: bool = False
    notes: list[str] = field(default_factory=list)
    copies: dict[str, np.ndarray] = field(default_factory=dict)  # by set: which proteins it saw under another id

    def add(self, note: str) -> None:
        self.leaked = True
        self.notes.append(f"LEAKAGE: {note}")


def find_leaks(model: Model, data: Data, sets: dict[str, Labels], accepted: bool) -> Leaks:
    """A leak that other settings would avoid is refused unless it is `accepted`. Any leak marks the results."""
    leaks = Leaks(model.card.leaked)
    for name, labels in sets.items():
        if name == GAINED:
            _check_gained(leaks, model, data, labels, accepted)
        else:
            _check_split(leaks, model, data, name, labels, accepted)
    return leaks


def _check_split(leaks: Leaks, model: Model, data: Data, split: str, labels: Labels, accepted: bool) -> None:
    seen = model.tables["seen"]
    proteins = data.index.take(labels.rows)
    if split == "valid":
        seen = seen.filter(pc.field("role") != "validation")
    known = proteins["protein"].filter(positions(proteins["protein"], seen["protein"]) >= 0)
    if len(known):
        fault = f"the model has seen the labels of {len(known):,} of the {len(proteins):,} proteins in {split}"
        trained_to_leak = model.card.leaked and model.card.data_digest == data.manifest.digest
        if not (accepted or trained_to_leak or split == "train"):
            raise InputError(
                f"{data.folder}: {fault}, such as {known[0]}. Evaluate it on the split it was trained with, {ACCEPT}"
            )
        leaks.add(fault)
        return
    copies = (positions(proteins["md5"], seen["md5"]) >= 0) & labels.labelled
    if copies.any():
        leaks.copies[split] = copies
        leaks.add(
            f"{copies.sum():,} of the {labels.labelled.sum():,} labelled proteins in {split} have the sequence of one "
            "whose labels the model has seen. The report also has the figures without them."
        )


def _check_gained(leaks: Leaks, model: Model, data: Data, labels: Labels, accepted: bool) -> None:
    """These proteins may be training proteins.

    That is sound only if all that was learnt of them is of the earlier time.
    """
    if model.card.data_digest != data.manifest.digest:
        raise InputError(f"{data.folder}: is not the data that the model was trained on, so what it knew is unknown")
    seen = model.tables["seen"]
    in_priors = seen.filter(pc.field("role") == "priors")
    rows = labels.rows[labels.labelled]
    proteins = data.index.take(rows)
    routes = []  # the proteins that later annotations may have reached, the way, and the remedy
    if data.manifest.mixes_snapshots:
        annotations = labels_of(data, ANNOTATION, rows).filter(pc.field("date").is_null())
        annotated = np.isin(np.arange(len(rows)), annotations["place"])
        learnt = annotated & np.isin(rows, data.rows("train"))
        routes.append((learnt, "the GO column of --proteins", "Featurize with --set inputs.protein_terms=false"))
    if (corpus := data.table("corpus")) is not None and data.manifest.until is None:
        counted = corpus.filter(~pc.field("held_out"))
        routes.append((_is_among(proteins, counted), "--corpus", "Featurize without it, or with --until"))
    if model.card.outside_embeddings:
        routes.append((_is_among(proteins, in_priors), "the embeddings of --fad", "Train without --fad"))
    for reached, route, remedy in routes:
        if reached.any():
            fault = (
                f"the model learnt undated GO terms for {reached.sum():,} of the {len(rows):,} proteins to score from "
                f"{route}, which may be as late as the labels that they gained"
            )
            if not accepted:
                raise InputError(f"{data.folder}: {fault}. {remedy}, {ACCEPT}")
            leaks.add(fault)


def _is_among(proteins: pa.Table, others: pa.Table) -> np.ndarray:
    """By id or by sequence."""
    return (positions(proteins["protein"], others["protein"]) >= 0) | (positions(proteins["md5"], others["md5"]) >= 0)
