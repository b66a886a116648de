"""Which column of a table of labels holds what. Where neither a header nor the cells tell, the table is refused."""

import re
from dataclasses import replace
from pathlib import Path

from protfad_dist.biology.evidence_codes import is_evidence
from protfad_dist.common.errors import InputError
from protfad_dist.formats import terms
from protfad_dist.formats.domains.tabular import is_scan_row
from protfad_dist.formats.labels.cells import has_terms, is_placeholder
from protfad_dist.formats.text import files, id_columns
from protfad_dist.formats.text.tables import Table, open_table

COLUMNS = {
    "protein": id_columns.PROTEIN_NAMES,
    "term": ("term", "terms", "term id", "label", "labels", "annotations", "function", "hpo id", "hpo term id"),
    "ec": terms.EC_NAMES,
    **terms.GO_COLUMNS,
    "class": ("class", "classes", "category", "family", "fold", "reaction"),
    "date": ("date", "annotation date"),
    "evidence": ("go evidence code", "go term evidence code", "evidence code", "evidence", "go linkage type", "eco id"),
    "qualifier": ("qualifier", "qualifiers", "relation"),
    "negated": ("negated", "negation", "not", "is not", "is negated"),
}
TERM_ROLES = ("term", "ec", *terms.GO_COLUMNS)
TERM_LIST = "terms"  # the role of a column without a header whose terms go on in the columns after it
NEGATION = r"(?i:NOT(?:[|_ ](?:enables|involved|located|part|contributes|colocalizes|acts|is)\w*)?)"
HOW_TO_NAME = (
    "Add a header line that names the columns: protein, term (or class), and any of evidence, qualifier, negated and "
    "date. Columns with other names are not read."
)

Sample = list[tuple[int, list[str]]]

# What the cells of a column are, as a message would say it. The first kind that fits is taken.
EMPTY = "nothing"
TERMS = "GO or EC terms"
EVIDENCE = "evidence codes"
QUALIFIERS = "qualifiers"
DATES = "dates"
FLAGS = "numbers or flags"
CHECKSUMS = "checksums"
TEXT = "text"
_PATTERNS = {
    QUALIFIERS: rf"{NEGATION}|(?i:enables|(?:involved|located|part|contributes|colocalizes|acts|is)_\w+)",
    DATES: r"(?:19|20)\d\d-?[01]\d-?[0-3]\d|\d\d?[/.-]\d\d?[/.-]\d{4}",
    FLAGS: r"(?i)yes|no|true|false|[yn+]|[-+]?[\d.,]+(?:e[-+]?\d+)?",
    CHECKSUMS: r"[0-9a-fA-F]{32}",
}
_ROLE_OF_KIND = {EVIDENCE: "evidence", QUALIFIERS: "qualifier", DATES: "date"}


def label_layout(path: Path) -> tuple[Table, int]:
    """The table with a role for each column that is read, and the least number of cells in a whole row."""
    top = files.head(path)
    table = open_table(path, COLUMNS)
    sample = table.sample()
    if top.startswith((b">", b"<", b"{", b"format-version", b"!gpi", b"LOCUS  ")) or not sample:
        raise InputError(f"{path}: no labels found; expected a protein-term table, a UniProt export, GAF or GPAD")
    if any(is_scan_row(cells) for _, cells in sample[:40]):
        raise InputError(
            f"{path}: is InterProScan output. Its GO terms are inferred from the domains that a model reads, so they "
            "cannot be its labels. Give it as --domains."
        )
    if table.header:
        return _with_header(table, sample), 0
    if version := re.search(rb"^!gpad?-version: *(\d)", top, re.MULTILINE):
        negation = {"negated": 1} if version[1] == b"2" else {}
        return table.positional(protein=0 if negation else 1, qualifier=2, go=3, evidence=5, date=8, **negation), 10
    for number, cells in sample[:40]:
        if len(cells) >= 14 and re.fullmatch(r"(?i)GO:\d{7}", cells[4]) and cells[8].upper() in ("F", "P", "C"):
            start = next(line for line, row in sample if line == number or "GO:" in "".join(row))
            return table.positional(start, protein=1, qualifier=3, go=4, evidence=6, date=13), 15
    return _without_header(table, sample), 0


