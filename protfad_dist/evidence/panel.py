"""Asking all the sources of a model, or of several."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import Column
from protfad_dist.common.errors import RunError
from protfad_dist.common.files import checksum
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.reference import Reference
from protfad_dist.evidence.source import SOURCES, Evidence, Session, Source
from protfad_dist.models.trained import Model

Found = dict[str, pa.Table]  # what the search of each source gave. A source that searches and is not here is off.


class Panel:
    """The sources of one model, asked together. Those that this machine or command cannot serve are left out."""

    def __init__(self, model: Model, session: Session) -> None:
        self.model = model
        kinds = {name: SOURCES.get(name) for name in model.card.sources}
        self.missing = {name: cause for name, kind in kinds.items() if (cause := kind.missing_here(session.settings))}
        reference = Reference(model)
        self.sources = {
            name: kind(model, reference, session) for name, kind in kinds.items() if name not in self.missing
        }

    def notes(self) -> list[str]:
        """A sentence for each source that is left out, with what that cost on validation."""
        card = self.model.card
        notes = []
        for name, cause in self.missing.items():
            note = f"{card.task}: {cause}, so the {name} source is off."
            if without := card.validation.get(f"{card.metric} without {name}"):
                whole = card.validation[f"{card.metric} as given"]
                cost = f"On validation that changes {card.metric} from {whole:.3f} to {without:.3f}."
                note = " ".join([note, cost, *card.caveats])
            notes.append(note)
        return notes

    def gather(self, proteins: pa.Table, found: Found) -> dict[str, Evidence]:
        """The evidence of each source that can be asked."""
        asked = [source for name, source in self.sources.items() if not source.searches or name in found]
        return {source.name: self.complete(source, source.score(proteins, found.get(source.name))) for source in asked}

    def complete(self, source: Source, evidence: Evidence) -> Evidence:
        """The evidence as float32, with zeros for terms that were added after the source was fitted."""
        terms, proteins = len(self.model.terms), len(evidence.strength)
        shapes = {(proteins, terms), (proteins, terms - self.model.card.mapped_terms)}
        given = [scores.shape for scores in evidence.scores]
        if not (1 <= len(given) <= source.channels and set(given) <= shapes):
            needed = f"up to {source.channels} of shape {(proteins, terms)}"
            raise RunError(f"the source {source.name} gave scores of shapes {given}; {needed} are needed")
        channels = [np.asarray(scores, np.float32) for scores in evidence.scores]
        if source.name not in SOURCES.built_in and not all(map(_are_shares, [*channels, evidence.strength])):
            raise RunError(f"the source {source.name} gave scores or strengths that are not from 0 to 1")
        channels = [_widened(scores, terms) for scores in channels]
        return evidence._replace(scores=channels)


def announce(panels: Iterable[Panel], proteins: Column) -> list[str]:
    """Tell every source the ids of the whole input. Gives lines for the user."""
    lines = (line for panel in panels for source in panel.sources.values() for line in source.announce(proteins))
    return list(dict.fromkeys(lines))


def search(panels: Sequence[Panel], proteins: pa.Table) -> list[Found]:
    """For each panel. Models that were trained on the same data share their searches."""
    results: dict[Hashable, pa.Table] = {}
    for source in (source for panel in panels for source in panel.sources.values() if source.searches):
        if source.search_key not in results:
            results[source.search_key] = source.search(proteins)
    return [
        {name: results[source.search_key] for name, source in panel.sources.items() if source.searches}
        for panel in panels
    ]


def input_checksums(settings: Settings) -> list[str]:
    """Of the user's files that sources read: results depend on them."""
    return [checksum(path) for path in (settings.hits, settings.links, settings.link_aliases) if path]


def gate_of(evidence: dict[str, Evidence]) -> np.ndarray | None:
    return next((said.gate for said in evidence.values() if said.gate is not None), None)


def _are_shares(values: np.ndarray) -> bool:
    """NaN is none. The bounds leave room for rounding."""
    return bool(np.min(values, initial=0) >= -1e-4 and np.max(values, initial=0) <= 1 + 1e-4)


def _widened(scores: np.ndarray, terms: int) -> np.ndarray:
    lacking = terms - scores.shape[1]
    return np.pad(scores, ((0, 0), (0, lacking))) if lacking else scores
