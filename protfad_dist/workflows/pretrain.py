"""Pretraining of domain embeddings, on the launcher's ranks, recorded in MLflow."""

from pathlib import Path

from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.compute.ranks import first_ranks_copy, rank
from protfad_dist.config.schema import Settings
from protfad_dist.models.pretrained import NAME, Pretrained
from protfad_dist.runtime.tracking import RunHeader
from protfad_dist.shards.reader import Data
from protfad_dist.train.pretrain import can_pretrain, pretrain, pretraining_identity
from protfad_dist.train.priors import count_priors
from protfad_dist.workflows.runs import Launch, RunFolder


def ensure_pretrained(data: Data, settings: Settings, launch: Launch, out: Path | None = None) -> Path | None:
    """The folder of embeddings for exactly these priors, texts and settings; None if there is nothing to learn from."""
    priors = count_priors(data, settings)
    if not can_pretrain(priors, settings):
        return None
    identity = pretraining_identity(priors, settings)
    folder = out or settings.work / "fad" / identity
    home = RunFolder(folder / NAME, identity)
    with home.claim(launch.overwrite, wait=True) as finished:  # jobs on several tasks share it, and one makes it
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
        name = f"pretrain {data.store.name} ({settings.preset}, seed {settings.seed})"
        header = RunHeader(name, params, {"job": "pretrain"}, launch.parent)
        with home.running(settings, header, launch.engine) as (context, run):
            pretrained = pretrain(data, priors, settings, context)
            if rank() == 0:
                pretrained.save(folder)
                run.attach(folder / NAME)
    say(f"Domain embeddings: wrote {folder}")
    return folder


def require_pretrained(data: Data, settings: Settings, launch: Launch, out: Path | None = None) -> Path:
    if folder := ensure_pretrained(data, settings, launch, out):
        return folder
    raise InputError(f"{data.folder}: its training proteins have no domains with GO annotations or text")


def load_on_every_rank(folder: Path) -> Pretrained:
    """Only the first rank needs to have the folder."""
    with first_ranks_copy(folder) as copy:
        return Pretrained.load(copy)
