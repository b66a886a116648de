"""Protein identifiers, as headers and tables spell them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio.rows import Rows

PROTEIN_NAMES = (
    *("protein", "entry", "entry id", "protein id", "protein accession", "accession", "uniprot", "uniprot id"),
    *("uniprot accession", "uniprotkb", "gene product id", "db object id", "pdb chain", "sequence id", "seq id"),
    *("protein stable id", "protein stable id version", "ensembl peptide id", "locus tag", "query name", "seq name"),
    *("id", "identifier", "target", "target id", "query", "query id", "qpid", "proteins", "protein name"),
    *("transcript stable id", "transcript id", "ensembl transcript id", "gene stable id", "ensembl gene id"),
    *("gene", "gene id"),
)
ACCESSION = r"[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2}"
_UNIPROT = re.compile(r"(?:sp|tr)\|([^|\s]+)(?:\|(\S*))?$")
_NCBI = re.compile(r"(?:^|\|)(?:ref|gb|emb|dbj|sp|lcl)\|([^|]+)")
# The forms of some databases' ids, under the databases' names in GO's registry.
_DATABASES = {
    "UniProtKB": re.compile(rf"(?:{ACCESSION})(?:-\d+)?"),
    "RefSeq": re.compile(r"[ANWXY]P_\d{6,}(?:\.\d+)?"),
    "ENSEMBL": re.compile(r"ENS[A-Z]*[GPT]\d{11}(?:\.\d+)?"),
    "NCBI_GP": re.compile(r"[A-Z]{3}(?:\d{5}|\d{7})\.\d+"),
}


def database_of(protein: str) -> str | None:
    """The public database whose ids have this form, if there is one."""
    return next((name for name, form in _DATABASES.items() if form.fullmatch(protein)), None)


def protein_id(word: str) -> str:
    """`sp|P12345|NAME` gives P12345; any other id stays as it is."""
    found = _UNIPROT.match(word)
    return found[1] if found else word


def other_ids(word: str) -> list[str]:
    """What other files may call the protein whose header starts with `word`."""
    found, as_file_name = _UNIPROT.match(word), re.sub(r"[^\w.-]", "_", word)
    return [word, found[2] or word] if found else [*_NCBI.findall(word), as_file_name]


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
