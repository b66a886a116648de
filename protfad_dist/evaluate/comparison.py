"""A model, or a table of predictions, beside the baselines on some sets of proteins."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.evaluate.baselines import Prediction, baselines
from protfad_dist.evaluate.groups import by_identity, by_modalities
from protfad_dist.evaluate.judge import Background, judge
from protfad_dist.evaluate.leaks import Leaks, find_leaks
from protfad_dist.evaluate.subjects import model_prediction
from protfad_dist.evaluate.table import table_prediction
from protfad_dist.evidence.homology import HomologueSearch, HomologySource
from protfad_dist.evidence.panel import announce, search
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.evidence.source import Session
from protfad_dist.models.trained import Model
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data

CONDITIONAL = (
    "Only enzymes are judged, so the model's scores here are conditional on the protein being one. `predict` "
    "multiplies them by the chance of that, as in the row `model, unconditional`."
)


class Comparison:
    """Add the subject first, then any baselines, and ask for the `figures`. `sets` are the labels of each split."""

    def __init__(self, data: Data, sets: dict[str, Labels], session: Session) -> None:
        self.data, self.sets, self.session = data, sets, session
        self.rows = np.concatenate([labels.rows for labels in sets.values()])
        self.training = Labels(data, next(iter(sets.values())).task, data.rows("train"))
        self.single_label = self.training.single_label
        self.methods: dict[str, Prediction] = {}
        self.leaks = Leaks()
        self.notes: list[str] = []
        self._hits: pa.Table | None = None  # against the training proteins
        self._is_refused: np.ndarray | None = None  # as no enzyme

    def add_model(self, model: Model) -> None:
        self.leaks = find_leaks(model, self.data, self.sets, self.session.settings.leak_held_out)
        self.single_label = model.card.single_label
        scorer = Scorer(model, self.session)
        self.notes += [*self.leaks.notes, *scorer.notes(), *announce([scorer], self.data.ids(self.rows))]
        searches = any(source.searches for source in scorer.sources.values())
        (found,) = search([scorer], self.data.sequences(self.rows)) if searches else [{}]
        if model.card.data_digest == self.data.manifest.digest:
            self._hits = found.get(HomologySource.name)
        subject, enzyme = model_prediction(scorer, self.data, self.rows, found)
        self.methods["model"] = subject
        if enzyme is not None:
            self.methods["model, unconditional"] = Prediction(
                subject.terms, sparse.diags_array(enzyme) @ subject.scores
            )
            self._is_refused = enzyme < model.card.enzyme_threshold
            self.notes.append(CONDITIONAL)

    def add_table(self, path: Path) -> None:
        ids = self.data.ids(self.rows)
        self.methods["model"] = table_prediction(path, ids, self.training.task, self.data.ontology, self.notes)

    def add_baselines(self) -> None:
        if HomologySource.missing_here(self.session.settings):
            self.notes.append("DIAMOND is not installed, so there is no homology baseline")
        elif self._hits is None:
            homologues = HomologueSearch.of(self.session)
            self.notes += homologues.announce(self.data.ids(self.rows))
            self._hits = homologues.hits(self.data.sequences(self.rows), self.data.sequences(self.training.rows))
        self.methods |= baselines(self.data, self.training, self.rows, self._hits)

    def figures(self) -> dict[str, Any]:
        """For each set: its size, and all the figures of each method."""
        terms = {term for method in self.methods.values() for term in method.terms}
        terms |= {term for labels in self.sets.values() for term in labels.terms}
        background = Background(self.training, terms, self.data.ontology)
        results = {}
        first = 0
        for name, labels in self.sets.items():
            proteins = slice(first, first + len(labels.rows))
            first = proteins.stop
            groups = {
                "identity": by_identity(self.data, labels.rows, self._hits),
                "modalities": by_modalities(self.data, labels.rows),
            }
            if (copies := self.leaks.copies.get(name)) is not None:
                groups["novelty"] = {"a new sequence": ~copies, "a sequence that the model has seen": copies}
            methods = {
                method: judge(prediction.of(proteins), labels, background, groups, self.single_label)
                for method, prediction in self.methods.items()
            }
            results[name] = {"proteins": len(labels.rows), "labelled": int(labels.labelled.sum()), "methods": methods}
            if self._is_refused is not None and not labels.has_any.all():
                refused = self._is_refused[proteins]
                shares = {"enzymes": refused[labels.has_any].mean(), "non_enzymes": refused[~labels.has_any].mean()}
                results[name]["not_an_enzyme"] = {kind: float(share) for kind, share in shares.items()}
        return results
