"""Requests that arrive while the models are busy are scored together, in one pass."""

import asyncio
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.api import InputError
from protfad_dist.api.annotator import Annotator, Domain, Featurized, Protein
from protfad_dist.common.arrays import offsets, positions, with_column
from protfad_dist.serve.schema import MAX_RESIDUES, Request

MAX_WAITING = 64  # requests

Answers = list[dict[str, Any]]


class _Waiting(NamedTuple):
    request: Request
    reply: asyncio.Future[Answers]  # cancelled if the client has left


class Batcher:
    def __init__(self, annotator: Annotator) -> None:
        self.annotator = annotator
        self.passes = 0
        self._queue: asyncio.Queue[_Waiting] = asyncio.Queue(MAX_WAITING)

    def submit(self, request: Request) -> asyncio.Future[Answers]:
        """Cancelling the future withdraws the request. Raises `asyncio.QueueFull` if too many are waiting."""
        reply = asyncio.get_running_loop().create_future()
        self._queue.put_nowait(_Waiting(request, reply))
        return reply

    async def run(self) -> None:
        while True:
            batch = [await self._queue.get()]
            while not self._queue.empty() and sum(waiting.request.residues for waiting in batch) < MAX_RESIDUES:
                batch.append(self._queue.get_nowait())
            await self._answer(batch)

    async def _answer(self, batch: list[_Waiting]) -> None:
        """Each request is featurized alone, where bad input shows. So a bad one costs the others nothing."""
        prepared = []
        for waiting in batch:
            if not waiting.reply.done():
                try:
                    prepared.append((waiting, await asyncio.to_thread(self._featurize, waiting.request)))
                except Exception as error:
                    _settle(waiting, error)
        prepared = [(waiting, featurized) for waiting, featurized in prepared if not waiting.reply.done()]
        if not prepared:
            return
        self.passes += 1
        try:
            outcomes = await asyncio.to_thread(self._score, [(waiting.request, part) for waiting, part in prepared])
        except Exception as error:
            for waiting, _ in prepared:
                _settle(waiting, error)
        else:
            for (waiting, _), answers in zip(prepared, outcomes, strict=True):
                _settle(waiting, answers)

    def _featurize(self, request: Request) -> Featurized:
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            proteins = []
            for number, query in enumerate(request.proteins, 1):  # numbered, since a client may repeat an id
                structure = None
                if query.structure:
                    structure = Path(scratch) / str(number) / "structure.pdb"
                    structure.parent.mkdir()
                    structure.write_text(query.structure, encoding="utf-8", errors="replace")
                domains = [Domain(match.entry, match.start, match.end) for match in query.domains]
                proteins.append(Protein(f"#{number}", query.sequence, domains, structure, query.embedding, query.taxon))
            try:
                featurized = self.annotator.featurize(proteins)
            except InputError as error:
                raise InputError(str(error).replace(scratch, "")) from None
        notes = [note.replace(scratch, "") for note in featurized.listed["notes"].to_pylist()]
        return featurized._replace(listed=with_column(featurized.listed, "notes", pa.array(notes)))

    def _score(self, batch: list[tuple[Request, Featurized]]) -> list[Answers]:
        result = self.annotator.score(_joined([featurized for _, featurized in batch]))
        queries = [(query.id, request.all_scores) for request, _ in batch for query in request.proteins]
        wanted = result.proteins["protein"].filter(np.array([all_scores for _, all_scores in queries]))
        calls = _by_protein(result.predictions)
        scores = _by_protein(result.scores.filter(positions(result.scores["protein"], wanted) >= 0))
        answers = (
            row
            | {
                "protein": name,
                "predictions": calls[row["protein"]],
                "scores": scores[row["protein"]] if all_scores else None,
            }
            for row, (name, all_scores) in zip(result.proteins.to_pylist(), queries, strict=True)
        )
        return [list(islice(answers, len(request.proteins))) for request, _ in batch]


def _settle(waiting: _Waiting, outcome: Answers | Exception) -> None:
    if waiting.reply.done():
        return
    if isinstance(outcome, Exception):
        waiting.reply.set_exception(outcome)
    else:
        waiting.reply.set_result(outcome)


def _joined(parts: list[Featurized]) -> Featurized:
    """The proteins of several requests as one input, in which each has its own id."""
    firsts = offsets([len(part.listed) for part in parts])
    rows = np.concatenate([part.rows + first for part, first in zip(parts, firsts, strict=False)])
    ids = pa.array([f"#{row}" for row in range(firsts[-1])])
    listed = with_column(pa.concat_tables(part.listed for part in parts), "protein", ids)
    proteins = with_column(pa.concat_tables(part.proteins for part in parts), "protein", ids.take(rows))
    return Featurized(listed, proteins, rows)


def _by_protein(table: pa.Table) -> dict[str, Answers]:
    rows = defaultdict(list)
    for row in table.to_pylist():
        rows[row.pop("protein")].append(row)
    return rows
