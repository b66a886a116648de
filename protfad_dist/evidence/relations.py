"""Homology hits and interaction links between proteins and the training proteins of models."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.homology import has_diamond, search
from protfad_dist.biology.matching import IdIndex
from protfad_dist.common.arrays import Column, positions
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import checksum
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.sources import Relations
from protfad_dist.formats.hits import read_hits
from protfad_dist.formats.links import Links
from protfad_dist.models.trained import Model

HITS_PER_QUERY = 100
FEW_QUERIES = 5  # so few proteins can all lack a hit by chance


class Relater:
    """Models that were trained on the same data share one search."""

    def __init__(self, models: Sequence[Model], settings: Settings) -> None:
        self.models, self.settings = models, settings
        self._hits_as_read = read_hits(settings.hits) if settings.hits else None
        self._given_hits = self._hits_as_read
        self._links = {
            model.card.identity: Links(settings.links, settings.link_aliases, model.tables["reference"]["protein"])
            for model in models
            if settings.links and "interactions" in model.card.sources
        }

    def __call__(self, proteins: pa.Table) -> list[Relations]:
        """For each model. `proteins` has `protein` and `sequence`."""
        searched: dict[str, pa.Table | None] = {}
        relations = []
        for model in self.models:
            hits = None
            if "homology" in model.card.sources:
                if model.card.data_digest not in searched:
                    searched[model.card.data_digest] = self.hits(proteins, model.tables["sequences"])
                hits = searched[model.card.data_digest]
            links = self._links.get(model.card.identity)
            relations.append(Relations(hits, links and links.of(proteins["protein"])))
        return relations

    def check_queries(self, proteins: Column) -> list[str]:
        """Tie the user's table of hits to the whole input, before any part of it is scored.

        Gives lines for the user.
        """
        if self._hits_as_read is None:
            return []
        self._given_hits = _with_our_ids(self._hits_as_read, "query", proteins)
        with_hits = int((positions(proteins, self._given_hits["query"]) >= 0).sum())
        if len(self._given_hits) and not with_hits and len(proteins) >= FEW_QUERIES:
            raise InputError(
                f"{self.settings.hits}: none of its queries, such as {self._given_hits['query'][0]}, is a protein to "
                f"score, such as {proteins[0]}"
            )
        return [f"{self.settings.hits} has hits for {with_hits:,} of the {len(proteins):,} proteins to score"]

    def hits(self, queries: pa.Table, targets: pa.Table) -> pa.Table | None:
        """The user's table if there is one; else DIAMOND's; None without either."""
        if (given := self._given_hits) is not None:
            given = _with_our_ids(given, "target", targets["protein"])
            _require_targets(given, targets["protein"], self.settings)
            return given.filter(positions(given["query"], queries["protein"]) >= 0)
        if not has_diamond():
            return None
        sequences = ((one.as_py() for one in table["sequence"]) for table in (queries, targets))
        hits = search(next(sequences), next(sequences), "--sensitive", "--max-target-seqs", str(HITS_PER_QUERY))
        ids = {"query": queries["protein"].take(hits["query"]), "target": targets["protein"].take(hits["target"])}
        return pa.table(ids | {name: hits[name] for name in ("identity", "bitscore", "cover")})


def check_relations(settings: Settings, training: pa.ChunkedArray, validation: pa.ChunkedArray) -> None:
    """Before training. It needs these files only at its end, and with a mended file it would start again."""
    if settings.hits:
        relater = Relater([], settings)
        relater.hits(pa.table({"protein": validation}), pa.table({"protein": training}))
        for line in relater.check_queries(validation):
            say(line)
    if settings.links and "interactions" in settings.blend.sources:
        Links(settings.links, settings.link_aliases, training)


def _with_our_ids(hits: pa.Table, column: str, ids: Column) -> pa.Table:
    """The hits with our spelling of each id in this column that we know."""
    rows = IdIndex(ids).find(hits[column])
    ours = ids.take(pa.array(rows, mask=rows < 0))
    return hits.set_column(hits.schema.get_field_index(column), column, pc.coalesce(ours, hits[column]))


def _require_targets(hits: pa.Table, training: pa.ChunkedArray, settings: Settings) -> None:
    if len(hits) and not (positions(hits["target"], training) >= 0).any():
        raise InputError(
            f"{settings.hits}: none of its targets, such as {hits['target'][0]}, is a training protein, "
            f"such as {training[0]}"
        )


def relation_checksums(settings: Settings) -> list[str]:
    """Of the user's files that a `Relater` reads: results depend on them."""
    return [checksum(path) for path in (settings.hits, settings.links, settings.link_aliases) if path]


def unavailable_sources(settings: Settings) -> dict[str, str]:
    """Those that a `Relater` cannot serve, each with the cause."""
    causes = {
        "homology": not (settings.hits or has_diamond()) and "DIAMOND is not installed, and no --hits table is given",
        "interactions": not settings.links and "no --links file is given",
    }
    return {name: cause for name, cause in causes.items() if cause}


def missing_sources(model: Model, settings: Settings) -> list[str]:
    """A sentence for each source that the model has and this run lacks, with what that cost on validation."""
    figures, metric = model.card.validation, model.card.metric
    return [
        f"{model.card.task}: {cause}, so the {name} source is off. On validation that changes {metric} from "
        f"{figures[f'{metric} as given']:.3f} to {figures[f'{metric} without {name}']:.3f}."
        + "".join(f" {caveat}" for caveat in model.card.caveats)
        for name, cause in unavailable_sources(settings).items()
        if name in model.card.sources
    ]
