"""The pretraining objective. Its pairs stay on the device, as index tensors."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.common.arrays import bucket, ranks_within, sorted_distinct, sorted_positions
from protfad_dist.compute.device import default_device
from protfad_dist.compute.ranks import global_mean, rank, world_size
from protfad_dist.config.schema import Pretraining
from protfad_dist.models.fad import PriorModel
from protfad_dist.train.loop import Objective
from protfad_dist.train.priors import Priors

VALIDATION_SHARE = 0.02
SELECTING_PAIRS = 500  # fewer validation pairs would pick an epoch by chance, so the last is kept


class Pairs(NamedTuple):
    domain: Tensor
    term: Tensor
    target: Tensor
    counts: Tensor  # false for padding, and for an item that only brings its domain to the text loss


class PairBatch(NamedTuple):
    pairs: Pairs
    distinct: Tensor  # this rank's share of the global batch's distinct domains with text
    distinct_real: Tensor


class FadObjective(Objective):
    unit = "pairs"

    def __init__(self, priors: Priors, settings: Pretraining, seed: int) -> None:
        super().__init__()
        self.settings = settings
        self.seed = seed
        self.device = default_device()
        has_text = np.asarray(priors.text.any(1)) & settings.text_loss
        self.uses_text = bool(has_text.any())
        self.uses_priors = settings.prior_loss and priors.probability.nnz > 0
        self.text, self.has_text = self._tensor(priors.text).float(), self._tensor(has_text)
        self.terms = max(1, len(priors.terms))
        torch.manual_seed(seed)
        self.model = PriorModel(len(priors.entries), self.terms, priors.text.shape[1] * self.uses_text, settings)
        self.model.constrain()

        rng = np.random.default_rng(seed)
        pairs = priors.probability.tocoo()
        sizes = np.diff(priors.probability.indptr)
        keys = pairs.row.astype(np.int64) * self.terms + pairs.col
        hidden = priors.hidden.tocoo()
        held = (rng.random(len(keys)) < VALIDATION_SHARE) & (ranks_within(sizes) > 0)  # each domain keeps a pair
        taken = sorted_distinct(keys, hidden.row.astype(np.int64) * self.terms + hidden.col)
        absent = sorted_distinct(keys[held] - pairs.col[held] + rng.integers(self.terms, size=held.sum()))
        absent = absent[sorted_positions(absent, taken) < 0]
        self.validation = self._pairs(np.append(keys[held], absent), np.append(pairs.data[held], 0 * absent), True)
        self.positives = self._pairs(keys[~held], pairs.data[~held], True)
        self.text_only = self._pairs(np.flatnonzero(has_text & (sizes == 0)) * self.terms, 0, False)
        self.taken = self._tensor(np.append(sorted_distinct(taken, absent), np.iinfo(np.int64).max))
        self.items = 2 * len(self.positives.domain) + len(self.text_only.domain)

    def batches(self, epoch: int, skip: int) -> Iterator[PairBatch]:
        """Each epoch draws a new negative for every positive, on the same domain."""
        generator = torch.Generator(self.device).manual_seed(self.seed * 1_000_003 + epoch)
        domain = self.positives.domain
        term = torch.randint(self.terms, domain.shape, generator=generator, device=self.device)
        keys = domain * self.terms + term
        free = self.taken[torch.searchsorted(self.taken, keys)] != keys
        negatives = Pairs(domain, term, torch.zeros_like(self.positives.target), free)
        order = torch.randperm(self.items, generator=generator, device=self.device)
        size = min(self.settings.batch, self.items)
        steps = math.ceil(self.items / size)
        columns = (torch.cat(parts)[order] for parts in zip(self.positives, negatives, self.text_only, strict=True))
        epoch_pairs = Pairs(*(F.pad(column, (0, steps * size - self.items)).view(steps, size) for column in columns))

        present = torch.zeros(steps, len(self.text), dtype=torch.bool, device=self.device)
        present[torch.arange(self.items, device=self.device) // size, epoch_pairs.domain.flatten()[: self.items]] = True
        present &= self.has_text
        if self.settings.text_domains:
            chance = torch.rand(present.shape, generator=generator, device=self.device)
            present &= chance < self.settings.text_domains / present.sum(1, keepdim=True)
        distinct_counts = present.sum(1).tolist()  # the epoch's only synchronisation
        for step in range(skip, steps):
            count = max(1, bucket(distinct_counts[step]))
            distinct = torch.nonzero_static(present[step], size=count, fill_value=0)[:, 0]
            real = torch.arange(count, device=self.device) < distinct_counts[step]
            yield PairBatch(Pairs(*(_share(column[step]) for column in epoch_pairs)), _share(distinct), _share(real))

    def forward(self, batch: PairBatch) -> dict[str, Tensor]:
        pairs = batch.pairs
        losses = {}
        if self.uses_priors:
            losses["prior"] = global_mean(self._squared_error(pairs), pairs.counts)
            if self.settings.form == "domain-go-prob":
                losses["sparsity"] = global_mean(self.model.sparsity(pairs.domain), pairs.counts)
        if self.uses_text:
            losses["text"] = self.settings.text_weight * self.model.text_loss(
                batch.distinct, self.text[batch.distinct], batch.distinct_real
            )
        return losses

    def after_step(self) -> None:
        self.model.constrain()

    def validate(self) -> tuple[float | None, dict[str, float]]:
        if not (self.uses_priors and len(self.validation.domain)):
            return None, {}
        error = float(self._squared_error(self.validation).mean())
        return -error if len(self.validation.domain) >= SELECTING_PAIRS else None, {"valid_mse": error}

    def _squared_error(self, pairs: Pairs) -> Tensor:
        return (self.model.probability(pairs.domain, pairs.term) - pairs.target).square()

    def _pairs(self, keys: np.ndarray, target: np.ndarray | float, counts: bool) -> Pairs:
        columns = *np.divmod(keys, self.terms), np.full(len(keys), target, np.float32), np.full(len(keys), counts)
        return Pairs(*map(self._tensor, columns))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _share(values: Tensor) -> Tensor:
    """This rank's part, padded with zeros so that all ranks hold the same number."""
    return F.pad(values, (0, -len(values) % world_size())).view(world_size(), -1)[rank()]
