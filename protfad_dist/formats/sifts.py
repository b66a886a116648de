"""SIFTS: the UniProt proteins of PDB chains."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.formats.text import id_columns
from protfad_dist.formats.text.tables import collect, distinct, open_table

SCHEMA = pa.schema({"pdb": pa.string(), "chain": pa.string(), "accession": pa.string()})
_COLUMNS = {
    "pdb": ("pdb", "pdb id"),
    "chain": ("chain", "chain id"),
    "accession": ("sp primary", "accession", "uniprot"),
}


def read_sifts(path: Path) -> pa.Table:
    """The distinct rows of pdb_chain_uniprot.tsv or .csv. Entries are in lower case; chains keep theirs."""
    table = open_table(path, _COLUMNS).needing(*_COLUMNS)
    parts = []
    for rows in table.rows():
        pdb = pc.ascii_lower(rows.column(table.columns["pdb"]))
        chain = rows.column(table.columns["chain"])
        rows.require(pc.match_substring_regex(pdb, r"^(pdb_\w{4})?\d[a-z0-9]{3}$"), pdb, "is not a PDB id")
        parts.append(pa.table([pdb, chain, id_columns.words(rows, table.columns["accession"])], schema=SCHEMA))
    return distinct(collect(parts, SCHEMA))
