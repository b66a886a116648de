"""The report of `predict`: a summary, and each protein's domains and terms."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from jinja2.utils import htmlsafe_json_dumps

from protfad_dist.annotate.annotation import Annotation
from protfad_dist.models.trained import Model
from protfad_dist.report.card import LEAKED
from protfad_dist.report.page import write_page

MOST_PROTEINS = 50_000  # listed; the summary counts all
FIRST_SUPPORT_COLUMN = 5  # of the predictions
FACTS = ("protein", "description", "length", "status", "modalities", "reason", "notes")


class AnnotationPage:
    def __init__(self, models: Sequence[Model], notes: Sequence[str]) -> None:
        self.models = models
        self.notes = [*notes, *([LEAKED] if any(model.card.leaked for model in models) else [])]
        self.statuses: Counter[str] = Counter()
        self._inputs: Counter[str] = Counter()
        self._annotated: Counter[str] = Counter()  # proteins, by task
        self._calls: Counter[tuple[str, str, str]] = Counter()
        self._terms: dict[tuple[str, str, str], int] = {}
        self._entries: set[int] = set()
        self._proteins: list[str] = []  # as JSON, which is far smaller than the objects

    def add(self, piece: Annotation) -> None:
        calls = piece.predictions.to_pydict()
        terms = list(zip(calls["task"], calls["term"], calls["name"], strict=True))
        self.statuses.update(piece.proteins["status"].to_pylist())
        self._inputs.update(
            name for listed in piece.proteins["modalities"].to_pylist() for name in listed.split(";") if name
        )
        self._annotated.update(task for task, _ in set(zip(calls["task"], calls["protein"], strict=True)))
        self._calls.update(terms)
        room = max(0, MOST_PROTEINS - len(self._proteins))
        # What plug-in sources say of a call is shown below its domains.
        columns = [name for name in piece.predictions.column_names[FIRST_SUPPORT_COLUMN:] if name != "homologue"]
        support = ["; ".join(filter(None, texts)) for texts in zip(*(calls[name] for name in columns), strict=True)]
        rows = zip(terms, calls["score"], support, calls["homologue"], strict=True)
        for protein, matches in zip(piece.proteins[:room].to_pylist(), piece.matches[:room].to_pylist(), strict=True):
            of_protein = [next(rows) for _ in range(protein["calls"])]
            self._entries.update(matches["entries"])
            facts = [protein[name] for name in FACTS]
            numbered = [
                [self._terms.setdefault(term, len(self._terms)), round(score, 2), *rest]
                for term, score, *rest in of_protein
            ]
            row = [*facts, list(zip(*matches.values(), strict=True)), numbered]
            self._proteins.append(htmlsafe_json_dumps(row, separators=(",", ":")))

    def save(self, path: Path) -> None:
        domains = pa.concat_tables(model.tables["entries"] for model in self.models).to_pydict()
        names = {
            entry: name for entry, name in zip(domains["entry"], domains["name"], strict=True) if entry in self._entries
        }
        tasks = [
            {
                "title": model.card.title,
                "annotated": self._annotated[model.card.task],
                "card": model.card,
                "common": [
                    (term, name, count)
                    for (task, term, name), count in self._calls.most_common()
                    if task == model.card.task
                ][:5],
            }
            for model in self.models
        ]
        data = {"terms": list(self._terms), "entries": names}
        total = self.statuses.total()
        notes = self.notes + [f"This page lists the first {MOST_PROTEINS:,} proteins; the tables hold all."] * (
            total > MOST_PROTEINS
        )
        write_page(
            path,
            "annotation.html",
            title="Protein annotations",
            total=total,
            statuses=self.statuses,
            inputs=self._inputs,
            tasks=tasks,
            notes=notes,
            data=data,
            proteins=self._proteins,
        )
