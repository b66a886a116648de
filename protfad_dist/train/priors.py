"""Domain-GO priors, p(term | domain), and the record of the proteins that they were counted on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from protfad_dist.common.arrays import owners, positions, ragged, sorted_positions
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest
from protfad_dist.common.matrices import co_occurrence, incidence
from protfad_dist.config.schema import Settings
from protfad_dist.shards.labels import ANNOTATION, labels_of
from protfad_dist.shards.reader import Data
from protfad_dist.tasks.go import ANY_ASPECT, ASPECTS


@dataclass(frozen=True)
class Priors:
    entries: np.ndarray  # sorted InterPro numbers
    terms: list[str]
    probability: sparse.csr_array  # [entries, terms]
    hidden: sparse.csr_array  # pairs that are neither trained on nor drawn as negatives
    text: np.ndarray  # [entries, width]; zeros where there is none
    seen: pa.Table  # protein, md5

    @property
    def digest(self) -> str:
        matrices = (part for m in (self.probability, self.hidden) for part in (m.indptr, m.indices, m.data))
        arrays = (array.tobytes() for array in (self.entries, self.text, *matrices))
        return digest(self.terms, self.seen.to_pydict(), *arrays)


def conditional(domains: sparse.csr_array, terms: sparse.csr_array) -> sparse.csr_array:
    """From the 0/1 matrices [proteins, domains] and [proteins, terms]."""
    both = co_occurrence(domains, terms)
    both.data /= np.repeat(np.bincount(domains.indices, minlength=domains.shape[1]), np.diff(both.indptr))
    return both


def count_priors(data: Data, settings: Settings) -> Priors:
    """Over the training proteins and the outside corpus, less whatever is held out."""
    rows = data.rows(*data.splits) if settings.leak_held_out else data.rows("train")
    proteins = data.index.select(["protein", "md5", "entries"]).take(rows)
    labels = labels_of(data, ANNOTATION, rows)
    place = labels["place"].to_numpy()
    term = labels["term"].combine_chunks()
    if (corpus := data.table("corpus")) is not None:
        corpus = corpus if settings.leak_held_out else corpus.filter(~pc.field("held_out"))
        proteins = pa.concat_tables([proteins, corpus.select(proteins.column_names).cast(proteins.schema)])
        place = np.append(place, len(rows) + pc.list_parent_indices(corpus["terms"]).to_numpy())
        term = pa.concat_arrays([term, pc.list_flatten(corpus["terms"]).combine_chunks()])
    same = positions(proteins["protein"], proteins["protein"])  # a protein in both counts once

    numbers, counts = ragged(proteins["entries"])
    entries = np.unique(numbers)
    terms = sorted(pc.unique(term).to_pylist())
    domains = incidence(same[owners(counts)], entries.searchsorted(numbers), (len(proteins), len(entries)))
    aspect = next((aspect for aspect in ASPECTS if aspect.name == settings.task), None)
    if settings.pretrain.form == "domain-go-prob" and aspect and data.ontology:
        terms = [term for term in terms if data.ontology.namespaces.get(term) == aspect.namespace]
    hierarchy = ANY_ASPECT.hierarchy(terms, data.ontology if settings.pretrain.propagate else None)
    annotated = incidence(same[place], positions(term, hierarchy.terms), (len(proteins), len(hierarchy)))
    probability = conditional(domains, annotated @ hierarchy.ancestors)

    hidden = sparse.csr_array(probability.shape, dtype=bool)
    if settings.pretrain.hide_interpro2go:
        hidden = interpro2go_pairs(data, entries, hierarchy.terms)
        probability = probability - probability * hidden
    seen = proteins.select(["protein", "md5"]).take(np.unique(same))
    return Priors(entries, hierarchy.terms, probability, hidden, _text(data, entries), seen)


def interpro2go_pairs(data: Data, entries: np.ndarray, terms: list[str]) -> sparse.csr_array:
    if (table := data.table("interpro2go")) is None:
        raise InputError(f"{data.folder}: has no InterPro2GO; featurize it with --interpro2go")
    pairs = sorted_positions(table["entry"].to_numpy(), entries), positions(table["term"], terms)
    return incidence(*pairs, (len(entries), len(terms)))


def _text(data: Data, entries: np.ndarray) -> np.ndarray:
    if (table := data.table("entries")) is None:
        return np.zeros((len(entries), 0), np.float16)
    table = table.filter(np.isin(table["entry"], entries))
    values, sizes = ragged(table["text"])
    text = np.zeros((len(entries), sizes.max(initial=0)), np.float16)
    if text.size:
        text[entries.searchsorted(table["entry"].to_numpy()[sizes > 0])] = values.reshape(-1, text.shape[1])
    return text
