"""The labels of a protein's interaction partners among the training proteins, from STRING."""

from functools import cached_property

import pyarrow as pa

from protfad_dist.common.arrays import Column
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.source import Evidence, Source
from protfad_dist.evidence.transfer import greatest, weighted_share
from protfad_dist.formats.links import Links


class InteractionSource(Source):
    name = "interactions"
    transfers = True
    searches = True

    @classmethod
    def missing_here(cls, settings: Settings) -> str | None:
        return None if settings.links else "no --links file is given"

    @classmethod
    def check_inputs(cls, settings: Settings, training: Column, validation: Column) -> None:
        assert settings.links
        Links(settings.links, settings.link_aliases, training)

    def announce(self, proteins: Column) -> list[str]:
        self._links  # noqa: B018 (a wrong file is refused now, and not after the proteins have been featurized)
        return []

    def search(self, proteins: pa.Table) -> pa.Table:
        return self._links.of(proteins["protein"])

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        """The share of the links' scores that lies on partners with the term."""
        partners = self.reference.labelled
        weights = partners.weights(proteins["protein"], found)
        return Evidence([weighted_share(weights, partners.labels)], greatest(weights))

    @cached_property
    def _links(self) -> Links:
        settings = self.session.settings
        assert settings.links
        return Links(settings.links, settings.link_aliases, self.model.tables["reference"]["protein"])
