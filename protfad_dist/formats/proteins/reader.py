"""Protein records from FASTA, GenBank, UniProt exports and flat files."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from protfad_dist.biology import ids, sequences
from protfad_dist.common.errors import InputError
from protfad_dist.formats import flatfile, terms
from protfad_dist.formats.proteins.genbank import genbank_dialect, read_genbank
from protfad_dist.formats.proteins.records import Record, to_batch
from protfad_dist.formats.text import files, id_columns
from protfad_dist.formats.text.tables import open_table

BATCH_RECORDS = 4096
_COLUMNS = {
    "protein": (*id_columns.PROTEIN_NAMES, "name"),
    "sequence": ("sequence", "seq", "protein sequence", "amino acid sequence", "aa sequence", "sequences"),
    "name": ("entry name",),
    "description": ("protein names", "description"),
    "taxon": ("organism id", "taxon", "taxon id", "taxid", "taxonomy id"),
    "domains": terms.INTERPRO_NAMES,
    "ec": terms.EC_NAMES,
    **terms.GO_COLUMNS,
}


# `cat` glues a header to the residues before it if a file does not end its last line.
_GLUED_HEADER = re.compile(r"([A-Za-z*.-]+)(>.*)")
_ENSEMBL_IDS = re.compile(r"\b(?:gene|transcript):(\S+)")


def read_proteins(path: Path) -> Iterator[pa.RecordBatch]:
    """Every record of the file, in order. One that cannot be used has an empty sequence and a `problem`."""
    records = _records(path)
    # The first batch stands for the file; it is small so that a genome is refused without being read.
    first = to_batch(islice(records, 16))
    if not len(first):
        raise InputError(f"{path}: the file holds no proteins")
    problems = first["problem"].to_pylist()
    if 2 * problems.count(sequences.NUCLEOTIDES) > len(first):
        example = files.quote(first["protein"][problems.index(sequences.NUCLEOTIDES)])
        raise InputError(f"{path}: {example} is DNA or RNA, not protein; translate the genes first")
    yield first
    while len(batch := to_batch(islice(records, BATCH_RECORDS))):
        yield batch


def usable_records(paths: Iterable[Path]) -> Iterator[dict[str, str]]:
    """The protein, sequence and md5 of each record that has no problem."""
    for batch in (batch for path in paths for batch in read_proteins(path)):
        yield from batch.filter(batch["problem"].is_null()).select(["protein", "sequence", "md5"]).to_pylist()


def _records(path: Path) -> Iterator[Record]:
    if flatfile.is_flat_file(path):
        return _from_flat_file(path)
    if dialect := genbank_dialect(path):
        return read_genbank(path, dialect)
    if re.match(rb"(?:[^\0\r\n]*[\r\n]){0,50}? *>", files.head(path)):
        return _from_fasta(path)
    return _from_table(path)


def _from_fasta(path: Path) -> Iterator[Record]:
    header: tuple[int, str] | None = None
    parts: list[str] = []
    size = 0
    for number, line in _fasta_lines(path):
        if line.startswith(">"):
            if header:
                yield _fasta_record(*header, parts)
            header = (number, line[1:])
            parts = []
            size = 0
        elif header is None:
            if re.fullmatch(r"[A-Za-z*]{30,}", line):
                raise files.bad_line(path, number, "residues come before the first > header")
        elif not line.startswith((";", "#", "```")) and size <= files.MAX_RECORD_BYTES:
            parts.append(line)
            size += len(line) + 1
    if header:
        yield _fasta_record(*header, parts)


def _fasta_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in files.lines(path):
        line = line.replace("\ufeff", "").strip()
        if ">" in line and (glued := _GLUED_HEADER.fullmatch(line)):
            yield number, glued[1]
            line = glued[2]
        yield number, line


def _fasta_record(number: int, header: str, parts: list[str]) -> Record:
    word, description = [*header.split(maxsplit=1), "", ""][:2]
    taxon = re.search(r"\b(?:OX|TaxID)=(\d{1,9})\b", description)
    record = Record(word or f"line_{number}", "".join(parts), description, taxon=int(taxon[1]) if taxon else None)
    record.aliases = _ENSEMBL_IDS.findall(description)
    if word.count("|") in (1, 2) and ids.protein_id(word) == word:  # BioMart joins the ids of gene and transcript
        record.aliases += word.split("|")
    if not word:
        record.repairs.append("no id in the header; named after its line")
    return record


def _from_flat_file(path: Path) -> Iterator[Record]:
    for entry in flatfile.read_flat_file(path):
        primary, *others = entry.accessions
        labels = [*entry.go, *((number, None) for number in entry.ec)]
        aliases = [*others, entry.name]
        yield Record(primary, entry.sequence, entry.description, aliases, entry.taxon, entry.domains, labels)


def _from_table(path: Path) -> Iterator[Record]:
    table = open_table(path, _COLUMNS)
    if "sequence" not in table.columns:
        raise InputError(
            f"{path}: no sequences found; expected FASTA (a > header above each sequence), GenBank, a UniProt flat "
            "file, or a table with Entry and Sequence columns"
        )
    table = table.needing("protein", "sequence")
    for rows in table.rows():
        columns = {role: rows.column(index).to_pylist() for role, index in table.columns.items()}
        for line, *values in zip(rows.lines, *columns.values(), strict=True):
            yield _table_record(line, dict(zip(columns, values, strict=True)))


def _table_record(line: int, cells: dict[str, str]) -> Record:
    record = _fasta_record(line, cells["protein"], [cells["sequence"]])

    def listed(role: str, parser: Callable[[str], list]) -> list:
        try:
            return parser(cells[role]) if cells.get(role) else []
        except ValueError as error:
            record.repairs.append(f"cell left out: {files.quote(cells[role])} {error}")
            return []

    record.description = cells.get("description", record.description)
    record.aliases.append(cells.get("name", ""))
    if taxon := re.fullmatch(r"(?:taxon:)?(\d{1,9})(?:\.0)?", cells.get("taxon", "")):
        record.taxon = int(taxon[1])
    record.domains = listed("domains", terms.entry_numbers)
    go_terms = [term for role in terms.GO_COLUMNS for term in listed(role, terms.go_list)]
    record.terms = [(term, None) for term in go_terms + listed("ec", terms.ec_numbers)]
    return record
