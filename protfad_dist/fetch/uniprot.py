"""The proteins of a UniProt query, page by page: as a table, or as a flat file, which has evidence codes."""

import gzip
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlencode

import httpx

from protfad_dist.common.console import progress, say
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.files import write_json
from protfad_dist.fetch.client import Incomplete, Refused, ask

FIELDS = ("accession", "id", "protein_name", "organism_id", "ec", "go_id", "xref_interpro", "sequence")
PAGE_SIZE = 500
TABLE, FLAT_FILE = "uniprot.tsv.gz", "uniprot.dat.gz"


@dataclass(frozen=True)
class Page:
    header: list[str]  # the lines that open a file
    rows: list[str]  # the text of each entry
    total: int
    release: str
    next: str | None


@dataclass
class State:
    """Kept beside the file: what it holds, and where to go on."""

    query: str
    next: str | None
    release: str = ""
    total: int = 0
    count: int = 0
    size: int = 0


def fetch_uniprot(client: httpx.Client, base: str, query: str, path: Path) -> Path:
    """Write TABLE or FLAT_FILE, as `path` is named. It gets its name only when it has as many entries as announced."""
    is_table = path.name == TABLE
    partial = path.with_name(f".{path.name}.partial")
    record = path.with_name("uniprot.json" if is_table else "uniprot.dat.json")
    saved = State(**json.loads(record.read_bytes())) if record.exists() else None
    if path.exists():
        if saved is None or saved.query != query:
            raise InputError(f"{path}: holds another query's proteins; delete it, or choose another folder")
        return path
    form = {"format": "tsv", "fields": ",".join(FIELDS)} if is_table else {"format": "txt"}
    options = {"query": query, **form, "size": PAGE_SIZE}
    read_page = _read_table_page if is_table else _read_flat_page
    state = State(query, f"{base}/uniprotkb/search?{urlencode(options)}")
    if saved and saved.query == query and partial.exists() and partial.stat().st_size >= saved.size:
        try:
            _page_through(client, saved, partial, record, read_page)
            return partial.replace(path)
        except (Refused, _Changed):  # cursors expire
            say("UniProt cannot go on from where it stopped; starting again")
    _page_through(client, state, partial, record, read_page)
    return partial.replace(path)


class _Changed(RunError):
    """The pages do not add up to one result."""


def _page_through(
    client: httpx.Client, state: State, partial: Path, record: Path, read_page: Callable[[httpx.Response], Page]
) -> None:
    page = ask(client, state.next, read_page) if state.next else None
    if page and not state.count:
        if not page.total:
            raise InputError(f"UniProt has no entry for the query {state.query!r}")
        state.total, state.release = page.total, page.release
    with partial.open("ab") as out, progress("UniProt", state.total, "proteins", state.count) as advance:
        out.truncate(state.size)
        while page:
            if (page.release, page.total) != (state.release, state.total) or state.count >= state.total:
                raise _Changed("UniProt's result changed during the download; the same command starts it again")
            lines = page.rows if state.count else [*page.header, *page.rows]
            # Each page is a gzip member of its own, so the file can be cut after any of them.
            state.size += out.write(gzip.compress("".join(f"{line}\n" for line in lines).encode(), 6))
            out.flush()
            state.count = state.count + len(page.rows)
            state.next = page.next
            write_json(record, asdict(state))
            advance(len(page.rows))
            page = ask(client, state.next, read_page) if state.next else None
    if state.count != state.total:
        raise _Changed(f"UniProt sent {state.count:,} of {state.total:,} entries; the same command starts again")


def _read_table_page(response: httpx.Response) -> Page:
    # UniProt can answer 200 and put an error sentence in the body.
    header, *rows = response.text.removesuffix("\n").split("\n")
    odd = [line for line in (header, *rows) if line.count("\t") != len(FIELDS) - 1]
    page = _page(response, [header], rows)
    if page.total and (odd or not header.startswith("Entry\t") or not response.text.endswith("\n")):
        raise Incomplete(f"the page is not a whole table: {[*odd, header][0][:80]!r}")
    return page


def _read_flat_page(response: httpx.Response) -> Page:
    *entries, rest = response.text.split("\n//\n")
    if odd := [text for text in entries if not text.startswith("ID   ")] or rest.split():
        raise Incomplete(f"the page is not a whole flat file: {(rest.strip() or odd[0])[:80]!r}")
    return _page(response, [], [f"{entry}\n//" for entry in entries])


def _page(response: httpx.Response, header: list[str], rows: list[str]) -> Page:
    link = re.search(r'<([^>]*)>\s*;\s*rel="?next', response.headers.get("link", ""))  # the address can hold commas
    if link and not rows:
        raise Incomplete("the page is empty")
    total = int(response.headers["x-total-results"])
    release = response.headers.get("x-uniprot-release", "")
    return Page(header, rows, total, release, link[1] if link else None)
