"""EC numbers for the InterPro entries that are named like an enzyme."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.ontology import Ontology
from protfad_dist.evidence.domain_mapping import MappingSource, with_terms
from protfad_dist.evidence.source import TrainingSet
from protfad_dist.tasks.enzymes import EC

LEAST_COSINE = 0.6  # between the TF-IDF vectors of two names
LEAST_COVER = 0.5
SHORT_NAME = 30  # added to an enzyme name's squared length, so that covering a common word, "kinase", counts little
ENTRIES_AT_ONCE = 4096


class EnzymeNameSource(MappingSource):
    name = "names"
    channels = 2

    @classmethod
    def missing_in(cls, training: TrainingSet) -> str | None:
        data = training.data
        if training.task != EC:
            return "it gives only EC numbers"
        has_enzymes = data.ontology and any(EC.implied_by_go(term, data.ontology) for term in data.ontology.enzymes)
        if training.blueprint.shape.domain_rows and has_enzymes and "entries" in data.manifest.tables:
            return None
        return "it needs domains, and data featurized with --entries and --ontology"

    @classmethod
    def mapping(cls, training: TrainingSet) -> pa.Table:
        assert training.data.ontology
        return by_enzyme_names(training.data.table("entries"), training.data.ontology)


def by_enzyme_names(entries: pa.Table, ontology: Ontology) -> pa.Table:
    """Entries that are named like a GO activity with an EC number, or like one of its synonyms.

    `score` is the cosine of the names. `cover` is the share of the enzyme's name that the entry's has, which a suffix
    such as "C-terminal domain" does not lower.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    enzyme_names, numbers = [], []
    for term in ontology.enzymes:
        if of_term := EC.implied_by_go(term, ontology):
            for name in (ontology.names[term], *ontology.synonyms[term]):
                enzyme_names.append(name.removesuffix(" activity"))
                numbers.append(of_term)
    vectorizer = TfidfVectorizer(binary=True, norm=None, dtype=np.float32)
    words = sparse.csr_array(vectorizer.fit_transform([*enzyme_names, *entries["name"].to_pylist()]))
    enzyme_words, entry_words = words[: len(enzyme_names)], words[len(enzyme_names) :]
    enzyme_squares, entry_squares = enzyme_words.power(2).sum(1), entry_words.power(2).sum(1)
    by_word = enzyme_words.T.tocsr()
    parts = []
    for start in range(0, len(entries), ENTRIES_AT_ONCE):
        shared = (entry_words[start : start + ENTRIES_AT_ONCE] @ by_word).tocoo()
        entry = start + shared.row
        enzyme = shared.col
        cosine = shared.data / np.sqrt(entry_squares[entry] * enzyme_squares[enzyme])
        cover = shared.data / (enzyme_squares[enzyme] + SHORT_NAME)
        cosine[cosine < LEAST_COSINE] = 0
        cover[cover < LEAST_COVER] = 0
        pairs = {"entry": entries["entry"].to_numpy()[entry], "score": cosine, "cover": cover, "enzyme": enzyme}
        parts.append(pa.table(pairs).filter(cosine + cover > 0))
    found = pa.concat_tables(parts)
    hierarchy = EC.hierarchy((number for listed in numbers for number in listed), ontology)
    return with_terms(found.drop_columns("enzyme"), found["enzyme"].to_numpy(), numbers, hierarchy)
