"""Training, on the launcher's ranks, recorded in MLflow."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from protfad_dist.common.code import module_digest
from protfad_dist.common.console import say
from protfad_dist.common.files import digest
from protfad_dist.compute.ranks import first_ranks_bytes, rank
from protfad_dist.config.schema import Settings
from protfad_dist.config.sources import Choices
from protfad_dist.evidence.panel import input_checksums
from protfad_dist.evidence.source import SOURCES
from protfad_dist.modalities.modality import MODALITIES
from protfad_dist.models.trained import NAME
from protfad_dist.report.card import model_card
from protfad_dist.runtime.registry import flavour_files
from protfad_dist.runtime.tracking import RunHeader
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import Task
from protfad_dist.train.job import TrainingJob, check_parts, needs_embeddings
from protfad_dist.train.task_data import TaskData, training_size
from protfad_dist.workflows.common import data_folder, model_folder, task_name
from protfad_dist.workflows.pretrain import ensure_pretrained, load_on_every_rank
from protfad_dist.workflows.results import TrainedModel
from protfad_dist.workflows.runs import Launch, RunFolder


def train(choices: Choices, launch: Launch) -> TrainedModel:
    """Train, resume, or find the model finished. The preset is applied once the size of the data is known."""
    settings = choices.settings()
    data = Data(data_folder(settings))
    folder = model_folder(settings)
    task = data.task(task_name(settings))
    settings = choices.settings(training_size(data, task))
    task_data = TaskData(data, task, settings.train)
    pretrained = load_on_every_rank(settings.fad) if settings.fad else None
    outside = input_checksums(settings) + _plug_in_digests(settings)
    if pretrained:
        outside.append(pretrained.record.identity)
    home = RunFolder(folder / NAME, digest(data.manifest.digest, settings.recipe(changes_only=True), outside))
    with home.claim(launch.overwrite, is_outdated=partial(_lacks_available_source, settings)) as finished:
        if finished:
            say(f"{folder} already holds this model")
            return _result(folder, task)
        check_parts(data, task_data, settings)
        sizes = f"{len(task_data.train.rows):,} training and {len(task_data.valid.rows):,} validation proteins"
        say(f"{task.name}: {sizes}, {len(task_data.terms):,} terms")
        fad = None
        if needs_embeddings(settings):
            fad = settings.fad or ensure_pretrained(data, settings, Launch(launch.engine, parent=launch.parent))
        pretrained = (pretrained or load_on_every_rank(fad)) if fad else None
        with home.running(settings, _header(data, settings, fad, launch), launch.engine) as (context, run):
            if model := TrainingJob(data, task_data, pretrained, settings).run(home.identity, context):
                model = model.with_card(run_id=run.id)
                files = model.save(folder, {"README.md": model_card(model), **flavour_files()})
                run.log({f"validation/{key}": value for key, value in model.card.validation.items()})
                run.log_model(folder, files)
                say(f"Wrote {folder}" + (f" (MLflow: runs:/{run.id}/model)" if run.id else ""))
    return _result(folder, task)


def _plug_in_digests(settings: Settings) -> list[str]:
    """After an edit of a source or an encoder, the same settings make another model."""
    sources = [SOURCES.get(name) for name in settings.blend.all_sources if name not in SOURCES.built_in]
    return [module_digest(kind) for kind in (*sources, *map(MODALITIES.get, settings.network.modalities))]


def _header(data: Data, settings: Settings, fad: Path | None, launch: Launch) -> RunHeader:
    params = settings.recipe() | {"data": data.folder, "data_digest": data.manifest.digest, "fad": fad}
    params["label_evidence"] = data.manifest.evidence_of(task_name(settings))
    name = f"train {model_folder(settings).resolve().name} ({settings.preset}, seed {settings.seed})"
    if launch.label:
        name = f"train {settings.task} {launch.label}"
    return RunHeader(name, params, {"job": "train"}, launch.parent)


def _lacks_available_source(settings: Settings, card: Mapping[str, Any]) -> bool:
    """Whether a finished model went without a source that the machine lacked then, and has now."""
    lacked_in_format_1 = [] if "homology" in card["sources"] else ["homology"]
    lacked = card.get("lacked_here", lacked_in_format_1)
    for name in settings.blend.all_sources:
        if name in lacked and SOURCES.get(name).missing_here(settings) is None:
            say(f"The model in the folder went without {name}, which can be had now: training it again")
            return True
    return False


def _result(folder: Path, task: Task) -> TrainedModel:
    """The same on every rank."""
    card = json.loads(first_ranks_bytes((folder / NAME).read_bytes() if rank() == 0 else b""))
    caveats = task.caveats(card.get("evidence", "unknown"))
    return TrainedModel(folder, task.name, card["validation"], caveats, card["run_id"], card["history"])
