"""What each of a model's sources says about a table of proteins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.arrays import owners, positions, ragged
from protfad_dist.bio.ontology import incidence
from protfad_dist.predict.model import Model
from protfad_dist.predict.network import network_logits, probabilities
from protfad_dist.predict.transfer import (
    DomainPriors,
    Evidence,
    Neighbours,
    domain_matrix,
    mean_rows,
    partner_weights,
    row_maxima,
    weighted_share,
)


@dataclass(frozen=True)
class Relations:
    """Between proteins and training proteins, by id. None is a source that cannot be had, not one that found nothing."""

    hits: pa.Table | None = None  # query, target, identity, bitscore
    links: pa.Table | None = None  # a, b, score


def homology(
    hits: pa.Table, ids: pa.ChunkedArray, reference: pa.ChunkedArray, labels: sparse.csr_array, details: bool = True
) -> Evidence:
    """The bit-score-weighted share of the hits with each term. Details: a share that favours the best, and the best identity."""
    pairs, shape = (positions(hits["query"], ids), positions(hits["target"], reference)), (len(ids), len(reference))
    bits, identity = (partner_weights(*pairs, hits[name].to_numpy(), shape) for name in ("bitscore", "identity"))
    scores = [weighted_share(bits, labels)]
    scores += [weighted_share(bits.power(4), labels), row_maxima(identity, labels)] if details else []
    return Evidence(scores, np.tanh(bits.max(1).toarray().ravel() / 500))


def interactions(
    links: pa.Table, ids: pa.ChunkedArray, reference: pa.ChunkedArray, labels: sparse.csr_array
) -> Evidence:
    own, partner = (pa.chunked_array(links[a].chunks + links[b].chunks, pa.string()) for a, b in ("ab", "ba"))
    scores = np.tile(links["score"].to_numpy(), 2)
    weights = partner_weights(positions(own, ids), positions(partner, reference), scores, (len(ids), len(reference)))
    return Evidence([weighted_share(weights, labels)], weights.max(1).toarray().ravel())


class Sources:
    def __init__(self, model: Model) -> None:
        self.model, self.reference = model, model.tables["reference"]
        terms, counts = ragged(self.reference["terms"])
        self.labels = incidence(owners(counts), terms, (len(counts), len(model.terms))).astype(np.float32)

    def gather(self, proteins: pa.Table, relations: Relations) -> tuple[dict[str, Evidence], np.ndarray | None]:
        """Evidence from each source that can be had, and each protein's chance of being an enzyme."""
        card, evidence, enzyme = self.model.card, self.from_domains(proteins), None
        if card.members:
            logits = [network_logits(network, self.model.layout, proteins) for network in self.model.networks]
            evidence["network"], enzyme = self.from_logits(logits, self.modalities(proteins))
        if "homology" in card.sources and relations.hits is not None:
            evidence["homology"] = homology(relations.hits, proteins["protein"], self.reference["protein"], self.labels)
        if "interactions" in card.sources and relations.links is not None:
            ids = proteins["protein"]
            evidence["interactions"] = interactions(relations.links, ids, self.reference["protein"], self.labels)
        return evidence, enzyme

    def from_logits(self, logits: list, modalities: np.ndarray) -> tuple[Evidence, np.ndarray | None]:
        card = self.model.card
        scores = np.mean([probabilities(own, card.single_label) for own in logits], axis=0)
        # The strength tells the blend which modalities the network had.
        evidence = Evidence(
            [np.ascontiguousarray(scores[:, : len(self.model.terms)])], modalities @ np.array([4, 2, 1]) / 7
        )
        return evidence, scores[:, -1] if card.gated else None

    def from_domains(self, proteins: pa.Table) -> dict[str, Evidence]:
        evidence, domains = {}, self.domains(proteins)
        if "neighbours" in self.model.card.sources:
            evidence["neighbours"] = self.neighbour_votes(domains, [self.model.card.neighbours])[0]
        if "priors" in self.model.card.sources:
            evidence["priors"] = self._priors(domains)
        return evidence

    def modalities(self, proteins: pa.Table) -> np.ndarray:
        """[proteins, 3]: whether the model can use its sequence vector, its domains and its structure."""
        shape = self.model.card.shape
        sequence = (ragged(proteins["embedding"])[1] > 0) & (shape.sequence_width > 0)
        structure = (ragged(proteins["residues"])[1] > 0) & shape.structure
        return np.stack([sequence, np.diff(self.domains(proteins).indptr) > 0, structure], axis=1)

    def domains(self, proteins: pa.Table) -> sparse.csr_array:
        entries, rows = (self.model.tables["domains"][name].to_numpy() for name in ("entry", "row"))
        return domain_matrix(proteins["entries"], entries, rows, max(1, self.model.card.shape.domain_rows))

    def neighbour_votes(self, domains: sparse.csr_array, choices: list[int]) -> list[Evidence]:
        """For each k."""
        known = np.diff(domains.indptr) > 0
        queries = mean_rows(domains[known], self.model.tensors["neighbours.table"].numpy())
        rows, weights = self._neighbours.nearest(queries, max(choices))
        votes = [np.zeros((len(known), len(self.model.terms)), np.float32) for _ in choices]
        for k, scores in zip(choices, votes, strict=True):
            scores[known] = self._neighbours.vote(rows[:, :k], weights[:, :k])
        strength = np.zeros(len(known))
        strength[known] = weights[:, 0] / (1 + weights[:, 0])
        return [Evidence([scores], strength) for scores in votes]

    @cached_property
    def _neighbours(self) -> Neighbours:
        domains = self.domains(self.reference)
        known = np.diff(domains.indptr) > 0
        return Neighbours(mean_rows(domains[known], self.model.tensors["neighbours.table"].numpy()), self.labels[known])

    @cached_property
    def _priors(self) -> DomainPriors:
        return DomainPriors(self.domains(self.reference), self.labels)
