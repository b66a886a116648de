"""One protein as a file gives it, and the table that all formats of proteins are read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from protfad_dist.biology import ids, sequences
from protfad_dist.formats.text import files

SCHEMA = pa.schema(
    {
        "protein": pa.string(),
        "description": pa.string(),
        "sequence": pa.string(),
        "md5": pa.string(),
        "aliases": pa.list_(pa.string()),
        "taxon": pa.int32(),
        "domains": pa.list_(pa.int32()),
        "terms": pa.list_(pa.string()),
        "evidence": pa.list_(pa.string()),  # a code for each term; null if the file gives none
        "repairs": pa.list_(pa.string()),
        "problem": pa.string(),
    }
)
NOT_UTF8 = "the id is not UTF-8 text (Latin-1, perhaps), so its bytes are spelt out; save the file as UTF-8"


@dataclass
class Record:
    word: str  # the first of the header
    residues: str  # as in the file
    description: str = ""
    aliases: list[str] = field(default_factory=list)
    taxon: int | None = None
    domains: list[int] = field(default_factory=list)
    terms: list[tuple[str, str | None]] = field(default_factory=list)  # GO ids and EC numbers, with evidence codes
    repairs: list[str] = field(default_factory=list)
    problem: str | None = None  # why it has no residues, if the reader knows

    def row(self) -> dict[str, Any]:
        protein = ids.protein_id(self.word)
        clean = sequences.normalise(self.residues)
        aliases = dict.fromkeys([*ids.other_ids(self.word), *self.aliases, *clean.scanned_as])
        terms = dict.fromkeys(self.terms)
        encoding = [NOT_UTF8] if files.has_spelt_out_bytes(self.word) else []
        return {
            "protein": protein,
            "description": self.description,
            "sequence": clean.sequence,
            "md5": sequences.md5(clean.sequence),
            "aliases": [alias for alias in aliases if alias and alias != protein],
            "taxon": self.taxon,
            "domains": list(dict.fromkeys(self.domains)),
            "terms": [term for term, _ in terms],
            "evidence": [code for _, code in terms],
            "repairs": encoding + self.repairs + clean.repairs,
            "problem": self.problem or clean.problem,
        }


def to_batch(records: Iterable[Record]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([record.row() for record in records], SCHEMA)
