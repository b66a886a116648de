"""`protfad evaluate`: metrics.json, predictions.tsv and report.html, recorded in MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import row_parts
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import exclusive, write_json
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.common.tsv import save_tsv
from protfad_dist.config.schema import Settings
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.evaluate.comparison import Comparison
from protfad_dist.evaluate.leaks import GAINED
from protfad_dist.evidence.scorer import FLOOR, ranked_pairs
from protfad_dist.evidence.source import Session
from protfad_dist.metrics.truth import dense
from protfad_dist.models.trained import Card
from protfad_dist.report.classes import write_class_tables
from protfad_dist.report.evaluation import flat_metrics, headline, write_report
from protfad_dist.runtime.tracking import RunHeader, track
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import Task
from protfad_dist.workflows.common import data_folder, model_folder, task_name
from protfad_dist.workflows.gained import first_labels
from protfad_dist.workflows.predictor import load_model
from protfad_dist.workflows.results import Evaluation

FORMAT = 1


@dataclass(frozen=True)
class Question:
    """What is to be judged, on which proteins, and where the answer goes."""

    out: Path | None = None
    split: str | None = None  # None: every test split
    predictions: Path | None = None  # a table to judge, in place of a model
    gained: Path | None = None  # later labels, in place of a split
    baselines: bool = True
    overwrite: bool = False


def evaluate(settings: Settings, question: Question) -> Evaluation:
    data = Data(data_folder(settings))
    subject = question.predictions or model_folder(settings)
    model = None if question.predictions else load_model(subject, settings)
    card = model.card if model else None
    task = data.task(card.task if card else task_name(settings))
    if settings.task not in (None, task.name):
        raise InputError(f"{subject}: is a model for {task.name}, not {settings.task}")
    out = question.out or settings.work / "results" / f"{subject.stem}-{question.split or 'test'}"
    outputs = OutputFolder(out, "evaluate", question.overwrite)
    outputs.check(
        ["predictions.tsv", "metrics.json", "report.html"], [question.predictions, question.gained, settings.hits]
    )

    if question.gained:
        labels, evidence = first_labels(data, task, question.gained, settings.inputs)
        sets = {GAINED: labels}
    else:
        sets = _splits(data, task, question.split)
        evidence = data.manifest.evidence_of(task.name)
    comparison = Comparison(data, sets, Session(settings))
    if model:
        comparison.add_model(model)
    else:
        comparison.add_table(subject)
    if question.baselines:
        comparison.add_baselines()

    protocol = "cafa" if comparison.training.benchmark_terms is None else "benchmark"
    metrics: dict[str, Any] = {
        "format": FORMAT,
        "task": task.name,
        "metric": task.metric(comparison.single_label),
        "protocol": None if comparison.single_label else protocol,
        "subject": str(subject),
        "model_identity": card.identity if card else None,
        "model_sources": card.sources if card else None,
        "data_digest": data.manifest.digest,
        "leaked": comparison.leaks.leaked,
        "label_evidence": evidence,
        "notes": list(dict.fromkeys([*comparison.notes, *data.manifest.caveats, *task.caveats(evidence)])),
        "splits": comparison.figures(),
    }
    metrics["headline"] = {
        name: headline(metrics, split["methods"]["model"])["value"] for name, split in metrics["splits"].items()
    }
    with exclusive(out), outputs.replacing() as staging:
        save_tsv(staging / "predictions.tsv", _pairs(data.ids(comparison.rows), comparison.methods["model"]))
        write_json(staging / "metrics.json", metrics)
        written = [*write_class_tables(staging, metrics), *write_report(staging, metrics, card)]
    _record(
        settings,
        metrics,
        card,
        [out / "metrics.json", out / "report.html", *(out / path.relative_to(staging) for path in written)],
    )
    say(f"Wrote {out}")
    return Evaluation(out, metrics)


def _record(settings: Settings, metrics: dict[str, Any], card: Card | None, files: list[Path]) -> None:
    """The run has the model's settings too, so that MLflow's table shows them beside the test scores."""
    params = (card.recipe if card else {}) | {"data": settings.data}
    params |= {key: metrics[key] for key in ("data_digest", "subject")}
    tags = {"job": "evaluate", **{key: metrics[key] for key in ("task", "leaked", "label_evidence")}}
    name = f"evaluate {metrics['task']} {', '.join(metrics['splits'])}"
    with track(settings.tracking, RunHeader(name, params, tags, parent=card.run_id if card else None)) as run:
        run.log(flat_metrics(metrics))
        run.attach(*files)


def _pairs(ids: pa.ChunkedArray, subject: Prediction) -> Iterator[pa.Table]:
    """The scores as they were judged, so that the table gives the same figures. A protein's best is always there."""
    terms = pa.array(subject.terms, pa.string())
    judged = subject.scores if subject.separate is None else subject.separate
    for part in row_parts(*judged.shape):
        scores = dense(judged[part])
        is_best = (np.arange(len(terms)) == scores.argmax(1)[:, None]) & (scores > 0)
        row, column, score = ranked_pairs(scores, is_best | (scores >= np.float32(FLOOR)))
        proteins = pa.DictionaryArray.from_arrays(row, ids[part].combine_chunks())
        yield pa.table({"protein": proteins, "term": pa.DictionaryArray.from_arrays(column, terms), "score": score})


def _splits(data: Data, task: Task, split: str | None) -> dict[str, Labels]:
    """The named split, or else all those whose names start so."""
    names = [split] if split in data.splits else [name for name in data.splits if name.startswith(split or "test")]
    if not names:
        raise InputError(
            f"{data.folder}: has no split named {split or 'test'}; it has: {', '.join(data.splits) or 'none'}"
        )
    sets = {name: Labels(data, task, data.rows(name)) for name in names}
    for name, labels in sets.items():
        if not labels.labelled.any():
            raise InputError(f"{data.folder}: no protein in {name} has a label for {task.name}")
    return sets
