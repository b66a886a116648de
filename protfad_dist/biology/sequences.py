"""Turning residues as users have them into the one form that is embedded and hashed."""

import hashlib
import re
from dataclasses import dataclass, field

MAX_RESIDUES = 100_000  # the longest known protein has about 45,000
NUCLEOTIDES = "the sequence is DNA or RNA, not protein"

NO_SEQUENCE = "the record has no sequence"

# What databases and data frames write in place of a missing sequence. Every letter of it could be a residue.
_PLACEHOLDER = re.compile(
    r"(?i)n/?a|nan|none|null|sequenceunavailable|.*\b(?:sequence|(?:un)?available|found|missing|unknown|error)\b.*"
)
_LONGEST_PLACEHOLDER = 100
_CLEAN = re.compile(r"[A-IK-Z]*")
_NOT_NUCLEOTIDE = str.maketrans("", "", "ACGTUN")
_REPAIRS = (
    (re.compile(r"\d+"), "", "position numbers removed"),
    (re.compile(r"[-.]+"), "", "gap characters removed"),
    (re.compile(r"(?<!\*)\*+$"), "", "final * removed"),
    (re.compile(r"\*"), "X", "internal * read as X"),
    (re.compile(r"[J?]"), "X", "J or ? read as X"),
)


@dataclass(frozen=True)
class Normalised:
    sequence: str = ""
    repairs: list[str] = field(default_factory=list)
    scanned_as: list[str] = field(default_factory=list)  # md5s of other forms that a scan may have been given
    problem: str | None = None


def md5(sequence: str) -> str:
    return hashlib.md5(sequence.encode(), usedforsecurity=False).hexdigest()


def normalise(raw: str) -> Normalised:
    if len(raw) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(raw.strip()):
        return Normalised(problem=f"{NO_SEQUENCE}, only the words {raw.strip()!r}")
    text = "".join(raw.split())
    if len(text) > 10 * MAX_RESIDUES:  # an alignment's gaps may still go
        return Normalised(problem=NUCLEOTIDES if _is_nucleotide(text.upper()) else _too_long(text))
    if not text.isascii():
        return Normalised(problem=_not_residue(next(letter for letter in text if not letter.isascii())))
    sequence = text.upper()
    repairs = ["lower case raised"] if sequence != text else []
    if "." in text and not _is_aligned(text):  # gffread and some other translators write a stop as a dot
        sequence = sequence.replace(".", "*")
        repairs.append(". read as a stop")
    forms: list[str] = []
    if not _CLEAN.fullmatch(sequence):
        for pattern, replacement, repair in _REPAIRS:
            if pattern.search(sequence):
                forms += [sequence, sequence.replace("*", "X"), sequence.replace("*", "")]
                sequence = pattern.sub(replacement, sequence)
                repairs.append(repair)
        forms += [form.replace("J", "X") for form in forms]
    if problem := _problem(sequence):
        return Normalised(problem=problem)
    return Normalised(sequence, repairs, [md5(form) for form in dict.fromkeys(forms) if form != sequence])


def _is_aligned(text: str) -> bool:
    """An alignment shows in dashes, in dots that open the sequence or come in runs, or in the two cases of A2M."""
    mixed_case = not (text.isupper() or text.islower())
    return "-" in text or ".." in text or text.startswith(".") or mixed_case


def _problem(sequence: str) -> str | None:
    if not sequence:
        return "the sequence is empty"
    if odd := re.search(r"[^A-Z]", sequence):
        return _not_residue(odd[0])
    if _is_nucleotide(sequence):
        return NUCLEOTIDES
    return _too_long(sequence) if len(sequence) > MAX_RESIDUES else None


def _not_residue(letter: str) -> str:
    return f"the sequence holds {letter!r}, which is not a residue"


def _too_long(sequence: str) -> str:
    return f"the sequence has {len(sequence):,} residues, and the limit is {MAX_RESIDUES:,}"


def _is_nucleotide(sequence: str) -> bool:
    # All four bases are asked for, since silks and designed linkers are made of A, G and T alone.
    bases = all(base in sequence for base in "ACG") and ("T" in sequence or "U" in sequence)
    return bases and len(sequence) >= 12 and len(sequence.translate(_NOT_NUCLEOTIDE)) <= 0.05 * len(sequence)
