"""`protfad evaluate`: metrics.json, predictions.tsv and report.html, recorded in MLflow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.arrays import positions, row_parts
from protfad_dist.bio.labels import read_labels
from protfad_dist.config.schema import Settings
from protfad_dist.console import say, show_table
from protfad_dist.errors import InputError
from protfad_dist.evaluate.baselines import Prediction, baselines
from protfad_dist.evaluate.groups import by_identity, by_modalities
from protfad_dist.evaluate.judge import Background, judge
from protfad_dist.evaluate.subjects import check_overlap, model_prediction
from protfad_dist.evaluate.table import table_prediction
from protfad_dist.featurize.labels import assign_tasks
from protfad_dist.files import exclusive, refuse_overwriting, write_json
from protfad_dist.metrics.truth import dense
from protfad_dist.predict.model import Model
from protfad_dist.predict.relations import Relater, missing_sources
from protfad_dist.predict.scorer import FLOOR, ranked_pairs
from protfad_dist.report.evaluation import flat_metrics, headline, summary_table, write_report
from protfad_dist.runtime.tracking import track
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import headline_metric
from protfad_dist.tsv import save_tsv
from protfad_dist.workflows.common import data_folder, model_folder, task_name
from protfad_dist.workflows.models import load_model

FORMAT = 1
GAINED = "gained"


def evaluate(
    settings: Settings,
    out: Path | None = None,
    split: str | None = None,
    predictions: Path | None = None,
    gained: Path | None = None,
    brief: bool = False,
) -> dict[str, Any]:
    """With `brief`, as in a study, the baselines and the search for them are left out."""
    data = Data(data_folder(settings))
    model = None if predictions else load_model(model_folder(settings), settings)
    task = model.card.task if model else task_name(settings)
    if settings.task not in (None, task):
        raise InputError(f"{model_folder(settings)}: is a model for {task}, not {settings.task}")
    out = out or settings.work / "results" / f"{(predictions or model_folder(settings)).stem}-{split or 'test'}"
    refuse_overwriting([predictions, gained, settings.hits], [out / "predictions.tsv"])
    sets = _gained(data, task, model, gained, settings) if gained else _splits(data, task, split)
    rows, training = np.concatenate([own.rows for own in sets.values()]), Labels(data, task, data.rows("train"))
    notes, leaked = _notes(data, model, sets, settings)

    relater, enzyme, hits = Relater([model] if model else [], settings), None, None
    searches = not brief or (model and model.card.sources != ["network"])
    sequences = data.sequences(rows if searches else rows[:0])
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

    single_label = model.card.single_label if model else training.single_label
    named = [own.terms for own in methods.values()] + [own.terms for own in sets.values()]
    background = Background(training, set().union(*named), data.ontology)
    results, first = dict[str, Any](), 0
    for name, labels in sets.items():
        own = slice(first, first := first + len(labels.rows))
        groups = {"identity": by_identity(data, labels.rows, hits), "modalities": by_modalities(data, labels.rows)}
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
        "leaked": leaked,
        "notes": notes,
        "splits": results,
    }
    metrics["headline"] = {name: headline(metrics, own["methods"]["model"])["value"] for name, own in results.items()}
    _write(out, metrics, data.ids(rows), subject, model, settings)
    show_table(*summary_table(metrics))
    for note in notes:
        say(note)
    say(f"Wrote {out}")
    return metrics


def _write(
    out: Path,
    metrics: dict[str, Any],
    ids: pa.ChunkedArray,
    subject: Prediction,
    model: Model | None,
    settings: Settings,
) -> None:
    with exclusive(out):
        save_tsv(out / "predictions.tsv", _pairs(ids, subject))
        write_json(out / "metrics.json", metrics)
        figures = write_report(out, metrics, model.card if model else None)
    params = {"data": settings.data, **{key: metrics[key] for key in ("data_digest", "subject")}}
    tags = {"job": "evaluate", **{key: metrics[key] for key in ("task", "leaked")}}
    name = f"evaluate {metrics['task']} {', '.join(metrics['splits'])}"
    with track(settings.tracking, name, params, tags, parent=model.card.run_id if model else None) as run:
        run.log(flat_metrics(metrics))
        run.attach(out / "metrics.json", out / "report.html", *figures)


def _pairs(ids: pa.ChunkedArray, subject: Prediction) -> Iterator[pa.Table]:
    terms = pa.array(subject.terms, pa.string())
    for part in row_parts(*subject.scores.shape):
        scores = dense(subject.scores[part])
        row, column, score = ranked_pairs(scores, scores >= np.float32(FLOOR))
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


def _gained(data: Data, task: str, model: Model | None, file: Path, settings: Settings) -> dict[str, Labels]:
    """As CAFA does: the proteins, of any split, that had no label for the task and have one in the later file."""
    if model and model.card.data_digest != data.manifest.digest:
        raise InputError(f"{data.folder}: is not the data that the model was trained on, so what it knew is unknown")
    rows = np.flatnonzero(data.index["shard"].to_numpy() >= 0)
    rows = rows[~Labels(data, task, rows).labelled]
    later = read_labels(file, settings.inputs.evidence or None).filter(pc.field("term").is_valid())
    later = later.append_column("row", pa.array(positions(later["protein"], data.ids(rows)))).filter(
        pc.field("row") >= 0
    )
    later = assign_tasks(later, data.ontology, set()).filter(pc.field("task") == task)
    targets, places = np.unique(later["row"], return_inverse=True)
    labels = Labels(data, task, rows[targets], later.append_column("place", pa.array(places)))
    if not labels.labelled.any():
        raise InputError(
            f"{file}: gives a {task} label to no protein that lacks one in {data.folder}. Featurize the earlier "
            "snapshot, or a dated GAF with --until."
        )
    return {GAINED: labels}


def _notes(data: Data, model: Model | None, sets: dict[str, Labels], settings: Settings) -> tuple[list[str], bool]:
    if model is None:
        return data.manifest.caveats, False
    notes, leaked = missing_sources(model, settings), model.card.leaked
    for name, labels in sets.items():
        if name != GAINED:
            overlaps, own = check_overlap(model, data, labels.rows, name, settings.leak_held_out)
            notes, leaked = notes + own, leaked or overlaps
    return notes + data.manifest.caveats, leaked
