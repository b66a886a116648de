"""The ProtFAD objective: the task loss and the contrast."""

import math
from collections.abc import Iterator
from typing import NamedTuple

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
from protfad_dist.models.contrast import DomainContrast
from protfad_dist.models.inference import batch_loader, network_logits, probabilities
from protfad_dist.models.protfad import ProtFAD, unmixed
from protfad_dist.shards.stream import ProteinStream
from protfad_dist.train.examples import Example, Examples
from protfad_dist.train.loop import Objective
from protfad_dist.train.mixup import mixer
from protfad_dist.train.task_data import TaskData

TAXON_TERMS = 10  # guessing the organism counts as much as so many terms


class Streams(NamedTuple):
    training: ProteinStream
    validation: ProteinStream


class ProtFadObjective(Objective):
    unit = "proteins"
    class_weights: Tensor

    def __init__(self, network: ProtFAD, task_data: TaskData, streams: Streams, settings: Settings, seed: int) -> None:
        super().__init__()
        self.network, self.task_data, self.streams = network, task_data, streams
        self.settings, self.seed = settings, seed
        self.items = len(task_data.train.rows)
        self.device = default_device()
        blueprint = network.blueprint
        known = task_data.known(task_data.train)

        can_contrast = "domains" in blueprint.modalities and len(blueprint.modalities) > 1
        contrasts = can_contrast and settings.contrast.loss != "none"
        self.contrast = DomainContrast(settings.network.width, settings.contrast) if contrasts else None
        self.others = None  # outputs for the terms of the other aspects, which the model does not keep
        if task_data.other_terms is not None:
            self.others = nn.Linear(network.output.in_features, task_data.other_terms.shape[1])
        if settings.train.start_at_frequency:
            self._start_at_frequency()
        weights = known.sum() / np.maximum(task_data.targets.sum(0), 1)
        if not settings.train.class_weights:
            weights = np.ones_like(weights)
        self.register_buffer("class_weights", torch.tensor(weights, dtype=torch.float32), persistent=False)

        cores = spare_cores(self.device, settings.machine.workers)
        crop = settings.contrast.crop if contrasts else None
        examples = Examples(blueprint, task_data, known, settings, crop, static=self.device.type == "cuda")
        self._examples = Loader(examples, self.device, min(cores, math.ceil(self.items / 32)))
        validation_workers = min(cores, math.ceil(len(task_data.valid.rows) / 64)) if blueprint.shape.structure else 0
        self._passes = batch_loader(blueprint, self.device, validation_workers)

    def batches(self, epoch: int, skip: int) -> Iterator[Example]:
        rng = np.random.default_rng([self.seed, epoch])
        stream = self.streams.training.batches(self.settings.train.batch, rng, skip)
        return self._examples.map((*batch, [self.seed, epoch, step]) for step, batch in enumerate(stream, skip))

    def forward(self, example: Example) -> dict[str, Tensor]:
        batch = example.batch
        terms = len(self.task_data.terms)
        encoded = self.network.encode(batch)
        # Proteins without task labels, and padding, must not pass their zeros on as targets.
        mix = mixer(batch.real.int() + example.known) if self.settings.train.mixup else unmixed
        features, taxon_errors = self.network.features(encoded, batch.real, batch.taxon, mix)
        logits = self.network.output(features).to(self.class_weights.dtype)

        def errors(outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
            targets = mix(labels.to(logits.dtype))
            return F.binary_cross_entropy_with_logits(outputs.to(logits.dtype), targets, weights, reduction="none")

        if self.task_data.single_label:
            task_errors = F.cross_entropy(logits[:, :terms], mix(example.targets.to(logits.dtype)), reduction="none")
        else:
            task_errors = errors(logits[:, :terms], example.targets, self.class_weights).mean(1)
        losses = {"task": global_mean(task_errors, example.known)}
        if example.annotations is not None:
            losses["annotations"] = global_mean(errors(logits[:, terms:], example.annotations).mean(1), batch.real)
        # Each output below counts as much as one term of the task, and the taxon as several.
        if self.others and example.other_terms is not None:
            losses["other_terms"] = (
                global_mean(errors(self.others(features), example.other_terms).sum(1), batch.real) / terms
            )
        if taxon_errors is not None:
            losses["taxon"] = TAXON_TERMS * global_mean(taxon_errors, batch.taxon > 0) / terms
        if self.task_data.gated:
            losses["enzyme"] = global_mean(errors(logits[:, -1:], example.enzyme[:, None])[:, 0], batch.real) / terms
        return losses | (self.contrast(encoded, batch) if self.contrast else {})

    def validate(self) -> tuple[float, dict[str, float]]:
        tally = self.task_data.tally()
        terms = len(self.task_data.terms)
        for places, proteins in self.streams.validation.batches(part_size(terms)):
            mine = np.arange(rank(), len(places), world_size())
            logits = torch.zeros(len(places), terms, device=self.device)
            logits[mine] = network_logits(self.network, proteins.take(mine), self._passes)[:, :terms]
            tally.add(places, np.nan_to_num(probabilities(all_sum(logits), self.task_data.single_label)))
        score = tally.headline()
        return score, {f"valid_{self.task_data.metric}": score}

    def _start_at_frequency(self) -> None:
        """Set the outputs' biases to the terms' log-odds."""
        learnt = (labels for labels in (self.task_data.targets, self.task_data.annotations) if labels is not None)
        start = torch.cat([_log_odds(labels) for labels in learnt])
        self.network.output.bias.data[: len(start)] = start
        if self.others:
            self.others.bias.data[:] = _log_odds(self.task_data.other_terms)


def _log_odds(labels: sparse.csr_array) -> Tensor:
    return torch.tensor((labels.sum(0) + 0.5) / (np.count_nonzero(labels.sum(1)) + 1)).logit()
