"""How the names of structure files and of proteins refer to each other."""

import re
from pathlib import PurePath

from protfad_dist.biology.ids import protein_id
from protfad_dist.formats.text.files import COMPRESSION_SUFFIX

SUFFIX = re.compile(rf"\.(?:pdb\d?|ent|cif|mmcif|npy){COMPRESSION_SUFFIX}$", re.IGNORECASE)
# AlphaFold 2 and some other predictors give every protein's files the same names, in a folder named after the protein.
_NAMELESS = re.compile(r"ranked_\d+|(?:un)?relaxed_model_\d.*|pred\.model_idx_\d+|model|structure")
_PDB_CHAIN = re.compile(r"(\d[A-Za-z0-9]{3})[-._:]([A-Za-z0-9]{1,4})")
_PATTERNS = (
    re.compile(r"AF-(.+)-F\d+-model_v\d+"),
    re.compile(r"(?:sp|tr)[_|]([A-Z0-9]{6,10}(?:-\d+)?)[_|].*"),  # predictors turn the header's | into _
    re.compile(r"(.+?)_(?:un)?relaxed_(?:rank|model)_.*"),  # ColabFold
    re.compile(r"(.+?)_[0-9a-f]{5}_(?:un)?relaxed_rank_.*"),  # its notebook adds a hash
    re.compile(r"(?:fold_)?(.+)_model(?:_\d+)?"),  # AlphaFold 3, Boltz
    re.compile(r"pdb(\d[a-z0-9]{3})"),
    re.compile(r"(\S+) .*"),  # ESMFold names a file after the whole header
)


def file_names(path: PurePath) -> tuple[str, ...]:
    """The ids that a file may belong to, best first."""
    stem = SUFFIX.sub("", path.name).removesuffix(".gz")
    if _NAMELESS.fullmatch(stem) and path.parent.name:
        return protein_id(path.parent.name), stem
    names = [protein_id(found[1]) for pattern in _PATTERNS if (found := pattern.fullmatch(stem))]
    names += [protein_id(stem), stem]
    names += [
        case(name) for name in names if re.fullmatch(r"\d[A-Za-z0-9]{3}", name) for case in (str.lower, str.upper)
    ]
    if found := _PDB_CHAIN.fullmatch(stem):
        names += [f"{case(found[1])}{mark}{found[2]}" for case in (str.upper, str.lower) for mark in "-._"]
    return tuple(dict.fromkeys(names))


def chain_named_by(protein: str) -> str | None:
    """The chain in an id such as 1ABC-A, 1abc.A or model_B."""
    found = re.fullmatch(r".+[-._:]([A-Za-z0-9]{1,4})", protein)
    return found[1] if found else None
