"""Protein identifiers, as headers and tables spell them."""

import re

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
    found = _UNIPROT.match(word)
    as_file_name = re.sub(r"[^\w.-]", "_", word)
    return [word, found[2] or word] if found else [*_NCBI.findall(word), as_file_name]
