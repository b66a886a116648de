"""The ProtFAD objective: the task loss and the contrast."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from protfad_dist.common.arrays import part_size
from protfad_dist.compute.device import default_device
from protfad_dist.compute.loader import Loader, spare_cores
from protfad_dist.compute.ranks import all_sum, global_mean, rank, world_size
from protfad_dist.config.schema import Settings
from protfad_dist.modalities.batches import Layout
from protfad_dist.models.contrast import DomainContrast
from protfad_dist.models.inference import batch_loader, network_logits, probabilities
from protfad_dist.models.protfad import ProtFAD, unmixed
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.examples import Example, Examples
from protfad_dist.train.loop import Objective
from protfad_dist.train.mixup import mixer
from protfad_dist.train.task import Task

TAXON_TERMS = 10  # guessing the organism counts as much as so many terms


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
        self.others = None if task.others is None else nn.Linear(network.output.in_features, task.others.shape[1])
        if settings.train.start_at_frequency:
            start = torch.cat([_log_odds(own) for own in (task.targets, task.annotations) if own is not None])
            network.output.bias.data[: len(start)] = start
            if self.others:
                self.others.bias.data[:] = _log_odds(task.others)
        weights = self.known.sum() / np.maximum(task.targets.sum(0), 1)
        weights = weights if settings.train.class_weights else np.ones_like(weights)
        self.register_buffer("class_weights", torch.tensor(weights, dtype=torch.float32), persistent=False)
        crop, cores = settings.contrast.crop if contrasts else None, spare_cores(self.device, settings.machine.workers)
        examples = Examples(layout, task, self.known, settings, crop, static=self.device.type == "cuda")
        self._examples = Loader(examples, self.device, min(cores, math.ceil(self.items / 32)))
        self._passes = batch_loader(
            layout, self.device, min(cores, math.ceil(len(task.valid.rows) / 64)) * bool(layout.radii)
        )

    def batches(self, epoch: int, skip: int) -> Iterator[Example]:
        stream = self.training_stream.batches(
            self.settings.train.batch, np.random.default_rng([self.seed, epoch]), skip
        )
        return self._examples.map((*batch, [self.seed, epoch, step]) for step, batch in enumerate(stream, skip))

    def forward(self, example: Example) -> dict[str, Tensor]:
        encoded = self.network.encode(example.batch)
        # Proteins without task labels, and padding, must not pass their zeros on as targets.
        mix = mixer(example.batch.real.int() + example.known) if self.settings.train.mixup else unmixed
        features, guesses = self.network.features(encoded, example.batch.real, example.batch.taxon, mix)
        logits = self.network.output(features).to(self.class_weights.dtype)
        own, targets = logits[:, : len(self.task.terms)], mix(example.targets.to(logits.dtype))
        if self.task.single_label:
            loss = F.cross_entropy(own, targets, reduction="none")
        else:
            loss = F.binary_cross_entropy_with_logits(own, targets, self.class_weights, reduction="none").mean(1)
        terms = {"task": global_mean(loss, example.known)}
        if example.annotations is not None:
            wider = F.binary_cross_entropy_with_logits(
                logits[:, own.shape[1] :], mix(example.annotations.to(logits.dtype)), reduction="none"
            )
            terms["annotations"] = global_mean(wider.mean(1), example.batch.real)
        if self.others and example.others is not None:  # each counts as much as a term of the task
            side = F.binary_cross_entropy_with_logits(
                self.others(features).to(logits.dtype), mix(example.others.to(logits.dtype)), reduction="none"
            )
            terms["other_terms"] = global_mean(side.sum(1), example.batch.real) / len(self.task.terms)
        if guesses is not None:
            terms["taxon"] = TAXON_TERMS * global_mean(guesses, example.batch.taxon > 0) / len(self.task.terms)
        if self.task.gated:
            enzyme = mix(example.enzyme.to(logits.dtype)[:, None])[:, 0]
            gate = F.binary_cross_entropy_with_logits(logits[:, -1], enzyme, reduction="none")
            terms["enzyme"] = global_mean(gate, example.batch.real) / len(self.task.terms)
        return terms | (self.contrast(encoded, example.batch) if self.contrast else {})

    def validate(self) -> tuple[float, dict[str, float]]:
        tally, terms = self.task.tally(), len(self.task.terms)
        for places, proteins in self.validation_stream.batches(part_size(terms)):
            mine, logits = (
                np.arange(rank(), len(places), world_size()),
                torch.zeros(len(places), terms, device=self.device),
            )
            logits[mine] = network_logits(self.network, self.layout, proteins.take(mine), self._passes)[:, :terms]
            tally.add(places, np.nan_to_num(probabilities(all_sum(logits), self.task.single_label)))
        score = tally.headline()
        return score, {f"valid_{self.task.metric}": score}


def _log_odds(labels: sparse.csr_array) -> Tensor:
    return torch.tensor((labels.sum(0) + 0.5) / (np.count_nonzero(labels.sum(1)) + 1)).logit()
