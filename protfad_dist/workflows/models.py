"""Opening trained models, and making their inputs as they were made for training."""

from collections.abc import Sequence
from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.scorer import require_familiar_vectors, require_same_vectors
from protfad_dist.featurize.intake import sequence_model
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.units import SequenceModel
from protfad_dist.models.trained import Model
from protfad_dist.runtime.registry import local_folder
from protfad_dist.shards.manifest import Embedder


def load_model(location: str | Path, settings: Settings) -> Model:
    with local_folder(location, settings.tracking) as folder:
        return Model.load(folder)


def load_models(locations: Sequence[str | Path], settings: Settings) -> list[Model]:
    if not locations:
        raise InputError("no model: give --model")
    models = [load_model(location, settings) for location in locations]
    tasks = [model.card.task for model in models]
    for location, model in zip(locations, models, strict=True):
        if tasks.count(model.card.task) > 1 and model.card.task != "class":
            raise InputError(f"{location}: is one of several models for {model.card.task}; give one for each task")
        require_same_vectors(model.card, embedder_of(models), f"beside {location}, another model")
    return models


def embedder_of(models: Sequence[Model]) -> Embedder | None:
    """Where the sequence vectors must come from; None if no model reads any."""
    embedders = [model.card.embedder for model in models if model.card.shape.sequence_width and model.card.embedder]
    return max(embedders, key=lambda own: (own.weights is not None, own.model is not None), default=None)


def require_width(models: Sequence[Model], width: int) -> None:
    """For vectors that have been made, whose width is all that is left to check."""
    for model in models:
        require_same_vectors(model.card, Embedder(model=None, weights=None, width=width), "the input")


def sequence_model_for(models: Sequence[Model], plan: Plan, esm: str | None) -> SequenceModel | None:
    """`esm` names another copy of the models' ESM-2, or is `none`."""
    own = embedder_of(models)
    if own is None or (esm == "none" and not plan.ready_width):
        return None
    name = None if esm == "none" else esm or own.model
    if name is None and not plan.ready_width:
        raise InputError(
            "the model was trained on ready vectors of an unnamed model: give --embeddings from it, name it with "
            "--esm, or go without the sequence with --esm none"
        )
    chosen = sequence_model(plan, name)
    weights = chosen.weights if chosen else None
    for model in models:
        given = Embedder(
            model=name if weights and own.weights else None, weights=weights, width=plan.ready_width or own.width
        )
        require_same_vectors(model.card, given, "the input")
        require_familiar_vectors(model, plan.ready_sample)
    return chosen
