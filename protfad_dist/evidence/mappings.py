"""Terms that follow from an InterPro entry by public curation or by its name, with no labelled protein.

A mapping is a table of `entry`, `term` and one or more scores. It has the terms' ancestors too.
"""

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.ontology import Hierarchy, Ontology, is_informative
from protfad_dist.tasks.task import GO_NAMESPACES

LEAST_COSINE = 0.6  # between the TF-IDF vectors of two names
LEAST_COVER = 0.5
SHORT_NAME = 30  # added to an enzyme name's squared length, so that covering a common word, "kinase", counts little
CHUNK = 4096


def by_interpro2go(pairs: pa.Table, task: str, ontology: Ontology) -> pa.Table:
    """EC numbers follow from the GO terms, through the ontology's cross-references."""
    terms = [
        [
            term
            for live in ontology.current(given)
            for term in (ontology.enzymes[live] if task == "ec" else [live])
            if (task == "ec" or ontology.namespaces[live] == GO_NAMESPACES.get(task))
            and is_informative(term, task, ontology)
        ]
        for given in pairs["term"].to_pylist()
    ]
    found = pa.table({"entry": pairs["entry"], "score": np.ones(len(pairs), np.float32)})
    return _with_terms(found, np.arange(len(pairs)), terms, task, ontology)


def by_enzyme_names(entries: pa.Table, ontology: Ontology) -> pa.Table:
    """Entries that are named like a GO activity with an EC number, or like one of its synonyms.

    `score` is the cosine of the names. `cover` is the share of the enzyme's name that the entry's has, which a suffix
    such as "C-terminal domain" does not lower.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    enzymes = [
        (name.removesuffix(" activity"), numbers)
        for term, numbers in ontology.enzymes.items()
        if numbers
        for name in (ontology.names[term], *ontology.synonyms[term])
    ]
    words = sparse.csr_array(
        TfidfVectorizer(binary=True, norm=None, dtype=np.float32).fit_transform(
            [*(name for name, _ in enzymes), *entries["name"].to_pylist()]
        )
    )
    squares, names, parts = words.power(2).sum(1), words[: len(enzymes)].T.tocsr(), []
    for start in range(0, len(entries), CHUNK):
        shared = (words[len(enzymes) + start : len(enzymes) + start + CHUNK] @ names).tocoo()
        cosine = shared.data / np.sqrt(squares[len(enzymes) + start + shared.row] * squares[shared.col])
        cover = shared.data / (squares[shared.col] + SHORT_NAME)
        scores = {"score": cosine * (cosine >= LEAST_COSINE), "cover": cover * (cover >= LEAST_COVER)}
        pairs = pa.table({"entry": entries["entry"].to_numpy()[start + shared.row], "name": shared.col} | scores)
        parts.append(pairs.filter(scores["score"] + scores["cover"] > 0))
    found = pa.concat_tables(parts)
    numbers = [numbers for _, numbers in enzymes]
    return _with_terms(found.drop_columns("name"), found["name"].to_numpy(), numbers, "ec", ontology)


def _with_terms(found: pa.Table, keys: np.ndarray, terms: list[list[str]], task: str, ontology: Ontology) -> pa.Table:
    """Row i of `found` stands for `terms[keys[i]]` and their ancestors. Each pair keeps its greatest scores."""
    flat = [term for own in terms for term in own]
    hierarchy = Hierarchy.over(flat, task, ontology)
    bounds = np.cumsum([0, *map(len, terms)])
    given = sparse.csr_array((np.ones(len(flat), bool), hierarchy.columns(flat), bounds), (len(terms), len(hierarchy)))
    rows, columns = (given @ hierarchy.ancestors)[keys].nonzero()
    pairs = found.take(rows).append_column("term", pa.array(hierarchy.terms, pa.string()).take(columns))
    scores = found.column_names[1:]
    best = pairs.group_by(["entry", "term"], use_threads=False).aggregate([(name, "max") for name in scores])
    return best.rename_columns({f"{name}_max": name for name in scores}).select(["entry", "term", *scores])
