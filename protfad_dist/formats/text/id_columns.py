"""Columns of protein ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.ids import protein_id
from protfad_dist.formats.text.rows import Rows

# What a header may call the column, best first.
PROTEIN_NAMES = (
    *("protein", "entry", "entry id", "protein id", "protein accession", "accession", "uniprot", "uniprot id"),
    *("uniprot accession", "uniprotkb", "gene product id", "db object id", "pdb chain", "sequence id", "seq id"),
    *("protein stable id", "protein stable id version", "ensembl peptide id", "locus tag", "query name", "seq name"),
    *("id", "identifier", "target", "target id", "query", "query id", "qpid", "proteins", "protein name"),
    *("transcript stable id", "transcript id", "ensembl transcript id", "gene stable id", "ensembl gene id"),
    *("gene", "gene id"),
)


def words(rows: Rows, index: int, may_be_empty: bool = False) -> pa.Array:
    """A column of ids, as in the file."""
    cells = rows.column(index)
    if not may_be_empty:
        rows.require(pc.not_equal(cells, ""), None, "the protein id is empty")
    if b" " in bytes(cells.buffers()[2] or b""):
        # A name such as "5S rRNA" merely joins no protein. A row whose only cell has spaces has another separator.
        has_space = np.asarray(pc.match_substring(cells, " "))
        stands_alone = np.asarray(pc.equal(rows.rest(0), cells))
        cause = "is not a protein id, which has no spaces; is the separator the same in every row?"
        rows.require(~(has_space & stands_alone), cells, cause)
    return cells


def protein_ids(rows: Rows, index: int, may_be_empty: bool = False) -> pa.Array:
    """A column of ids, with UniProt's FASTA form reduced to the accession."""
    cells = words(rows, index, may_be_empty)
    return rows.parse(cells, protein_id, pa.string()) if b"|" in bytes(cells.buffers()[2] or b"") else cells
