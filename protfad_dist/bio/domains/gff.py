"""Matches in the GFF3 of InterProScan 5 and 6."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from protfad_dist.bio import files
from protfad_dist.bio.domains.nested import Match, located

_ENTRY = re.compile(r"Dbxref=[^;]*?InterPro:(IPR\d+)")


def read_gff(path: Path) -> Iterator[Match]:
    # Version 5 gives a protein's md5 once, on a polypeptide row above its matches.
    current, md5 = "", None
    for number, line in files.lines(path):
        if line.startswith(("##FASTA", ">")):
            return
        if line.startswith("#") or not line.strip():
            continue
        cells = line.split("\t")
        if len(cells) < 9:
            raise files.bad_line(path, number, f"{len(cells)} columns, where GFF3 has 9; is the file cut short?")
        protein, kind, attributes = unquote(cells[0]), cells[2], cells[8]
        if kind in ("gene", "mRNA", "exon"):
            raise files.bad_line(path, number, "this is a genome annotation, not InterProScan output")
        if kind in ("nucleic_acid", "ORF", "CDS"):
            continue
        if kind == "polypeptide" or protein != current:
            found = re.search(r"\bmd5=([0-9a-fA-F]{32})", attributes)
            current, md5 = protein, found[1].lower() if found else None
            yield protein, md5, 0, 0, 0
        if entry := _ENTRY.search(attributes):
            try:
                yield protein, md5, *located(entry[1], cells[3], cells[4])
            except ValueError as error:
                raise files.bad_line(path, number, f"this match cannot be read: {error}") from error
