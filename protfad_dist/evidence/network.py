"""The ProtFAD networks as a source. Several are averaged."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from protfad_dist.compute.device import move
from protfad_dist.evidence.source import Evidence, Source, TrainingSet
from protfad_dist.modalities.batches import collate, taxa
from protfad_dist.modalities.modality import Presence
from protfad_dist.models.inference import network_logits, passes, probabilities
from protfad_dist.models.protfad import Encoded, ProtFAD
from protfad_dist.models.trained import Stored


class NetworkSource(Source):
    name = "network"
    channels = 2  # the task's labels, and annotations of any evidence
    reads_domains = True
    on_every_rank = True

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        return training.fit_networks()

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        logits = [network_logits(network, proteins) for network in self.model.networks]
        return self._evidence(logits, self.model.blueprint.presence(proteins))

    def variant_scorer(self, proteins: pa.Table) -> Callable[[pa.Table, np.ndarray], Evidence]:
        """Only the modalities that read domains are encoded again."""
        blueprint, networks = self.model.blueprint, self.model.networks
        changing = [name for name, modality in blueprint.modalities.items() if "entries" in modality.reads]
        of_originals = [self._encode(network, proteins) for network in networks]

        @torch.no_grad()
        def score(variants: pa.Table, originals: np.ndarray) -> Evidence:
            logits = []
            for network, whole in zip(networks, of_originals, strict=True):
                encoded = {
                    name: Encoded(vectors[:, originals], present[:, originals])
                    for name, (vectors, present) in whole.items()
                }
                encoded |= self._encode(network, variants, changing)
                device = network.output.weight.device
                real = torch.ones(len(variants), dtype=torch.bool, device=device)
                logits.append(network.classify(encoded, real, move(taxa(variants), device)))
            return self._evidence(logits, blueprint.presence(variants))

        return score

    @torch.no_grad()
    def _encode(self, network: ProtFAD, proteins: pa.Table, only: list[str] | None = None) -> dict[str, Encoded]:
        blueprint, device = self.model.blueprint, network.output.weight.device
        groups = passes(proteins, blueprint, with_structures=only is None)
        parts = [network.encode(move(collate(proteins.take(rows), blueprint, only=only), device)) for rows in groups]
        in_order = np.argsort(np.concatenate(groups))
        return {
            name: Encoded(
                torch.cat([part[name].vectors for part in parts], dim=1)[:, in_order],
                torch.cat([part[name].present for part in parts], dim=1)[:, in_order],
            )
            for name in parts[0]
        }

    def _evidence(self, logits: list[Tensor], presence: Presence) -> Evidence:
        """The outputs are the task's terms, then perhaps the same terms as annotations, and then perhaps the gate."""
        card = self.model.card
        outputs = np.mean([probabilities(of_network, card.single_label) for of_network in logits], axis=0)
        gate = None
        if card.gated:
            outputs, gate = outputs[:, :-1], outputs[:, -1]
        learnt_terms = len(self.model.terms) - card.mapped_terms
        channels = np.split(outputs, outputs.shape[1] // learnt_terms, axis=1)
        return Evidence(channels, self.model.blueprint.completeness(presence), gate)