def _with_header(table: Table, sample: Sample) -> Table:
    named = [role for role in (*TERM_ROLES, "class") if role in table.columns]
    if not named and {"sequence", "entry name"} & {name.lower() for name in table.header}:
        raise InputError(f"{table.path}: the export has no Gene Ontology or EC number column")
    kinds = _kinds(sample)
    unnamed = {place: kind for place, kind in enumerate(kinds) if place not in table.columns.values()}
    columns = _roles_by_content(unnamed) | dict(table.columns)
    with_terms = [place for place, kind in unnamed.items() if kind == TERMS]
    if len(with_terms) == 1 and (not named or (named == ["class"] and len(kinds) > 2)):
        columns["term"] = with_terms[0]
    label_roles = [role for role in (*TERM_ROLES, "class") if role in columns] or ["term"]
    try:
        return replace(table, columns=dict(table.columns) | columns).needing("protein", *label_roles)
    except InputError as error:
        raise InputError(f"{error}. {HOW_TO_NAME}") from None


def _without_header(table: Table, sample: Sample) -> Table:
    """The protein and its labels are read only if every other column is known for what it is."""
    if all(len(cells) < 2 for _, cells in sample):
        raise files.bad_line(table.path, sample[0][0], "one column only; expected a protein and its label in each row")
    if _has_unknown_header(sample):
        sample = sample[1:]
        table = replace(table, first_line=sample[0][0])
    kinds = _kinds(sample)
    others = dict(list(enumerate(kinds))[2:])
    if kinds[0] == TERMS and kinds[1] not in (TERMS, EMPTY) and len(_filled(kinds)) == 2:
        return replace(table, columns={"protein": 1, "term": 0})  # as clusterProfiler's TERM2GENE
    if kinds[0] != TERMS and kinds[1] != CHECKSUMS and not (kinds[1] == EMPTY and others):
        is_class_of_words = table.delimiter == " " and TERMS not in kinds
        if is_class_of_words or set(others.values()) <= {EMPTY} or set(kinds[1:]) <= {TERMS, EMPTY}:
            return replace(table, columns={"protein": 0, TERM_LIST: 1})
        known = _roles_by_content(others)
        unexplained = {kind for place, kind in others.items() if place not in known.values()} - {EMPTY, TEXT}
        if kinds[1] == TERMS and not unexplained:
            return replace(table, columns={"protein": 0, "term": 1, **known})
    found = "; ".join(f"{place + 1} has {kind}, such as {_example(sample, place)}" for place, kind in _filled(kinds))
    raise InputError(f"{table.path}: has no header that we know, and its columns are ambiguous: {found}. {HOW_TO_NAME}")


def _has_unknown_header(sample: Sample) -> bool:
    """Whether the first row has words above a column of terms, as a header in the user's own words would."""
    (_, first), *rest = sample
    if not rest or any(map(has_terms, first)):
        return False
    above_terms = [cell for cell, kind in zip(first, _kinds(rest), strict=False) if kind == TERMS]
    return any(not is_placeholder(cell) for cell in above_terms)


def _roles_by_content(kinds: dict[int, str]) -> dict[str, int]:
    """Evidence codes, qualifiers and dates are known by their form, if only one column has it."""
    places = {kind: [place for place in kinds if kinds[place] == kind] for kind in _ROLE_OF_KIND}
    return {_ROLE_OF_KIND[kind]: found[0] for kind, found in places.items() if len(found) == 1}


def _kinds(sample: Sample) -> list[str]:
    width = max(len(cells) for _, cells in sample)
    return [_kind(_values(sample, place), is_first=place == 0) for place in range(width)]


def _kind(cells: list[str], is_first: bool) -> str:
    if not cells:
        return EMPTY
    # Protein ids come in all forms, so the first column holds terms only if most of its cells do.
    if sum(map(has_terms, cells)) > (len(cells) / 2 if is_first else 0):
        return TERMS
    if all(map(is_evidence, cells)):
        return EVIDENCE
    fitting = (kind for kind, pattern in _PATTERNS.items() if all(re.fullmatch(pattern, cell) for cell in cells))
    return next(fitting, TEXT)


def _values(sample: Sample, place: int) -> list[str]:
    return [cells[place] for _, cells in sample if place < len(cells) and not is_placeholder(cells[place])]


def _filled(kinds: list[str]) -> list[tuple[int, str]]:
    return [(place, kind) for place, kind in enumerate(kinds) if kind != EMPTY]


def _example(sample: Sample, place: int) -> str:
    return files.quote(_values(sample, place)[0])
