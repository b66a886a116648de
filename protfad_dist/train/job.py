"""Training, from featurized data to a model: plan the network, fit each source, and calibrate their blend."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from protfad_dist import __version__
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.compute.ranks import rank
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.source import SOURCES, NothingToLearn, Session, TrainingSet
from protfad_dist.evidence.vector_checks import vector_signature
from protfad_dist.modalities.modality import fingerprints, require_stored
from protfad_dist.models.bundle import prefixed
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.models.trained import Card, Model, Stored
from protfad_dist.shards.reader import Data
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.tasks import OntologyTask
from protfad_dist.train.blueprint import plan_network
from protfad_dist.train.calibrate import calibrate
from protfad_dist.train.loop import Context, fit
from protfad_dist.train.pretrain import check_leakage
from protfad_dist.train.protfad import ProtFadObjective, Streams
from protfad_dist.train.task_data import TaskData
from protfad_dist.train.vocabulary import entry_names, reference_table, seen_table, term_vocabulary


def needs_embeddings(settings: Settings) -> bool:
    """Whether the model would use pretrained domain embeddings."""
    sources = settings.blend.all_sources
    in_network = "network" in sources and settings.network.uses_fad
    return settings.network.domains and (in_network or "neighbours" in sources)


def check_parts(data: Data, task_data: TaskData, settings: Settings) -> None:
    """Before any training: an unknown part, or a file that a source cannot use, would otherwise cost the whole run."""
    require_stored(fingerprints(settings.network.modalities), data)
    for source in map(SOURCES.get, settings.blend.all_sources):
        if source.missing_here(settings) is None:
            source.check_inputs(settings, data.ids(data.rows("train")), data.ids(task_data.valid.rows))


class TrainingJob:
    def __init__(self, data: Data, task_data: TaskData, pretrained: Pretrained | None, settings: Settings) -> None:
        self.data = data
        self.task_data = task_data
        self.pretrained = pretrained
        self.settings = settings
        self.leaked = check_leakage(pretrained, data, settings) if pretrained else False
        self.blueprint, notes = plan_network(data, task_data, pretrained, settings)
        self.notes: list[str] = []
        self.history: list[dict[str, float]] = []  # of the first network
        for note in data.manifest.caveats + task_data.notes + notes:
            self._note(note)

    def run(self, identity: str, context: Context) -> Model | None:
        """The model, on the first rank."""
        stored = self._fit_sources(context)
        if rank() > 0:
            return None
        if not stored:
            raise InputError(
                f"{self.data.folder}: no source of evidence is left for {self.task_data.name}. {'. '.join(self.notes)}"
            )
        further_terms = (term for name, kept in stored.items() for term in SOURCES.get(name).further_terms(kept))
        task_data = self.task_data.widened(further_terms)
        validation = self.data.proteins(task_data.valid.rows)
        # The model carries the training proteins only if a source transfers from them.
        transfers = any(SOURCES.get(name).transfers for name in stored)
        tables = {
            "terms": term_vocabulary(self.data, task_data),
            "domains": self.blueprint.domains,
            "entries": entry_names(self.data),
            "reference": reference_table(
                self.data, task_data, self.data.rows("train") if transfers else self.data.rows()
            ),
            "seen": seen_table(self.data, task_data, self.pretrained),
        }
        card = self._card(identity, list(stored), mapped_terms=len(task_data.terms) - len(self.task_data.terms))
        draft = Model(card, tables, vector_signature(validation, self.blueprint.shape.sequence_width))
        for name, kept in stored.items():
            draft = draft.storing(name, kept)
        tries_stand_ins = self.settings.blend.stand_ins and self.blueprint.shape.domain_rows
        entries = self.data.table("entries") if tries_stand_ins else None
        return calibrate(draft, task_data, validation, Session(self.settings), entries)

    def _fit_sources(self, context: Context) -> dict[str, Stored]:
        """What each source that can be had wants to keep."""
        known = np.flatnonzero(self.task_data.known(self.task_data.train))
        training = TrainingSet(
            data=self.data,
            task=self.task_data.task,
            settings=self.settings,
            blueprint=self.blueprint,
            terms=self.task_data.terms,
            rows=self.task_data.train.rows[known],
            labels=self.task_data.targets[known],
            domain_vectors=self.pretrained.table if self.pretrained else None,
            fit_networks=partial(self._fit_networks, context),
        )
        available = []
        for source in map(SOURCES.get, self.settings.blend.all_sources):
            if cause := source.missing_here(self.settings) or source.missing_in(training):
                self._note(f"The {source.name} source is off: {cause}")
            else:
                available.append(source)
        stored = {}
        # The collective ones come first, so that no rank waits in one for work that the first does alone.
        for source in sorted(available, key=lambda source: not source.on_every_rank):
            if source.on_every_rank or rank() == 0:
                try:
                    stored[source.name] = source.fit(training)
                except NothingToLearn as cause:
                    self._note(f"The {source.name} source is off: {cause}")
        return {source.name: stored[source.name] for source in available if source.name in stored}

    def _fit_networks(self, context: Context) -> Stored:
        settings, task_data, members = self.settings, self.task_data, self.settings.train.members
        memory_bytes = settings.machine.memory_gb * 1e9
        streams = Streams(
            *(ProteinStream(self.data, split.rows, memory_bytes) for split in (task_data.train, task_data.valid))
        )
        tensors: Stored = {}
        for member in range(members):
            seed = settings.seed * 1000 + member
            torch.manual_seed(seed)
            network = ProtFAD(self.blueprint)
            table = getattr(getattr(network, "domains", None), "table", None)
            if self.pretrained and table is not None and self.blueprint.network.uses_fad:
                table.data.copy_(self.pretrained.table)
            objective = ProtFadObjective(network, task_data, streams, settings, seed)
            label = f"Training {task_data.name}" + (f" ({member + 1} of {members})" if members > 1 else "")
            progress = fit(objective, settings.train, seed, _for_member(context, member), label)
            self.history = self.history or progress.history
            tensors |= prefixed(network.cpu().state_dict(), f"{member}.")
        return tensors

    def _card(self, identity: str, sources: list[str], mapped_terms: int) -> Card:
        task, manifest, pretrained = self.task_data.task, self.data.manifest, self.pretrained
        has_network = "network" in sources
        prefix = task.prefix if isinstance(task, OntologyTask) else "GO"
        from_elsewhere = self.settings.fad and pretrained and pretrained.record.data_digest != manifest.digest
        return Card(
            release=__version__,
            identity=identity,
            task=task.name,
            title=task.title or task.name,
            metric=self.task_data.metric,
            single_label=self.task_data.single_label,
            of_benchmark=self.task_data.of_benchmark,
            gated=self.task_data.gated and has_network,
            shape=self.blueprint.shape,
            network=self.blueprint.network,
            structure=self.blueprint.structure,
            members=self.settings.train.members if has_network else 0,
            mapped_terms=mapped_terms,
            sources=sources,
            lacked_here=[
                name for name in self.settings.blend.all_sources if SOURCES.get(name).missing_here(self.settings)
            ],
            method=self.settings.blend.method,
            embedder=manifest.embedder,
            features=fingerprints(self.settings.network.modalities),
            text_model=manifest.text_model,
            ontology_version=self.data.ontology.version(prefix) if self.data.ontology else None,
            data_digest=manifest.digest,
            leaked=self.leaked,
            evidence=manifest.evidence_of(task.name),
            caveats=task.caveats(manifest.evidence_of(task.name)),
            outside_embeddings=bool(from_elsewhere),
            recipe=self.settings.model_copy(update={"network": self.blueprint.network}).recipe(),
            history=self.history,
            pretraining_history=pretrained.record.history if pretrained else [],
            notes=self.notes,
        )

    def _note(self, note: str) -> None:
        say(note)
        self.notes.append(note)


def _for_member(context: Context, member: int) -> Context:
    """Each network has its own checkpoint, and all but the first log under a prefix."""

    def log(metrics: Mapping[str, float], step: int) -> None:
        prefix = f"member{member + 1}/" if member else ""
        context.log({prefix + name: value for name, value in metrics.items()}, step)

    return replace(context, folder=context.folder / f"network-{member}", log=log)
