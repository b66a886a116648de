"""The proteins of GenBank and EMBL files: the coding sequences of a genome, or records that are proteins themselves."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protfad_dist.common.errors import InputError
from protfad_dist.formats.proteins.records import Record
from protfad_dist.formats.text import files

_ID_QUALIFIERS = ("protein_id", "locus_tag", "ID", "gene")  # best first


def genbank_dialect(path: Path) -> str | None:
    """Biopython's name for the format of the file; None if it is neither GenBank nor EMBL."""
    top = files.head(path)
    if re.match(rb"LOCUS {2,}\S", top):
        return "genbank"
    return "embl" if re.match(rb"ID   .*[\r\n]+XX", top) else None


def read_genbank(path: Path, dialect: str) -> Iterator[Record]:
    from Bio import BiopythonWarning, SeqIO

    with files.open_bytes(path) as stream:
        entries = SeqIO.parse(io.TextIOWrapper(stream, "utf-8-sig", errors="backslashreplace"), dialect)
        count = 0
        while True:
            try:
                with warnings.catch_warnings(action="ignore", category=BiopythonWarning):  # of harmless layout
                    entry = next(entries, None)
                    records = [] if entry is None else _proteins_of(entry)
            except (ValueError, AssertionError, IndexError) as error:
                cause = str(error).partition("\n")[0][:120]
                raise InputError(f"{path}, record {count + 1}: not readable as GenBank or EMBL ({cause})") from error
            if entry is None:
                return
            count += 1
            yield from records


def _proteins_of(entry: Any) -> list[Record]:
    references = [link for feature in entry.features[:1] for link in feature.qualifiers.get("db_xref", [])]
    found = re.search(r"\btaxon:(\d{1,9})\b", " ".join(references))
    taxon = int(found[1]) if found else None
    if entry.annotations.get("molecule_type", "").lower() == "protein":
        return [Record(entry.id, str(entry.seq), entry.description, taxon=taxon)]
    coding = [feature for feature in entry.features if feature.type == "CDS"]
    return [_translated(entry, feature, f"{entry.name}_{number}", taxon) for number, feature in enumerate(coding, 1)]


def _translated(entry: Any, feature: Any, fallback_id: str, taxon: int | None) -> Record:
    """A coding sequence. It is named as in the FASTA file that the same pipeline writes, and its other ids join too."""
    qualifiers = {name: values[0] for name, values in feature.qualifiers.items()}
    names = ["_".join(qualifiers[name].split()) for name in _ID_QUALIFIERS if qualifiers.get(name)]
    names.sort(key=lambda name: name.startswith("gnl|"))  # Prokka and Bakta make such ids up from the locus tag
    record = Record([*names, fallback_id][0], qualifiers.get("translation", ""), qualifiers.get("product", ""))
    record.aliases = names[1:]
    record.taxon = taxon
    if record.residues:
        return record
    if "pseudo" in qualifiers or "pseudogene" in qualifiers:
        record.problem = "it is a pseudogene, without a translation"
    elif feature.location is None or not entry.seq.defined or feature.location.parts[0].ref:
        record.problem = "it has no translation, and the file lacks its nucleotides"
    else:
        record.residues = str(feature.translate(entry.seq, cds=False))
        record.repairs.append("translated from the nucleotides")
    return record
