"""The ProtFAD objective: the task loss and the contrast."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.arrays import padded
from protfad_dist.config.schema import Settings
from protfad_dist.models.contrast import DomainContrast
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.ops.device import default_device, move, prefetch
from protfad_dist.ops.ranks import all_sum, global_mean, rank, world_size
from protfad_dist.predict.network import network_logits, probabilities
from protfad_dist.shards.batches import DRAWS, Augment, Batch, Layout, collate
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.loop import Objective
from protfad_dist.train.task import Task

VALIDATION_CHUNK = 4096


class Example(NamedTuple):
    batch: Batch
    targets: Tensor  # [B, terms]
    known: Tensor  # [B], its terms are known
    enzyme: Tensor  # [B]
    annotations: Tensor | None = None  # [B, terms]


class ProtFadObjective(Objective):
    unit = "proteins"
    class_weights: Tensor

    def __init__(
        self,
        network: ProtFAD,
        layout: Layout,
        task: Task,
        streams: tuple[ProteinStream, ProteinStream],
        settings: Settings,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.layout, self.task, self.settings, self.seed = network, layout, task, settings, seed
        self.training_stream, self.validation_stream = streams
        self.items, self.known, self.device = len(task.train.rows), task.known(task.train), default_device()
        contrasts = settings.contrast.loss != "none" and "domains" in network.projectors and len(network.projectors) > 1
        self.contrast = DomainContrast(settings.network.width, settings.contrast) if contrasts else None
        if settings.train.start_at_frequency:
            counts = [
                (own.sum(0) + 0.5) / (np.count_nonzero(own.sum(1)) + 1)
                for own in (task.targets, task.annotations)
                if own is not None
            ]
            start = torch.tensor(np.concatenate(counts)).logit()
            network.output.bias.data[: len(start)] = start
        weights = self.known.sum() / np.maximum(task.targets.sum(0), 1)
        weights = weights if settings.train.class_weights else np.ones_like(weights)
        self.register_buffer("class_weights", torch.tensor(weights, dtype=torch.float32), persistent=False)

    def batches(self, epoch: int, skip: int) -> Iterator[Example]:
        stream = self.training_stream.batches(
            self.settings.train.batch, np.random.default_rng([self.seed, epoch]), skip
        )
        jobs = (partial(self._example, *batch, [self.seed, epoch, step]) for step, batch in enumerate(stream, skip))
        return (move(example, self.device) for example in prefetch(jobs, self.device))

    def _example(self, places: np.ndarray, proteins: pa.Table, key: list[int]) -> Example:
        draws, size = (
            np.random.default_rng([*key, 0]).random((len(places), DRAWS)),
            math.ceil(len(places) / world_size()),
        )
        if world_size() > 1:  # dealt out by size, so that no rank waits for another
            order = np.argsort(pc.list_value_length(proteins["residues"]).to_numpy(), kind="stable")
            mine = order[rank() :: world_size()]
            places, proteins, draws = places[mine], proteins.take(mine), draws[mine]
        augment = Augment(
            draws,
            np.random.default_rng([*key, 1 + rank()]),
            self.settings.contrast.crop if self.contrast else None,
            self.settings.structure.noise,
            self.settings.train.drop_modality,
            self.settings.train.drop_domain,
            self.settings.train.drop_taxon,
        )
        arrays = [self.task.targets[places].toarray(), self.known[places], self.task.train.has_any[places]]
        arrays += [] if self.task.annotations is None else [self.task.annotations[places].toarray()]
        batch = collate(proteins, self.layout, augment, size, static=self.device.type == "cuda")
        return Example(batch, *(torch.from_numpy(padded(array, size)) for array in arrays))

    def forward(self, example: Example) -> dict[str, Tensor]:
        encoded = self.network.encode(example.batch)
        logits = self.network.classify(encoded, example.batch.real, example.batch.taxon)
        own, targets = logits[:, : len(self.task.terms)], example.targets.to(logits.dtype)
        if self.task.single_label:
            loss = F.cross_entropy(own, targets, reduction="none")
        else:
            loss = F.binary_cross_entropy_with_logits(own, targets, self.class_weights, reduction="none").mean(1)
        terms = {"task": global_mean(loss, example.known)}
        if example.annotations is not None:
            wider = F.binary_cross_entropy_with_logits(
                logits[:, own.shape[1] :], example.annotations.to(logits.dtype), reduction="none"
            )
            terms["annotations"] = global_mean(wider.mean(1), example.batch.real)
        if self.task.gated:
            gate = F.binary_cross_entropy_with_logits(logits[:, -1], example.enzyme.to(logits.dtype), reduction="none")
            terms["enzyme"] = global_mean(gate, example.batch.real) / len(self.task.terms)
        return terms | (self.contrast(encoded, example.batch) if self.contrast else {})

    def validate(self) -> tuple[float, dict[str, float]]:
        logits = torch.zeros(len(self.task.valid.rows), self.network.output.out_features, device=self.device)
        for places, proteins in self.validation_stream.batches(VALIDATION_CHUNK):
            mine = np.arange(rank(), len(places), world_size())
            logits[places[mine]] = network_logits(self.network, self.layout, proteins.take(mine))
        scores = probabilities(all_sum(logits), self.task.single_label)[:, : len(self.task.terms)]
        score = self.task.truth.headline(np.nan_to_num(scores), self.task.single_label)
        return score, {f"valid_{self.task.metric}": score}
