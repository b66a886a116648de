"""Pretraining, from priors to a folder of domain embeddings."""

import pyarrow as pa

from protfad_dist.common.arrays import positions
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest
from protfad_dist.config.schema import Settings
from protfad_dist.models.pretrained import Pretrained, Record
from protfad_dist.shards.reader import Data
from protfad_dist.train.fad import FadObjective
from protfad_dist.train.loop import Context, fit
from protfad_dist.train.priors import Priors


def can_pretrain(priors: Priors, settings: Settings) -> bool:
    return (settings.pretrain.prior_loss and priors.probability.nnz > 0) or (
        settings.pretrain.text_loss and bool(priors.text.any())
    )


def pretraining_identity(priors: Priors, settings: Settings) -> str:
    return digest(priors.digest, settings.pretrain.model_dump(mode="json", exclude_defaults=True), settings.seed)


def pretrain(data: Data, priors: Priors, settings: Settings, context: Context) -> Pretrained:
    objective = FadObjective(priors, settings.pretrain, settings.seed)
    state = fit(objective, settings.pretrain, settings.seed, context, "Pretraining")
    record = Record(
        identity=pretraining_identity(priors, settings),
        settings=settings.pretrain,
        text_width=priors.text.shape[1] * objective.uses_text,
        data_digest=data.manifest.digest,
        history=state.history,
    )
    names = data.ontology.names if data.ontology else {}
    terms = {"term": priors.terms, "name": [names.get(term, "") for term in priors.terms]}
    table = pa.table(terms, pa.schema(dict.fromkeys(terms, pa.string())))
    return Pretrained(record, objective.model.cpu(), priors.entries, table, priors.seen)


def check_leakage(pretrained: Pretrained, data: Data, settings: Settings) -> bool:
    """Whether the embeddings saw this data's validation or test proteins; an error unless that was asked for."""
    held, training = data.index.take(data.held_out()), data.index["md5"].take(data.rows("train"))
    by_sequence = (positions(held["md5"], pretrained.seen["md5"]) >= 0) & (positions(held["md5"], training) < 0)
    leaked = held["protein"].filter((positions(held["protein"], pretrained.seen["protein"]) >= 0) | by_sequence)
    if len(leaked) and not settings.leak_held_out:
        raise InputError(
            f"{settings.fad}: these embeddings counted the labels of {len(leaked):,} validation or test proteins of "
            f"{data.folder}, such as {leaked[0]}. Leave out --fad, or accept marked results: --set leak_held_out=true"
        )
    return len(leaked) > 0
