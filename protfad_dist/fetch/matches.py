"""Precalculated InterPro matches, looked up by the md5 of each sequence."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from protfad_dist.common.console import progress, say
from protfad_dist.common.files import atomic
from protfad_dist.fetch.client import Incomplete, ask, in_parallel
from protfad_dist.formats.domains.nested import result_matches
from protfad_dist.formats.proteins.reader import usable_records
from protfad_dist.formats.terms import accession

BATCH_HASHES = 100  # the most that the API takes


def fetch_matches(client: httpx.Client, base: str, proteins: Sequence[Path], path: Path) -> Path:
    """Write the matches as JSONL, and the sequences that InterPro does not know to unscanned.fasta beside it."""
    wanted = {record["md5"]: record["protein"] for record in usable_records(proteins)}
    release = ask(client, f"{base}/info", lambda response: str(response.json()["release"]))
    # Every answer so far, a line each. It spares a rerun the hashes that it has asked for already.
    journal = path.with_name(f".{path.name}.journal")
    known = {answer["md5"] for answer in _answers(journal, release)}
    todo = [md5 for md5 in wanted if md5 not in known]
    batches = (todo[start : start + BATCH_HASHES] for start in range(0, len(todo), BATCH_HASHES))
    with journal.open("a") as out, progress("InterPro", len(wanted), "sequences", len(wanted) - len(todo)) as advance:
        out.write("\n")  # ends a line that an interrupt tore
        for answers in in_parallel(partial(_look_up, client, base), batches):
            out.writelines(json.dumps({"release": release, **answer}) + "\n" for answer in answers)
            out.flush()
            advance(len(answers))

    total = len(wanted)
    with atomic(path) as temporary, temporary.open("w") as out:
        for answer in _answers(journal, release):
            if answer["found"] and answer["md5"] in wanted:
                result = _result(wanted.pop(answer["md5"]), answer)
                out.write(json.dumps({"interpro-version": release, "results": [result]}) + "\n")
    say(f"InterPro {release} knows {total - len(wanted):,} of {total:,} distinct sequences")
    _write_unscanned(proteins, set(wanted), path.with_name("unscanned.fasta"))
    return path


def _look_up(client: httpx.Client, base: str, hashes: list[str]) -> list[dict[str, Any]]:
    def read(response: httpx.Response) -> list[dict[str, Any]]:
        results = {result["md5"].lower(): result for result in response.json()["results"]}
        if absent := set(hashes) - set(results):
            raise Incomplete(f"the reply leaves out {len(absent)} of {len(hashes)} sequences")
        return [
            {
                "md5": md5,
                "found": bool(results[md5]["found"]),
                "matches": sorted({row[2:] for row in result_matches(results[md5]) if row[2]}),
            }
            for md5 in hashes
        ]

    return ask(client, f"{base}/matches", read, {"md5": [md5.upper() for md5 in hashes]})


def _answers(journal: Path, release: str) -> Iterator[dict[str, Any]]:
    if journal.exists():
        with journal.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    if (answer := json.loads(line))["release"] == release:
                        yield answer


def _result(protein: str, answer: dict[str, Any]) -> dict[str, Any]:
    """InterProScan's JSON, with only the fields that are read."""
    matches = [
        {"signature": {"entry": {"accession": accession(entry)}}, "locations": [{"start": start, "end": end}]}
        for entry, start, end in answer["matches"]
    ]
    return {"md5": answer["md5"], "xref": [{"id": protein}], "matches": matches}


def _write_unscanned(proteins: Sequence[Path], unknown: set[str], path: Path) -> None:
    path.unlink(missing_ok=True)
    if unknown:
        say(f"{path} has the other {len(unknown):,}: run InterProScan on it, and give its output as another --domains")
        with atomic(path) as temporary, temporary.open("w", encoding="utf-8") as out:
            for record in usable_records(proteins):
                if record["md5"] in unknown:
                    unknown.remove(record["md5"])
                    out.write(f">{record['protein']}\n{record['sequence']}\n")
