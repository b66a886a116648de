"""Proteins and domains as vectors, and the queries that pretrained embeddings answer."""

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import positions, sorted_positions
from protfad_dist.common.errors import InputError
from protfad_dist.evidence.transfer import domain_matrix, mean_rows
from protfad_dist.formats.terms import accession, entry_number
from protfad_dist.models.pretrained import Pretrained


def protein_vectors(pretrained: Pretrained, entries: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each protein's domain rows, and whether it has a known domain."""
    size = len(pretrained.entries)
    domains = domain_matrix(entries, pretrained.entries, np.arange(size), size)
    return mean_rows(domains, pretrained.table.numpy()), np.diff(domains.indptr) > 0


def vector_table(name: str, ids: pa.Array | pa.ChunkedArray, vectors: np.ndarray) -> pa.Table:
    return pa.table({name: ids, "embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])})


def domain_terms(pretrained: Pretrained, domains: list[str], terms: list[str], top: int) -> pa.Table:
    """The probability of the given terms for each domain or, without any, of its `top` best."""
    if not (pretrained.record.settings.prior_loss and len(pretrained.terms)):
        raise InputError("these embeddings were pretrained on text alone, and give no probabilities")
    rows = sorted_positions(np.array([entry_number(domain) for domain in domains]), pretrained.entries)
    columns = positions([term.upper() for term in terms], pretrained.terms["term"])
    for name, place in zip([*domains, *terms], [*rows, *columns], strict=True):
        if place < 0:
            raise InputError(f"{name}: did not occur in the proteins that the embeddings were pretrained on")
    columns = columns if terms else np.arange(len(pretrained.terms))
    parts = []
    for row in rows:
        values = pretrained.probabilities(np.full(len(columns), row), columns)
        best = np.argsort(-values, kind="stable")[: None if terms else top]
        part = pretrained.terms.take(columns[best]).add_column(1, "probability", [values[best].astype(float).round(4)])
        parts.append(part.add_column(0, "domain", pa.repeat(accession(int(pretrained.entries[row])), len(best))))
    return pa.concat_tables(parts)
