"""UniProt flat files. Only six line codes are read, which spares parsing the references and features."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from protfad_dist.formats.text import files


@dataclass(frozen=True)
class FlatEntry:
    accessions: list[str]  # primary first
    name: str
    description: str
    sequence: str
    taxon: int | None
    domains: list[int]
    go: list[tuple[str, str]]  # term, evidence code
    ec: list[str]


def is_flat_file(path: Path) -> bool:
    return re.match(rb"ID   \S+.*[\r\n]+AC   ", files.head(path)) is not None


def read_flat_file(path: Path) -> Iterator[FlatEntry]:
    fields: defaultdict[str, list[str]] = defaultdict(list)
    size = number = 0
    for number, line in files.lines(path):
        code = line[:2]
        if code == "//":
            if not (fields["ID"] and "".join(fields["AC"]).strip("; ")):
                raise files.bad_line(path, number, "the entry that ends here has no ID or AC line")
            yield _entry({code: "\n".join(values) for code, values in fields.items()})
            fields = defaultdict(list)
            size = 0
        elif code in {"ID", "AC", "DE", "OX", "DR", "  "} and line.strip():
            if code == "ID" and fields:
                raise files.bad_line(path, number, "a new entry starts before the last one ended with //")
            fields[code].append(line[5:])
            if (size := size + len(line)) > files.MAX_RECORD_BYTES:
                raise files.bad_line(path, number, f"the entry is longer than {files.MAX_RECORD_BYTES >> 20} MB")
    if fields:
        raise files.bad_line(path, number, "the last entry does not end with //; the file is cut short")


def _entry(fields: dict[str, str]) -> FlatEntry:
    names = re.sub(r" ?\{ECO:[^}]*\}", "", fields.get("DE", ""))
    links = fields.get("DR", "")
    description = re.search(r"Full=([^;\n]*)", names)
    taxon = re.search(r"NCBI_TaxID=(\d{1,9})", fields.get("OX", ""))
    return FlatEntry(
        accessions=re.findall(r"[^;\s]+", fields["AC"]),
        name=fields["ID"].split(" ")[0],
        description=description[1] if description else " ".join(names.split()),
        sequence=fields.get("  ", ""),
        taxon=int(taxon[1]) if taxon else None,
        domains=[int(number) for number in re.findall(r"^InterPro; IPR(\d{6})", links, re.MULTILINE)],
        go=re.findall(r"^GO; (GO:\d{7});.*; ([A-Z]+)[:.]", links, re.MULTILINE),
        ec=list(dict.fromkeys(re.findall(r"\bEC[= ](\d\.[\d-]+\.[\d-]+\.n?[\d-]+)", names))),
    )
