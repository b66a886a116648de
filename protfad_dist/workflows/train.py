"""Pretraining and training, on the launcher's ranks, recorded in MLflow."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from protfad_dist.common.console import say, show_table
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest
from protfad_dist.compute.ranks import first_ranks_copy, rank
from protfad_dist.config.schema import Settings
from protfad_dist.config.sources import Choices
from protfad_dist.evidence.relations import check_relations, relation_checksums, unavailable_sources
from protfad_dist.models import pretrained as embeddings
from protfad_dist.models import trained as models
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.card import model_card
from protfad_dist.runtime.registry import flavour_files
from protfad_dist.shards.reader import Data
from protfad_dist.train import job
from protfad_dist.train.engine import EngineFactory, TorchEngine
from protfad_dist.train.pretrain import can_pretrain, pretrain, pretraining_identity
from protfad_dist.train.priors import count_priors
from protfad_dist.train.task import Task, training_size
from protfad_dist.workflows.common import data_folder, model_folder, task_name
from protfad_dist.workflows.runs import Overwrite, RunFolder


def ensure_pretrained(
    data: Data,
    settings: Settings,
    engine: EngineFactory = TorchEngine,
    parent: str | None = None,
    out: Path | None = None,
    overwrite: Overwrite = "nothing",
) -> Path | None:
    """The folder of embeddings for exactly these priors, texts and settings; None if there is nothing to learn from."""
    priors = count_priors(data, settings)
    if not can_pretrain(priors, settings):
        return None
    identity = pretraining_identity(priors, settings)
    folder = out or settings.work / "fad" / identity
    home = RunFolder(folder / embeddings.NAME, identity)
    with home.claim(overwrite, wait=True) as finished:  # jobs on several tasks share it, and one makes it
        if finished:
            say(f"Domain embeddings: reusing {folder}")
            return folder
        say(f"Priors: {priors.probability.nnz:,} pairs over {len(priors.entries):,} domains")
        params = {
            "pretrain": settings.pretrain.model_dump(),
            "seed": settings.seed,
            "data": data.folder,
            "data_digest": data.manifest.digest,
        }
        name = f"pretrain {data.store.name} {_variant(settings)}"
        with home.running(settings, name, params, engine, parent) as (context, run):
            pretrained = pretrain(data, priors, settings, context)
            if rank() == 0:
                pretrained.save(folder)
                run.attach(folder / embeddings.NAME)
    say(f"Domain embeddings: wrote {folder}")
    return folder


def require_pretrained(
    data: Data,
    settings: Settings,
    engine: EngineFactory = TorchEngine,
    out: Path | None = None,
    overwrite: Overwrite = "nothing",
) -> Path:
    if folder := ensure_pretrained(data, settings, engine, out=out, overwrite=overwrite):
        return folder
    raise InputError(f"{data.folder}: its training proteins have no domains with GO annotations or text")


def _variant(settings: Settings) -> str:
    return f"({settings.preset}, seed {settings.seed})"


def _load(folder: Path) -> Pretrained:
    with first_ranks_copy(folder) as own:
        return Pretrained.load(own)


def _lacks_homology(settings: Settings, card: Mapping[str, Any]) -> bool:
    """Whether a finished model went without homology, which can be had now."""
    can_be_had = "homology" in settings.blend.sources and "homology" not in unavailable_sources(settings)
    if can_be_had and "homology" not in card["sources"]:
        say("The model in the folder was trained without DIAMOND, which is installed now: training it again")
        return True
    return False


def train(
    choices: Choices,
    engine: EngineFactory = TorchEngine,
    overwrite: Overwrite = "nothing",
    parent: str | None = None,
    label: str | None = None,
) -> Path:
    settings = choices.settings()
    data, name, folder = Data(data_folder(settings)), task_name(settings), model_folder(settings)
    settings = choices.settings(training_size(data, name))
    task = Task(data, name, settings.train.min_proteins, settings.train.annotations, settings.train.other_terms)
    given = _load(settings.fad) if settings.fad else None
    outside = relation_checksums(settings) + ([given.record.identity] if given else [])
    home = RunFolder(folder / models.NAME, digest(data.manifest.digest, settings.recipe(changes_only=True), outside))
    with home.claim(overwrite, is_outdated=partial(_lacks_homology, settings)) as finished:
        if finished:
            say(f"{folder} already holds this model")
            return folder
        check_relations(settings, data.ids(data.rows("train")), data.ids(task.valid.rows))
        counts = len(task.train.rows), len(task.valid.rows), len(task.terms)
        say("{}: {:,} training and {:,} validation proteins, {:,} terms".format(name, *counts))
        fad = (
            (settings.fad or ensure_pretrained(data, settings, engine, parent))
            if job.needs_embeddings(settings)
            else None
        )
        params = settings.recipe() | {"data": data.folder, "data_digest": data.manifest.digest, "fad": fad}
        params["label_evidence"] = data.manifest.evidence_of(name)
        title = f"train {name} {label}" if label else f"train {folder.resolve().name} {_variant(settings)}"
        with home.running(settings, title, params, engine, parent) as (context, run):
            model = job.train(data, task, (given or _load(fad)) if fad else None, settings, home.identity, context)
            if model:
                model = replace(model, card=model.card.model_copy(update={"run_id": run.id}))
                files = model.save(folder, {"README.md": model_card(model), **flavour_files()})
                run.log({f"validation/{key}": value for key, value in model.card.validation.items()})
                run.log_model(folder, files)
                show_table(("validation", ""), [(key, f"{value:.4f}") for key, value in model.card.validation.items()])
                for caveat in model.card.caveats:
                    say(caveat)
                say(f"Wrote {folder}" + (f" (MLflow: runs:/{run.id}/model)" if run.id else ""))
    return folder
