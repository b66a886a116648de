"""Requests that arrive while the models are busy are answered together, in one pass."""

import asyncio
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from protfad_dist.api import Annotator, Domain, InputError, Protein
from protfad_dist.arrays import positions
from protfad_dist.serve.schema import MAX_RESIDUES, Request

MAX_WAITING = 64  # requests

Answers = list[dict[str, Any]]


class Batcher:
    def __init__(self, annotator: Annotator) -> None:
        self.annotator = annotator
        self.passes = 0
        self._queue: asyncio.Queue[tuple[Request, asyncio.Future[Answers]]] = asyncio.Queue(MAX_WAITING)

    async def submit(self, request: Request) -> Answers:
        """Raises `asyncio.QueueFull` if too many are waiting."""
        future = asyncio.get_running_loop().create_future()
        self._queue.put_nowait((request, future))
        answers: Answers = await future
        return answers

    async def run(self) -> None:
        while True:
            batch = [await self._queue.get()]
            while not self._queue.empty() and sum(request.residues for request, _ in batch) < MAX_RESIDUES:
                batch.append(self._queue.get_nowait())
            outcomes = await asyncio.to_thread(self._answer, [request for request, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.cancelled():
                    future.set_exception(outcome) if isinstance(outcome, Exception) else future.set_result(outcome)

    def _answer(self, requests: list[Request]) -> list[Answers | Exception]:
        """One bad request must not fail the others, so a failed pass is repeated for each alone."""
        try:
            return list(self._pass(requests))
        except Exception as error:
            return [error] if len(requests) == 1 else [self._answer([request])[0] for request in requests]

    def _pass(self, requests: list[Request]) -> list[Answers]:
        self.passes += 1
        queries = [(query, request.all_scores) for request in requests for query in request.proteins]
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            proteins = []
            for number, (query, _) in enumerate(queries, 1):  # numbered, since clients' ids can collide
                file = Path(scratch) / str(number) / "structure.pdb"
                if query.structure:
                    file.parent.mkdir()
                    file.write_text(query.structure, encoding="utf-8")
                domains = [Domain(match.entry, match.start, match.end) for match in query.domains]
                structure = file if query.structure else None
                proteins.append(Protein(f"#{number}", query.sequence, domains, structure, query.embedding, query.taxon))
            try:
                result = self.annotator.annotate(proteins)
            except InputError as error:
                raise InputError(str(error).replace(scratch, "")) from None
        wanted = [protein.id for protein, (_, all_scores) in zip(proteins, queries, strict=True) if all_scores]
        calls, scores = (
            _by_protein(result.predictions),
            _by_protein(result.scores.filter(positions(result.scores["protein"], wanted) >= 0)),
        )
        answers = (
            row
            | {"protein": query.id, "notes": row["notes"].replace(scratch, ""), "predictions": calls[row["protein"]]}
            | {"scores": scores[row["protein"]] if all_scores else None}
            for row, (query, all_scores) in zip(result.proteins.to_pylist(), queries, strict=True)
        )
        return [[next(answers) for _ in request.proteins] for request in requests]


def _by_protein(table: pa.Table) -> dict[str, Answers]:
    rows = defaultdict(list)
    for row in table.to_pylist():
        rows[row.pop("protein")].append(row)
    return rows
