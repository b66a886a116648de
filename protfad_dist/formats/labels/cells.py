"""From the cells of a column of labels to GO terms, EC numbers or the user's own classes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from protfad_dist.formats import terms
from protfad_dist.formats.text.rows import MISSING

Label = tuple[str, str]  # the term, and its kind: go, ec or class

# What tools and people write where a protein has no label.
_PLACEHOLDER = re.compile(
    r"(?i)[-.?]+|\[ *\]|\{ *\}|n/?a|nan|null|none|unknown|unannotated|unassigned|missing|#(?:N/A|REF!|VALUE!)|-+NA-+"
    r"|not?[ _](?:go|ec|hits?|terms?|annotat\w+|labels?|available|found|assigned)(?:[ _]\w+)*"
)
_WHOLE_EC = re.compile(r"(?i)(?:EC[:= _]? ?\d|[1-7](?:\.(?:\d+|-)){2}\.(?:n?\d+|-)(?![\w.]))")
_ACCESSION = re.compile(r"(?:[A-Za-z]+:)?[A-Za-z]*[:_]?\d{4,}")  # such as K00001, ko:K00001, COG0001 or HP:0001250


def is_placeholder(cell: str) -> bool:
    return cell in MISSING or _PLACEHOLDER.fullmatch(cell) is not None


def has_terms(cell: str) -> bool:
    """Whether a cell has a GO id, even a malformed one, or starts with an EC number."""
    return bool(re.search(r"(?i)\bGO(?:[:_] ?\d|\d{7})", cell) or _WHOLE_EC.match(cell))


def go_labels(cell: str) -> list[Label]:
    return [(term, "go") for term in terms.go_terms(cell)]


def ec_labels(cell: str) -> list[Label]:
    return [] if is_placeholder(cell) else [(number, "ec") for number in terms.ec_numbers(cell)]


def term_labels(cell: str) -> list[Label]:
    """The terms of a cell in a column that has GO terms or EC numbers. Other words there are no labels."""
    if found := go_labels(cell):
        words = re.split(r"[;,|\s]+", cell)
        return found + ec_labels(" ".join(word for word in words if word.count(".") == 3 and _WHOLE_EC.match(word)))
    parts = [part for part in cell.split("\t") if _WHOLE_EC.match(part) or re.match(r"[1-7]\.[\d-]", part)]
    return ec_labels(" ".join(parts))


def list_separator(cells: Sequence[str]) -> str | None:
    """The character that parts several classes in a cell, if these distinct cells show that one does.

    `K00001;K00002` lists accessions, and `nucleus;cytosol` is a list if another cell has `nucleus`. Names hold commas
    more often, so a comma counts only if every part is an accession or a cell of its own.
    """
    for separator in ";|,":
        lists = [_parts(cell, separator) for cell in cells if separator in cell]
        parts = [part for listed in lists for part in listed]
        cells_with_part = Counter(part for cell in cells for part in set(_parts(cell, separator)))
        whole = set(cells)
        if parts and all(_ACCESSION.fullmatch(part) or part in whole for part in parts):
            return separator
        if separator != "," and any(cells_with_part[part] > 1 for part in parts):
            return separator
    return None


def class_labels(cell: str, separator: str | None) -> list[Label]:
    names = _parts(cell, separator) if separator else [cell]
    return [(name, "class") for name in names if not is_placeholder(name)]


def look_like_lists(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if re.search(r"[;|]", cell)]


def _parts(cell: str, separator: str) -> list[str]:
    return [part.strip() for part in cell.split(separator) if part.strip()]
