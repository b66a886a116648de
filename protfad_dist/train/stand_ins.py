"""Rows for domains that training never saw: a known InterPro ancestor's, or that of the entry named most alike."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import sorted_positions
from protfad_dist.evidence.panel import Panel
from protfad_dist.evidence.source import Session, Validation
from protfad_dist.models.trained import Model

DEEPEST = 10  # levels of InterPro's tree
LEAST_COSINE = 0.5  # between the TF-IDF vectors of two names
COMMON_WORDS = 0.02  # a word in more of the names, such as "domain", says nothing
CHUNK = 4096


def choose_stand_ins(
    model: Model, validation: Validation, session: Session, entries: pa.Table
) -> tuple[Model, dict[str, float]]:
    """Each kind is kept only if the mean of the model's sources scores better with it. Also gives what each gained."""

    def measure(candidate: Model) -> float:
        panel = Panel(candidate, session)
        tally = validation.new_tally()
        for part, proteins in validation.parts:
            tally.add(part, np.mean([said.scores[0] for said in panel.gather(proteins, {}).values()], axis=0))
        return tally.headline()

    if all(source.searches for source in Panel(model, session).sources.values()):
        return model, {}
    score = None
    gains = {}
    for kind in ("parent", "name"):
        domains = with_stand_ins(model.tables["domains"], entries, kind)
        if len(domains) > len(model.tables["domains"]):
            score = measure(model) if score is None else score
            candidate = replace(model, tables=model.tables | {"domains": domains})
            gain = gains[f"gain from stand-ins by {kind}"] = measure(candidate) - score
            if gain > 0:
                model = candidate
                score = score + gain
    return model, gains


def with_stand_ins(domains: pa.Table, entries: pa.Table, kind: str) -> pa.Table:
    """`domains` (entry, row) with the unseen entries that have a stand-in of this kind: `parent` or `name`."""
    numbers, known = entries["entry"].to_numpy(), domains["entry"].to_numpy()
    place = sorted_positions(numbers, known)
    found = _by_parent(numbers, entries["parent"].to_numpy(), place) if kind == "parent" else _by_name(entries, place)
    new = (place < 0) & (found >= 0)
    added = pa.table({"entry": numbers[new], "row": domains["row"].take(found[new])})
    return pa.concat_tables([domains, added]).sort_by("entry")


def _by_parent(numbers: np.ndarray, parents: np.ndarray, place: np.ndarray) -> np.ndarray:
    parent = sorted_positions(parents, numbers)
    for _ in range(DEEPEST):
        place = np.where((place < 0) & (parent >= 0), place[parent], place)
    return place


def _by_name(entries: pa.Table, place: np.ndarray) -> np.ndarray:
    from sklearn.feature_extraction.text import TfidfVectorizer

    found = place.copy()
    seen = np.flatnonzero(place >= 0)
    unseen = np.flatnonzero(place < 0)
    if len(seen) * COMMON_WORDS < 2:  # no word could be both shared and rare
        return found
    words = TfidfVectorizer(max_df=COMMON_WORDS).fit_transform(entries["name"].to_pylist())
    known = words[seen].T.tocsr()
    for start in range(0, len(unseen), CHUNK):
        chunk = unseen[start : start + CHUNK]
        cosines = words[chunk] @ known
        best = place[seen[np.asarray(cosines.argmax(1)).ravel()]]
        found[chunk] = np.where(cosines.max(1).toarray().ravel() >= LEAST_COSINE, best, -1)
    return found
