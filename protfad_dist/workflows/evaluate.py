"""`protfad evaluate`: metrics.json, predictions.tsv and report.html, recorded in MLflow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.common.arrays import row_parts
from protfad_dist.common.console import say, show_table
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import exclusive, write_json
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.common.tsv import save_tsv
from protfad_dist.config.schema import Settings
from protfad_dist.evaluate.baselines import Prediction, baselines
from protfad_dist.evaluate.groups import by_identity, by_modalities
from protfad_dist.evaluate.judge import Background, judge
from protfad_dist.evaluate.leaks import GAINED, Leaks, find_leaks
from protfad_dist.evaluate.subjects import model_prediction
from protfad_dist.evaluate.table import table_prediction
from protfad_dist.evidence.relations import Relater, missing_sources
from protfad_dist.evidence.scorer import FLOOR, ranked_pairs
from protfad_dist.metrics.truth import dense
from protfad_dist.models.trained import Model
from protfad_dist.report.evaluation import flat_metrics, headline, summary_table, write_report
from protfad_dist.runtime.tracking import track
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks.task import evidence_caveat, headline_metric
from protfad_dist.workflows.common import data_folder, model_folder, task_name
from protfad_dist.workflows.gained import first_labels
from protfad_dist.workflows.models import load_model

FORMAT = 1
CONDITIONAL = (
    "Only enzymes are judged, so the model's scores here are conditional on the protein being one. `predict` "
    "multiplies them by the chance of that, as in the row `model, unconditional`."
)


def evaluate(
    settings: Settings,
    out: Path | None = None,
    split: str | None = None,
    predictions: Path | None = None,
    gained: Path | None = None,
    brief: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """With `brief`, as in a study, the baselines and the search for them are left out."""
    data = Data(data_folder(settings))
    model = None if predictions else load_model(model_folder(settings), settings)
    task = model.card.task if model else task_name(settings)
    if settings.task not in (None, task):
        raise InputError(f"{model_folder(settings)}: is a model for {task}, not {settings.task}")
    out = out or settings.work / "results" / f"{(predictions or model_folder(settings)).stem}-{split or 'test'}"
    outputs = OutputFolder(out, "evaluate", overwrite)
    outputs.check(["predictions.tsv", "metrics.json", "report.html"], [predictions, gained, settings.hits])
    if gained:
        gained_labels, evidence = first_labels(data, task, gained, settings.inputs)
        sets = {GAINED: gained_labels}
    else:
        sets, evidence = _splits(data, task, split), data.manifest.evidence_of(task)
    rows, training = np.concatenate([own.rows for own in sets.values()]), Labels(data, task, data.rows("train"))
    leaks = find_leaks(model, data, sets, settings.leak_held_out) if model else Leaks()
    notes = [*leaks.notes, *(missing_sources(model, settings) if model else []), *data.manifest.caveats]
    if caveat := evidence_caveat(task, evidence):
        notes.append(caveat)
    relater, enzyme, hits = Relater([model] if model else [], settings), None, None
    searches = not brief or (model and model.card.sources != ["network"])
    sequences = data.sequences(rows if searches else rows[:0])
    notes += relater.check_queries(data.ids(rows))
    if model:
        (relations,) = relater(sequences)
        subject, enzyme = model_prediction(model, data, rows, relations)
        hits = relations.hits if model.card.data_digest == data.manifest.digest else None
    elif predictions:
        subject = table_prediction(predictions, data.ids(rows), task, data.ontology, notes)
    if hits is None and not brief:
        hits = relater.hits(sequences, data.sequences(training.rows))
        notes += ["DIAMOND is not installed, so there is no homology baseline"] if hits is None else []
    methods = {"model": subject} | ({} if brief else baselines(data, training, rows, hits))

    if enzyme is not None:
        methods["model, unconditional"] = Prediction(subject.terms, sparse.diags_array(enzyme) @ subject.scores)
        notes.append(CONDITIONAL)
    single_label = model.card.single_label if model else training.single_label
    named = [own.terms for own in methods.values()] + [own.terms for own in sets.values()]
    background = Background(training, set().union(*named), data.ontology)
    results, first = dict[str, Any](), 0
    for name, labels in sets.items():
        own = slice(first, first := first + len(labels.rows))
        groups = {"identity": by_identity(data, labels.rows, hits), "modalities": by_modalities(data, labels.rows)}
        if (copied := leaks.copies.get(name)) is not None:
            groups["novelty"] = {"a new sequence": ~copied, "a sequence that the model has seen": copied}
        results[name] = {"proteins": len(labels.rows), "labelled": int(labels.labelled.sum()), "methods": {}}
        for method, (terms, scores, separate) in methods.items():
            part = Prediction(terms, scores[own], None if separate is None else separate[own])
            results[name]["methods"][method] = judge(part, labels, background, groups, single_label)
        if model and enzyme is not None and not labels.has_any.all():
            refused = enzyme[own] < model.card.enzyme_threshold
            kinds = {"enzymes": labels.has_any, "non_enzymes": ~labels.has_any}
            results[name]["not_an_enzyme"] = {kind: float(refused[mask].mean()) for kind, mask in kinds.items()}

    metrics = {
        "format": FORMAT,
        "task": task,
        "metric": headline_metric(single_label),
        "protocol": None if single_label else "cafa" if training.official is None else "benchmark",
        "subject": str(predictions or model_folder(settings)),
        "model_identity": model.card.identity if model else None,
        "data_digest": data.manifest.digest,
        "model_sources": model.card.sources if model else None,
        "leaked": leaks.leaked,
        "label_evidence": evidence,
        "notes": notes,
        "splits": results,
    }
    metrics["headline"] = {name: headline(metrics, own["methods"]["model"])["value"] for name, own in results.items()}
    _write(outputs, metrics, data.ids(rows), subject, model, settings)
    show_table(*summary_table(metrics))
    for note in notes:
        say(note)
    say(f"Wrote {out}")
    return metrics


def _write(
    outputs: OutputFolder,
    metrics: dict[str, Any],
    ids: pa.ChunkedArray,
    subject: Prediction,
    model: Model | None,
    settings: Settings,
) -> None:
    out, card = outputs.path, model.card if model else None
    with exclusive(out), outputs.replacing() as staging:
        save_tsv(staging / "predictions.tsv", _pairs(ids, subject))
        write_json(staging / "metrics.json", metrics)
        figures = [out / path.relative_to(staging) for path in write_report(staging, metrics, card)]
    params = {"data": settings.data, **{key: metrics[key] for key in ("data_digest", "subject")}}
    tags = {"job": "evaluate", **{key: metrics[key] for key in ("task", "leaked", "label_evidence")}}
    name = f"evaluate {metrics['task']} {', '.join(metrics['splits'])}"
    with track(settings.tracking, name, params, tags, parent=model.card.run_id if model else None) as run:
        run.log(flat_metrics(metrics))
        run.attach(out / "metrics.json", out / "report.html", *figures)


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


def _splits(data: Data, task: str, split: str | None) -> dict[str, Labels]:
    names = [split] if split in data.splits else [own for own in data.splits if own.startswith(split or "test")]
    if not names:
        raise InputError(
            f"{data.folder}: has no split named {split or 'test'}; it has: {', '.join(data.splits) or 'none'}"
        )
    sets = {name: Labels(data, task, data.rows(name)) for name in names}
    for name, labels in sets.items():
        if not labels.labelled.any():
            raise InputError(f"{data.folder}: no protein in {name} has a label for {task}")
    return sets
