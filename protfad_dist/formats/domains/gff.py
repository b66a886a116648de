"""Matches in the GFF3 of InterProScan 5 and 6."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from protfad_dist.formats.domains.nested import Match, located
from protfad_dist.formats.text import files

_ID = re.compile(r"\bID=([^;]+)")
_MD5 = re.compile(r"\bmd5=([0-9a-fA-F]{32})")
_ENTRY = re.compile(r"Dbxref=[^;]*?InterPro:(IPR\d+)")


def read_gff(path: Path) -> Iterator[Match]:
    protein = sequence = region = ""
    md5, coding_start = None, 0
    for number, line in files.lines(path):
        if line.startswith(("##sequence-region", "##FASTA", ">")):
            if region:  # version 6 lists a protein without matches as a region without rows
                yield region, None, 0, 0, 0
            if not line.startswith("##sequence-region"):
                return
            region = [*line.split(), ""][1]
        if line.startswith("#") or not line.strip():
            continue
        region = ""
        cells = line.split("\t")
        if len(cells) < 9 or not (cells[3].isdecimal() and cells[4].isdecimal()):
            raise files.bad_line(path, number, "not a GFF3 row, with 9 columns and two positions; is it cut short?")
        kind = cells[2]
        start = int(cells[3])
        end = int(cells[4])
        attributes = cells[8]
        if kind in ("gene", "mRNA", "exon") or (kind == "CDS" and cells[1] != "esl-translate"):
            raise files.bad_line(path, number, "this is a genome annotation, not InterProScan output")
        if kind in ("nucleic_acid", "ORF"):
            continue
        # A polypeptide row (version 5) or a CDS row (version 6, on nucleotides) introduces the matches below it.
        if (introduces := kind in ("polypeptide", "CDS")) or cells[0] != sequence:
            named, hashed = _ID.search(attributes), _MD5.search(attributes)
            sequence = cells[0]
            protein = unquote(named[1] if named and introduces else cells[0])
            md5, coding_start = hashed[1].lower() if hashed else None, start if kind == "CDS" else 0
            yield protein, md5, 0, 0, 0
        if entry := _ENTRY.search(attributes):
            if coding_start:  # counted from the lower end of the CDS on either strand
                start, end = (start - coding_start) // 3 + 1, (end - coding_start + 1) // 3
            try:
                yield protein, md5, *located(entry[1], start, end)
            except ValueError as error:
                raise files.bad_line(path, number, f"this match cannot be read: {error}") from error
