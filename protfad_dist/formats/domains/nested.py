"""Matches in InterProScan's JSON, JSONL and XML, and in replies of the Matches API."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.formats.terms import entry_number
from protfad_dist.formats.text import files
from protfad_dist.formats.text.markup import xml_records

Match = tuple[str, str | None, int, int, int]  # protein, md5, entry, start, end
_ROOTS = ("protein-matches", "nucleotide-sequence-matches", "results")
MAX_DEPTH = 256


def located(entry: str, start: Any, end: Any) -> tuple[int, int, int]:
    if not 1 <= int(start) <= int(end) < 2**31:
        raise ValueError(f"{start} to {end} is not a range of residues")
    try:
        return entry_number(entry), int(start), int(end)
    except ValueError as error:
        raise ValueError(f"{files.quote(entry)} {error}") from None


def result_matches(result: dict[str, Any]) -> Iterator[Match]:
    """The rows of one item of `results`. Raises KeyError, TypeError, AttributeError or ValueError on another shape."""
    if "openReadingFrames" in result:
        for frame in result["openReadingFrames"]:
            yield from result_matches(frame["protein"])
    elif result.get("found", True):
        places = [
            located(entry["accession"], location["start"], location["end"])
            for match in result["matches"]
            if (entry := match["signature"].get("entry")) and entry.get("accession") not in (None, "-")
            for location in match["locations"]
        ]
        yield from _rows(result.get("xref") or [], result["md5"], places)


def read_json(path: Path) -> Iterator[Match]:
    import ijson

    top = files.head(path)
    # The Matches API answers a request for one md5 without the envelope.
    prefix = "item" if top.startswith(b"[") else "results.item" if b'"results"' in top else ""
    count = 0
    with files.open_bytes(path) as stream:
        source = _Metered(stream)
        try:
            for result in ijson.items(source, prefix, multiple_values=True, use_float=True):
                source.pending = source.depth = 0
                yield from result_matches(result)
                count += 1
        except (ijson.JSONError, UnicodeError) as error:
            cause = str(error).partition("\n")[0][:80]
            raise InputError(f"{path}, after result {count}: the JSON is broken or cut short ({cause})") from error
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            cause = f"no {error} field" if isinstance(error, KeyError) else str(error)
            raise InputError(f"{path}, result {count + 1}: not InterProScan or Matches API JSON ({cause})") from error


def read_xml(path: Path) -> Iterator[Match]:
    for protein in xml_records(path, "protein", _ROOTS, "InterProScan output"):
        try:
            places = [
                located(entry.get("ac", ""), location.attrib["start"], location.attrib["end"])
                for match in protein.iterfind("{*}matches/*")
                if (entry := match.find("{*}signature/{*}entry")) is not None and entry.get("ac") not in (None, "-")
                for location in match.iterfind("{*}locations/*")
            ]
            xrefs = [xref.attrib for xref in protein.iterfind("{*}xref")]
            yield from _rows(xrefs, protein.find("{*}sequence").attrib["md5"], places)
        except (KeyError, AttributeError, ValueError) as error:
            cause = str(error) if isinstance(error, ValueError) else "its sequence, md5, id or a position is missing"
            raise files.bad_line(path, protein.sourceline, f"this protein cannot be read: {cause}") from error


def _rows(xrefs: Iterable[Any], md5: str, places: list[tuple[int, int, int]]) -> Iterator[Match]:
    for protein in [_protein(xref) for xref in xrefs] or [md5]:
        for place in places or [(0, 0, 0)]:
            yield protein, md5.lower(), *place


def _protein(xref: Any) -> str:
    """The id that the TSV of the same run has: an ORF is named after the sequence it lies on."""
    parent = re.match(r"orf\d+ source=(\S+)", xref.get("name") or "")
    return f"{parent[1]}_{xref['id']}" if parent and re.fullmatch(r"orf\d+", xref["id"]) else str(xref["id"])


class _Metered:
    """A stream that refuses to feed one record that is too long or too deeply nested."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.pending = 0
        self.depth = 0
        self.started = False

    def read(self, size: int) -> bytes:
        data: bytes = self.stream.read(size)
        if data and not self.started:
            data = data.removeprefix(b"\xef\xbb\xbf")
            self.started = True
        self.pending += len(data)
        if self.pending > 4 * files.MAX_RECORD_BYTES:
            raise OSError(f"one JSON record is longer than {self.pending >> 20} MB")
        folded = np.frombuffer(data, np.uint8) | 32  # [ and ] become { and }
        brackets = folded[(folded == ord("{")) | (folded == ord("}"))]
        depths = np.cumsum(np.append(self.depth, np.where(brackets == ord("{"), 1, -1)))
        if depths.max() > MAX_DEPTH:
            raise OSError(f"the JSON is nested more than {MAX_DEPTH} deep")
        self.depth = max(int(depths[-1]), 0)
        return data
