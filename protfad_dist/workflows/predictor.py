"""Trained models at work. `protfad predict`, the Python interface and the server all take these steps."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from protfad_dist.annotate.annotation import Caller, Results
from protfad_dist.annotate.calls import Wanted
from protfad_dist.common.errors import InputError
from protfad_dist.common.plugins import import_plugins
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.panel import announce, search
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.evidence.source import Session
from protfad_dist.evidence.vector_checks import require_familiar_vectors, require_same_vectors
from protfad_dist.featurize.intake import sequence_model
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.units import SequenceModel
from protfad_dist.modalities.modality import fingerprints, stored_modalities
from protfad_dist.models.trained import Model
from protfad_dist.runtime.registry import local_folder
from protfad_dist.shards.manifest import VectorOrigin
from protfad_dist.tasks.classes import CLASS

PROTEINS_PER_PASS = 1024


def load_model(location: str | Path, settings: Settings) -> Model:
    """From a folder, or from a `models:/` or `runs:/` URI."""
    with local_folder(location, settings.tracking) as folder:
        return Model.load(folder)


class Predictor:
    """One model for each task, over the same proteins. `settings.inputs.esm` names another copy of their embedder."""

    def __init__(self, locations: Sequence[str | Path], settings: Settings) -> None:
        if not locations:
            raise InputError("no model: give --model")
        import_plugins(settings.plugins)
        self.settings = settings
        self.models = [load_model(location, settings) for location in locations]
        origins = [
            model.card.embedder for model in self.models if model.card.shape.sequence_width and model.card.embedder
        ]
        # Where the sequence vectors must come from, by the model that knows most about it.
        self.origin = max(
            origins, key=lambda origin: (origin.weights is not None, origin.model is not None), default=None
        )
        tasks = [model.card.task for model in self.models]
        for location, model in zip(locations, self.models, strict=True):
            if tasks.count(model.card.task) > 1 and model.card.task != CLASS.name:
                raise InputError(f"{location}: is one of several models for {model.card.task}; give one for each task")
            require_same_vectors(model.card, self.origin, f"beside {location}, another model")
            for name, fingerprint in fingerprints(model.card.network.modalities).items():
                if model.card.features.get(name) != fingerprint:
                    raise InputError(f"{location}: was trained on another version of the plug-in that makes {name}")
        self._modalities = stored_modalities(name for model in self.models for name in model.card.network.modalities)
        self.plug_in_arrays = [modality.name for modality in self._modalities]
        session = Session(settings)
        self._scorers = [Scorer(model, session) for model in self.models]
        self.caller = Caller(self._scorers)
        self.notes = [note for scorer in self._scorers for note in scorer.notes()]

    def prepare(self, plan: Plan) -> SequenceModel | None:
        """Make a plan give the features that the models were trained on. Gives the embedder that it needs, if any."""
        plan.modalities = self._modalities
        plan.notes += self.announce(plan.catalog.ids)
        given = self.settings.inputs.esm
        if self.origin is None or (given == "none" and not plan.given_width):
            return None
        name = None if given == "none" else given or self.origin.model
        if name is None and not plan.given_width:
            raise InputError(
                "the model was trained on ready vectors of an unnamed model: give --embeddings from it, name it with "
                "--esm, or go without the sequence with --esm none"
            )
        chosen = sequence_model(plan, name, self.settings.machine.precision)
        weights = chosen.fingerprint if chosen else None
        width = plan.given_width or self.origin.width
        origin = VectorOrigin(model=name if weights and self.origin.weights else None, weights=weights, width=width)
        for model in self.models:
            require_same_vectors(model.card, origin, "the input")
            require_familiar_vectors(model, plan.given_sample)
        return chosen

    def announce(self, proteins: pa.Array) -> list[str]:
        """Tell the sources the ids of the whole input. Gives lines for the user."""
        return announce(self._scorers, proteins)

    def require_widths(self, widths: Iterable[int]) -> None:
        """For vectors that have been made, whose width is all that is left to check. Zero stands for no vector."""
        for width in set(widths) - {0}:
            for model in self.models:
                require_same_vectors(model.card, VectorOrigin(model=None, weights=None, width=width), "the input")

    def score(
        self, proteins: pa.Table, rows: np.ndarray, wanted: Wanted, advance: Callable[[int], None] = lambda count: None
    ) -> Results:
        """Featurized proteins, with their rows in the input, share one search and are then scored in passes."""
        if not len(rows):
            return self.caller.no_results()
        found = search(self._scorers, proteins)
        results = []
        for start in range(0, len(rows), PROTEINS_PER_PASS):
            part = slice(start, start + PROTEINS_PER_PASS)
            results.append(self.caller.call(proteins[part], rows[part], found, wanted))
            advance(len(rows[part]))
        return Results.joined(results)
