"""Training, from featurized data to a model."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from protfad_dist import __version__
from protfad_dist.common.arrays import list_column, ragged
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.compute.ranks import rank
from protfad_dist.config.schema import Settings, Source
from protfad_dist.evidence.relations import Relater, unavailable_sources
from protfad_dist.evidence.scorer import vector_signature
from protfad_dist.models.bundle import prefixed
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.models.protfad import ProtFAD, Shape
from protfad_dist.models.trained import Card, Model, layout_of
from protfad_dist.shards.labels import ANNOTATION, Labels
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.calibrate import calibrate
from protfad_dist.train.loop import Context, fit
from protfad_dist.train.pretrain import check_leakage
from protfad_dist.train.protfad import ProtFadObjective
from protfad_dist.train.task import Task
from protfad_dist.train.vocabulary import domain_mappings, domain_vocabulary, entry_names, term_vocabulary

TAXON_PROTEINS = 50  # training proteins that an organism needs to get a vector


def needs_embeddings(settings: Settings) -> bool:
    in_network = "network" in settings.blend.sources and settings.network.uses_fad
    return settings.network.domains and (in_network or "neighbours" in settings.blend.sources)


def train(
    data: Data, task: Task, pretrained: Pretrained | None, settings: Settings, identity: str, context: Context
) -> Model | None:
    """The model, on the first rank."""
    notes = data.manifest.caveats + task.notes
    leaked = check_leakage(pretrained, data, settings) if pretrained else False
    domains = domain_vocabulary(data, task, pretrained, settings)
    shape = _shape(data, task, domains, pretrained, settings, notes)
    if pretrained is None and shape.domain_rows and settings.network.uses_fad:
        notes.append("The data has no GO annotations and no domain text, so the domain table is learnt with the task")
        learnt = settings.network.model_copy(update={"domain_table": "learnt"})
        settings = settings.model_copy(update={"network": learnt})
    if (
        settings.contrast.crop == "views"
        and shape.sequence_width
        and not (data.manifest.embedder and data.manifest.embedder.blocks)
    ):
        raise InputError(
            f"{data.folder}: contrast.crop=views needs ESM-2's block sums. Featurize it with --set inputs.blocks=true "
            "and without ready embeddings."
        )
    mappings = domain_mappings(data, task, settings) if shape.domain_rows else {}
    sources = _sources(data, task, shape, pretrained, mappings, settings, notes)
    for note in notes:
        say(note)

    tensors, history = dict[str, torch.Tensor](), list[dict[str, float]]()
    if "network" in sources:
        tensors, history = _fit_networks(data, task, shape, domains, pretrained, settings, context)
    if rank():
        return None
    if pretrained and "neighbours" in sources:
        tensors["neighbours.table"] = pretrained.table.clone()
    learnt_terms = len(task.terms)
    task = task.widened((term for own in mappings.values() for term in own["term"].unique().to_pylist()), data.ontology)
    card = Card(
        release=__version__,
        identity=identity,
        task=task.name,
        single_label=task.single_label,
        official=task.official,
        gated=task.gated and "network" in sources,
        shape=shape,
        network=settings.network,
        structure=settings.structure,
        members=settings.train.members if "network" in sources else 0,
        mapped_terms=len(task.terms) - learnt_terms,
        sources=sources,
        method=settings.blend.method,
        neighbours=settings.blend.neighbours or 0,
        embedder=data.manifest.embedder,
        text_model=data.manifest.text_model,
        ontology_version=data.ontology.version if data.ontology else None,
        data_digest=data.manifest.digest,
        leaked=leaked,
        evidence=data.manifest.evidence_of(task.name),
        outside_embeddings=bool(settings.fad and pretrained and pretrained.record.data_digest != data.manifest.digest),
        recipe=settings.recipe(),
        history=history,
        pretraining_history=pretrained.record.history if pretrained else [],
        notes=notes,
    )
    tables = {
        "terms": term_vocabulary(data, task),
        "domains": domains,
        "entries": entry_names(data),
        "reference": _reference(data, task, sources),
        "seen": _seen(data, task, pretrained),
        **mappings,
    }
    if "homology" in sources:  # labelled or not, so that the models of all tasks share one search
        tables["sequences"] = data.sequences(data.rows("train"))
    proteins = data.proteins(task.valid.rows)
    draft = Model(card, tables, tensors | vector_signature(proteins, shape.sequence_width))
    entries = data.table("entries") if settings.blend.stand_ins and shape.domain_rows else None
    relater = Relater([draft], settings)
    relater.check_queries(proteins["protein"])
    return calibrate(draft, task, proteins, relater(proteins)[0], entries, settings.seed)


def _fit_networks(
    data: Data,
    task: Task,
    shape: Shape,
    domains: pa.Table,
    pretrained: Pretrained | None,
    settings: Settings,
    context: Context,
) -> tuple[dict[str, torch.Tensor], list[dict[str, float]]]:
    layout, members = layout_of(shape, domains, settings.structure), settings.train.members
    training, validation = (
        ProteinStream(data, own.rows, settings.machine.memory_gb * 1e9) for own in (task.train, task.valid)
    )
    tensors: dict[str, torch.Tensor] = {}
    histories = []
    for member in range(members):
        seed = settings.seed * 1000 + member
        torch.manual_seed(seed)
        network = ProtFAD(shape, settings.network, settings.structure)
        if pretrained and shape.domain_rows and settings.network.uses_fad:
            network.domains.table.copy_(pretrained.table)

        def log(metrics: Mapping[str, float], step: int, member: int = member) -> None:
            context.log({f"member{member + 1}/{k}" if member else k: value for k, value in metrics.items()}, step)

        own = replace(context, folder=context.folder / f"network-{member}", log=log)
        objective = ProtFadObjective(network, layout, task, (training, validation), settings, seed)
        label = f"Training {task.name}" + (f" ({member + 1} of {members})" if members > 1 else "")
        histories.append(fit(objective, settings.train, seed, own, label).history)
        tensors |= prefixed(network.cpu().state_dict(), f"network.{member}.")
    return tensors, histories[0]


def _shape(
    data: Data, task: Task, domains: pa.Table, pretrained: Pretrained | None, settings: Settings, notes: list[str]
) -> Shape:
    index, network = data.index.take(task.train.rows), "network" in settings.blend.sources
    present = {
        "sequence": np.asarray(index["embedded"]).any(),
        "domains": np.isin(ragged(index["entries"])[0], domains["entry"]).any(),
        "structure": index["structure_residues"].to_numpy().any(),
    }
    wanted = {
        name: getattr(settings.network, name)
        and (network or name == "domains" or (name == "sequence" and "embeddings" in settings.blend.sources))
        for name in present
    }
    notes += [
        f"No training protein has {name}: that modality is off" for name in present if wanted[name] > present[name]
    ]
    on = {name: bool(wanted[name] and present[name]) for name in present}
    if network and not any(on.values()):
        raise InputError(f"{data.folder}: the training proteins have none of the modalities that are switched on")
    width = pretrained.table.shape[1] if pretrained else settings.pretrain.width
    if network and on["domains"] and width % settings.network.heads:
        raise InputError(f"the domain embeddings' width, {width}, must be a multiple of network.heads")
    taxa, counts = np.unique(index["taxon"].drop_null(), return_counts=True)
    # With a single organism, its vector would only be a bias that other organisms lack.
    taxa = taxa[(counts >= TAXON_PROTEINS) & (counts < 0.9 * len(index)) & network & settings.network.taxon]
    return Shape(
        outputs=task.outputs,
        sequence_width=data.manifest.embedder.width if on["sequence"] and data.manifest.embedder else 0,
        domain_rows=int(domains["row"].to_numpy().max()) + 1 if on["domains"] else 0,
        domain_width=width,
        structure=on["structure"],
        taxa=tuple(taxa.tolist()),
        signals=settings.network.signals and on["sequence"],
    )


def _sources(
    data: Data,
    task: Task,
    shape: Shape,
    pretrained: Pretrained | None,
    mappings: Collection[str],
    settings: Settings,
    notes: list[str],
) -> list[Source]:
    lacks = {
        "neighbours": not (pretrained and shape.domain_rows) and "there are no pretrained domain embeddings",
        "embeddings": not shape.sequence_width and "no sequence vectors are used",
        "priors": not shape.domain_rows and "no domains are used",
        "interpro2go": "interpro2go" not in mappings
        and "it needs domains, and data featurized with --interpro2go and --ontology",
        "names": "names" not in mappings and "it needs domains, and data featurized with --entries and --ontology",
        **unavailable_sources(settings),
    }
    notes += [f"The {name} source is off: {lacks[name]}" for name in settings.blend.sources if lacks.get(name)]
    sources = [name for name in dict.fromkeys(settings.blend.sources) if not lacks.get(name)]
    if not sources:
        raise InputError(f"{data.folder}: no source of evidence is left for {task.name}. {'. '.join(notes)}")
    return sources


def _reference(data: Data, task: Task, sources: list[Source]) -> pa.Table:
    """The model carries the training proteins only if a source transfers from them."""
    rows = data.rows("train")[: None if sources != ["network"] else 0]
    table = data.index.select(["protein", "entries"]).take(rows)
    if "embeddings" in sources:
        table = table.append_column("embedding", data.proteins(rows, ["embedding"])["embedding"])
    for name, kind in (("terms", task.name), ("annotations", ANNOTATION)):
        matrix = task.matrix(Labels(data, kind, rows), data.ontology)
        table = table.append_column(name, list_column(matrix.indices.astype(np.int32), np.diff(matrix.indptr)))
    return table


def _seen(data: Data, task: Task, pretrained: Pretrained | None) -> pa.Table:
    index = data.index.select(["protein", "md5"])
    parts = {"training": index.take(task.train.rows), "validation": index.take(task.valid.rows)}
    parts |= {"priors": pretrained.seen} if pretrained else {}
    return pa.concat_tables(part.append_column("role", pa.repeat(role, len(part))) for role, part in parts.items())
