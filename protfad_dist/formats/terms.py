"""GO ids, EC numbers and InterPro accessions in the cells of a table."""

import re

from protfad_dist.formats.text.rows import MISSING

GO_NAMES = (
    *("gene ontology ids", "gene ontology (go)", "go id", "go ids", "go term accession", "go accession"),
    *("go term id", "go term", "go terms", "go", "gos"),
)
# UniProt can export one column for each aspect.
GO_COLUMNS = {
    "go": (*GO_NAMES, "gene ontology"),
    "mf": ("gene ontology (molecular function)", "go terms (molecular function)", "go mf", "mf", "mfo"),
    "bp": ("gene ontology (biological process)", "go terms (biological process)", "go bp", "bp", "bpo"),
    "cc": ("gene ontology (cellular component)", "go terms (cellular component)", "go cc", "cc", "cco"),
}
EC_NAMES = ("ec number", "ec numbers", "ec")
INTERPRO_NAMES = ("interpro", "cross-reference (interpro)", "interpro accession", "interpro id", "ipr", "domains")

_GO = re.compile(r"\bGO(?:[:_] ?|(?=\d{7}))(\d\w*)", re.IGNORECASE)
_EC = re.compile(r"(?:EC[:= _]? ?)?([1-7](?:\.(?:\d+|-)){0,2}(?:\.(?:n?\d+|-))?)\.?", re.IGNORECASE)
_ENTRY = re.compile(r"\bIPR(\d\w*)", re.IGNORECASE)


def go_terms(cell: str) -> list[str]:
    """The GO ids anywhere in a cell, such as `cytosol [GO:0005829]; ...`."""
    numbers = _GO.findall(cell)
    if not all(len(number) == 7 and number.isdecimal() for number in numbers):
        raise ValueError("has a GO id without its seven digits")
    return [f"GO:{number}" for number in numbers]


def go_list(cell: str) -> list[str]:
    """The same for a cell of a GO column, where other text alone is an error."""
    if not (found := go_terms(cell)) and cell not in MISSING:
        raise ValueError("holds no GO id such as GO:0005829")
    return found


def ec_numbers(cell: str) -> list[str]:
    """A list of EC numbers, each with four levels: `EC 3.2.2` gives 3.2.2.-."""
    numbers = []
    for word in re.split(r"[;,|\s]+", re.sub(r"(?i)\bEC[: ] *", "", cell)):
        if word not in MISSING:
            if not (found := _EC.fullmatch(word)):
                raise ValueError("is not a list of EC numbers")
            numbers.append(".".join([*found[1].lower().split("."), "-", "-", "-"][:4]))
    return numbers


def entry_numbers(cell: str) -> list[int]:
    """The InterPro entries anywhere in a cell."""
    numbers = _ENTRY.findall(cell)
    if not all(len(number) == 6 and number.isdecimal() for number in numbers) or not (numbers or cell in MISSING):
        raise ValueError("is not a list of InterPro accessions such as IPR000123")
    return [int(number) for number in numbers]


def entry_number(text: str) -> int:
    """IPR000123 gives 123."""
    if not re.fullmatch(r"IPR\d{6}", text.strip(), re.IGNORECASE):
        raise ValueError("is not an InterPro accession such as IPR000123")
    return int(text.strip()[3:])


def accession(entry: int) -> str:
    return f"IPR{entry:06d}"
