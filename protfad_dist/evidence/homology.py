"""The labels of a protein's homologues among the training proteins, found by DIAMOND or given in a table."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.homology import has_diamond, search
from protfad_dist.biology.matching import IdIndex
from protfad_dist.common.arrays import Column, positions, with_column
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.source import Evidence, Session, Source, TrainingSet
from protfad_dist.evidence.transfer import greatest, row_maxima, weighted_share
from protfad_dist.formats.hits import read_hits
from protfad_dist.models.trained import Stored

HITS_PER_QUERY = 100
FEW_QUERIES = 5  # so few proteins can all lack a hit by chance
STRONG_HIT_BITS = 500


class HomologySource(Source):
    name = "homology"
    channels = 5
    transfers = True
    searches = True
    explanation = "homologue"

    @classmethod
    def missing_here(cls, settings: Settings) -> str | None:
        return None if settings.hits or has_diamond() else "DIAMOND is not installed, and no --hits table is given"

    @classmethod
    def check_inputs(cls, settings: Settings, training: Column, validation: Column) -> None:
        if settings.hits:
            given = HomologueSearch(settings)
            given.hits(pa.table({"protein": validation}), pa.table({"protein": training}))
            for line in given.announce(validation):
                say(line)

    @classmethod
    def fit(cls, training: TrainingSet) -> Stored:
        """All training sequences, labelled or not, so that the models of all tasks share one search."""
        return {"sequences": training.data.sequences(training.data.rows("train"))}

    def announce(self, proteins: Column) -> list[str]:
        return HomologueSearch.of(self.session).announce(proteins)

    @property
    def search_key(self) -> Hashable:
        return self.name, self.model.card.data_digest

    def search(self, proteins: pa.Table) -> pa.Table:
        return HomologueSearch.of(self.session).hits(proteins, self.stored["sequences"])

    def score(self, proteins: pa.Table, found: pa.Table | None) -> Evidence:
        """The share of bit scores on hits with the term.

        A stack also gets one that favours the best, and the best identity.
        """
        assert found is not None
        ids = proteins["protein"]
        label_sets = self.reference.label_sets
        bits = [targets.weights(ids, found.select(["query", "target", "bitscore"])) for targets in label_sets]
        channels = [weighted_share(bits[0], label_sets[0].labels)]
        if self.model.card.method == "stack":
            for targets, weights in zip(label_sets, bits, strict=True):
                identities = targets.weights(ids, found.select(["query", "target", "identity"]))
                channels.append(weighted_share(weights.power(3), targets.labels))
                channels.append(row_maxima(identities, targets.labels))
        return Evidence(channels, np.tanh(greatest(bits[0]) / STRONG_HIT_BITS))

    def explain(self, proteins: pa.Table, found: pa.Table | None, rows: np.ndarray, columns: np.ndarray) -> list[str]:
        """The best hit that has the term, such as `P0A6Y8 (62% identical)`."""
        assert found is not None
        targets = self.reference.labelled
        hits = found.filter(positions(found["query"], proteins["protein"]) >= 0).sort_by([("bitscore", "descending")])
        query = positions(hits["query"], proteins["protein"])
        target = positions(hits["target"], targets.table["protein"])
        unexplained: dict[int, dict[int, int]] = defaultdict(dict)  # for each protein, its calls by term
        for call, (row, column) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
            unexplained[row][column] = call
        texts = [""] * len(rows)
        for hit in np.flatnonzero(target >= 0).tolist():
            if calls := unexplained.get(query[hit]):
                start, stop = targets.labels.indptr[target[hit] : target[hit] + 2]
                for column in calls.keys() & targets.labels.indices[start:stop].tolist():
                    texts[calls.pop(column)] = f"{hits['target'][hit]} ({hits['identity'][hit].as_py():.0%} identical)"
        return texts


class HomologueSearch:
    """Hits from the user's table if there is one, and else from DIAMOND."""

    def __init__(self, settings: Settings) -> None:
        self._file = settings.hits
        self._as_read = read_hits(settings.hits) if settings.hits else None
        self._given = self._as_read

    @classmethod
    def of(cls, session: Session) -> "HomologueSearch":
        return session.once("homologue search", lambda: cls(session.settings))

    def announce(self, proteins: Column) -> list[str]:
        """Tie the user's table to the whole input, or refuse it. Gives lines for the user."""
        if self._as_read is None:
            return []
        self._given = _with_our_ids(self._as_read, "query", proteins)
        with_hits = int((positions(proteins, self._given["query"]) >= 0).sum())
        if len(self._given) and not with_hits and len(proteins) >= FEW_QUERIES:
            example = self._given["query"][0]
            raise InputError(
                f"{self._file}: none of its queries, such as {example}, is a protein to score, such as {proteins[0]}"
            )
        return [f"{self._file} has hits for {with_hits:,} of the {len(proteins):,} proteins to score"]

    def hits(self, queries: pa.Table, targets: pa.Table) -> pa.Table:
        """`query`, `target`, `identity` and `bitscore`, between two tables of `protein` and `sequence`."""
        if self._given is not None:
            given = _with_our_ids(self._given, "target", targets["protein"])
            if len(given) and not (positions(given["target"], targets["protein"]) >= 0).any():
                raise InputError(
                    f"{self._file}: none of its targets, such as {given['target'][0]}, is a training protein, "
                    f"such as {targets['protein'][0]}"
                )
            return given.filter(positions(given["query"], queries["protein"]) >= 0)
        query_sequences = (sequence.as_py() for sequence in queries["sequence"])
        target_sequences = (sequence.as_py() for sequence in targets["sequence"])
        hits = search(query_sequences, target_sequences, "--sensitive", "--max-target-seqs", str(HITS_PER_QUERY))
        hits = with_column(hits, "query", queries["protein"].take(hits["query"]))
        return with_column(hits, "target", targets["protein"].take(hits["target"]))


def _with_our_ids(hits: pa.Table, column: str, ids: Column) -> pa.Table:
    """The hits with our spelling of each id in this column that we know."""
    rows = IdIndex(ids).find(hits[column])
    ours = ids.take(pa.array(rows, mask=rows < 0))
    return with_column(hits, column, pc.coalesce(ours, hits[column]))
