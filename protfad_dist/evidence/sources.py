"""What each of a model's sources says about a table of proteins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse
from torch import Tensor

from protfad_dist.biology.ontology import incidence
from protfad_dist.common.arrays import owners, positions, ragged
from protfad_dist.evidence.transfer import (
    DomainMapping,
    DomainPriors,
    Evidence,
    Neighbours,
    domain_matrix,
    greatest,
    mean_rows,
    partner_weights,
    row_maxima,
    weighted_share,
)
from protfad_dist.models.inference import network_logits, probabilities
from protfad_dist.models.trained import MAPPINGS, Model

SIMILAR_EMBEDDINGS = 30


@dataclass(frozen=True)
class Relations:
    """Between proteins and training proteins, by id. None means unavailable, not that nothing was found."""

    hits: pa.Table | None = None  # query, target, identity, bitscore
    links: pa.Table | None = None  # a, its training partner b, score


@dataclass(frozen=True)
class Donors:
    """Training proteins that have something to pass on."""

    table: pa.Table  # protein, entries, and the row in the model's `reference`
    labels: sparse.csr_array  # [proteins, terms]

    @classmethod
    def of(cls, reference: pa.Table, column: str, terms: int) -> "Donors":
        values, counts = ragged(reference[column])
        table = reference.select(["protein", "entries"]).append_column("row", pa.arange(0, len(reference)))
        table, counts = table.filter(counts > 0), counts[counts > 0]
        return cls(table, incidence(owners(counts), values, (len(counts), terms)).astype(np.float32))

    def weights(
        self, ids: pa.ChunkedArray, own: pa.ChunkedArray, donor: pa.ChunkedArray, values: pa.ChunkedArray
    ) -> sparse.csr_array:
        """[ids, donors], from the columns of a table of pairs."""
        pairs = positions(own, ids), positions(donor, self.table["protein"])
        return partner_weights(*pairs, values.to_numpy(), (len(ids), len(self.table)))

    def hit_weights(self, ids: pa.ChunkedArray, hits: pa.Table, column: str) -> sparse.csr_array:
        return self.weights(ids, hits["query"], hits["target"], hits[column])


class Sources:
    """A transfer draws on the task's labels. For a stack it also draws on annotations of any evidence."""

    def __init__(self, model: Model) -> None:
        self.model = model
        reference = model.tables["reference"]
        self.donors = [Donors.of(reference, "terms", len(model.terms))]
        if model.card.method == "stack" and ragged(reference["annotations"])[1].any():
            self.donors.append(Donors.of(reference, "annotations", len(model.terms)))

    def gather(self, proteins: pa.Table, relations: Relations) -> tuple[dict[str, Evidence], np.ndarray | None]:
        """Evidence from each source that can be had, and each protein's chance of being an enzyme."""
        evidence, enzyme = self.from_features(proteins)
        if "homology" in self.model.card.sources and relations.hits is not None:
            evidence["homology"] = self._homology(proteins["protein"], relations.hits)
        if "interactions" in self.model.card.sources and relations.links is not None:
            evidence["interactions"] = self._interactions(proteins["protein"], relations.links)
        return evidence, enzyme

    def from_features(self, proteins: pa.Table) -> tuple[dict[str, Evidence], np.ndarray | None]:
        evidence, enzyme = self.from_domains(proteins), None
        if "embeddings" in self.model.card.sources:
            evidence["embeddings"] = self._similar_embeddings(proteins)
        if self.model.networks:
            logits = [network_logits(network, self.model.layout, proteins) for network in self.model.networks]
            evidence["network"], enzyme = self.from_logits(logits, self.modalities(proteins))
        return evidence, enzyme

    def from_logits(self, logits: list[Tensor], modalities: np.ndarray) -> tuple[Evidence, np.ndarray | None]:
        card = self.model.card
        scores = np.mean([probabilities(own, card.single_label) for own in logits], axis=0)
        # The strength tells the blend which modalities the network had.
        strength = modalities @ np.array([4, 2, 1]) / 7
        outputs = scores[:, : scores.shape[1] - card.gated]  # the task's terms, then perhaps the annotations
        parts = np.split(outputs, outputs.shape[1] // (len(self.model.terms) - card.mapped_terms), axis=1)
        channels = [np.pad(own, ((0, 0), (0, card.mapped_terms))) for own in parts]
        return Evidence(channels, strength), scores[:, -1] if card.gated else None

    def from_domains(self, proteins: pa.Table) -> dict[str, Evidence]:
        evidence, domains = {}, self.domains(proteins)
        if "neighbours" in self.model.card.sources:
            evidence["neighbours"] = self.neighbour_votes(domains, [self.model.card.neighbours])[0]
        if "priors" in self.model.card.sources:
            parts = [priors(domains) for priors in self._priors]
            evidence["priors"] = Evidence([own for part in parts for own in part.scores], parts[0].strength)
        return evidence | {name: mapping(proteins["entries"]) for name, mapping in self._mappings.items()}

    @cached_property
    def entries(self) -> np.ndarray:
        """Those that can change a score."""
        return np.concatenate([self.model.tables["domains"]["entry"], *(m.entries for m in self._mappings.values())])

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

    def _similar_embeddings(self, proteins: pa.Table) -> Evidence:
        """A vote of the training proteins with the nearest ESM-2 vectors."""
        known, queries = self._standardised(proteins)
        scores, strength = [], np.zeros(len(known))
        for neighbours in self._embedding_neighbours:
            rows, weights = neighbours.nearest(queries, SIMILAR_EMBEDDINGS)
            scores.append(np.zeros((len(known), len(self.model.terms)), np.float32))
            scores[-1][known] = neighbours.vote(rows, (weights / weights[:, :1]) ** 4)
            strength[known] = np.maximum(strength[known], weights[:, 0] / (1 + weights[:, 0]))
        return Evidence(scores, strength)

    def _standardised(self, proteins: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Which proteins have a vector, and those vectors, scaled so that unrelated ones are about 1 apart."""
        values, sizes = ragged(proteins["embedding"])
        mean, spread = self._embedding_scale
        return sizes > 0, (values.reshape(-1, len(mean)) - mean) / spread

    def _homology(self, ids: pa.ChunkedArray, hits: pa.Table) -> Evidence:
        """The bit-score-weighted share of hits with the term; then one that favours the best, and the best identity."""
        bits = [donors.hit_weights(ids, hits, "bitscore") for donors in self.donors]
        scores = [weighted_share(bits[0], self.donors[0].labels)]
        if self.model.card.method == "stack":
            for donors, own in zip(self.donors, bits, strict=True):
                scores.append(weighted_share(own.power(3), donors.labels))
                scores.append(row_maxima(donors.hit_weights(ids, hits, "identity"), donors.labels))
        return Evidence(scores, np.tanh(greatest(bits[0]) / 500))

    def _interactions(self, ids: pa.ChunkedArray, links: pa.Table) -> Evidence:
        weights = self.donors[0].weights(ids, links["a"], links["b"], links["score"])
        return Evidence([weighted_share(weights, self.donors[0].labels)], greatest(weights))

    @cached_property
    def _neighbours(self) -> Neighbours:
        domains, table = self.domains(self.donors[0].table), self.model.tensors["neighbours.table"].numpy()
        known = np.diff(domains.indptr) > 0
        return Neighbours(mean_rows(domains[known], table), self.donors[0].labels[known])

    @cached_property
    def _embedding_scale(self) -> tuple[np.ndarray, np.ndarray]:
        width = self.model.card.shape.sequence_width
        vectors = ragged(self.model.tables["reference"]["embedding"])[0].reshape(-1, width).astype(np.float32)
        return vectors.mean(0), vectors.std(0) * (2 * width) ** 0.5 + 1e-6

    @cached_property
    def _embedding_neighbours(self) -> list[Neighbours]:
        known, vectors = self._standardised(self.model.tables["reference"])
        places = np.cumsum(known) - 1
        parts = ((donors.table["row"].to_numpy(), donors.labels) for donors in self.donors)
        return [Neighbours(vectors[places[rows[known[rows]]]], labels[known[rows]]) for rows, labels in parts]

    @cached_property
    def _mappings(self) -> dict[str, DomainMapping]:
        names = (name for name in MAPPINGS if name in self.model.card.sources)
        return {name: DomainMapping(self.model.tables[name], self.model.terms) for name in names}

    @cached_property
    def _priors(self) -> list[DomainPriors]:
        return [DomainPriors(self.domains(donors.table), donors.labels) for donors in self.donors]
