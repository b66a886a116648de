"""The network that the settings and the data make between them."""

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import ragged
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Settings
from protfad_dist.modalities.modality import MODALITIES, Blueprint, Shape
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.shards.reader import Data
from protfad_dist.train.task_data import TaskData
from protfad_dist.train.vocabulary import domain_vocabulary

TAXON_PROTEINS = 50  # training proteins that an organism needs to get a vector


def plan_network(
    data: Data, task_data: TaskData, pretrained: Pretrained | None, settings: Settings
) -> tuple[Blueprint, list[str]]:
    """Also gives a note for each thing that the data does not allow."""
    index = data.index.take(task_data.train.rows)
    origin = data.manifest.embedder
    domains = domain_vocabulary(data, task_data, pretrained, settings)
    has_network = "network" in settings.blend.all_sources
    wanted = {
        "sequence": settings.network.sequence and (has_network or "embeddings" in settings.blend.all_sources),
        "domains": settings.network.domains,
        "structure": settings.network.structure and has_network,
    }
    present = {
        "sequence": np.asarray(index["embedded"]).any(),
        "domains": np.isin(ragged(index["entries"])[0], domains["entry"]).any(),
        "structure": index["structure_residues"].to_numpy().any(),
    }
    notes = [
        f"No training protein has {name}: that modality is off" for name in wanted if wanted[name] and not present[name]
    ]
    is_on = {name: bool(wanted[name] and present[name]) for name in wanted}
    shape = Shape(
        outputs=task_data.outputs,
        sequence_width=origin.width if is_on["sequence"] and origin else 0,
        domain_rows=len(domains) if is_on["domains"] else 0,
        domain_width=pretrained.table.shape[1] if pretrained else settings.pretrain.width,
        structure=is_on["structure"],
        taxa=_common_taxa(index) if has_network and settings.network.taxon else (),
        signals=settings.network.signals and is_on["sequence"],
    )
    network = settings.network
    if pretrained is None and shape.domain_rows and network.uses_fad:
        notes.append("The data has no GO annotations and no domain text, so the domain table is learnt with the task")
        network = network.model_copy(update={"domain_table": "learnt"})
    blueprint = Blueprint(shape, network, settings.structure, domains)
    if has_network:
        _check(blueprint, data, settings)
    return blueprint, notes


def _common_taxa(index: pa.Table) -> tuple[int, ...]:
    """With a single organism, its vector would only be a bias that other organisms lack."""
    taxa, counts = np.unique(index["taxon"].drop_null(), return_counts=True)
    return tuple(taxa[(counts >= TAXON_PROTEINS) & (counts < 0.9 * len(index))].tolist())


def _check(blueprint: Blueprint, data: Data, settings: Settings) -> None:
    shape, origin = blueprint.shape, data.manifest.embedder
    if not blueprint.modalities:
        raise InputError(f"{data.folder}: the training proteins have none of the modalities that are switched on")
    for name in settings.network.modalities:
        if (replaced := MODALITIES.get(name).replaces) and replaced not in blueprint.modalities:
            raise InputError(f"{data.folder}: {name} takes the place of the modality {replaced}, which is off")
    if shape.domain_rows and shape.domain_width % settings.network.heads:
        raise InputError(f"the domain embeddings' width, {shape.domain_width}, must be a multiple of network.heads")
    if settings.contrast.crop == "views" and shape.sequence_width and not (origin and origin.blocks):
        raise InputError(
            f"{data.folder}: contrast.crop=views needs ESM-2's block sums. Featurize it with --set inputs.blocks=true "
            "and without ready embeddings."
        )
