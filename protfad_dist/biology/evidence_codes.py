"""GO's evidence codes, which say whether an annotation comes from an experiment or from a program."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from protfad_dist.common.arrays import Column, positions

# CAFA's choice: the experimental and high-throughput codes, an author's traceable statement, and a curator's inference.
EXPERIMENTAL = frozenset({"EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP", "TAS", "IC"})
NO_DATA = "ND"
# The term of the Evidence and Conclusion Ontology that GO gives to each code. GPAD files have these.
_ECO = {
    "EXP": 269,
    "IDA": 314,
    "IPI": 353,
    "IMP": 315,
    "IGI": 316,
    "IEP": 270,
    "TAS": 304,
    "IC": 305,
    "HTP": 6056,
    "HDA": 7005,
    "HMP": 7001,
    "HGI": 7003,
    "HEP": 7007,
    "IBA": 318,
    "IBD": 319,
    "IKR": 320,
    "IRD": 321,
    "ISS": 250,
    "ISO": 266,
    "ISA": 247,
    "ISM": 255,
    "IGC": 317,
    "RCA": 245,
    "NAS": 303,
    "ND": 307,
    "IEA": 501,
}
_CODE_OF_ECO = {f"ECO:{number:07d}": code for code, number in _ECO.items()}


def evidence_codes(cell: str) -> list[str]:
    """The codes in a cell such as `IDA`, `ida:UniProtKB`, `IDA,IMP` or `ECO:0000314`."""
    words = re.findall(r"ECO:\d{7}|[A-Z]+", cell.upper())
    return [_CODE_OF_ECO.get(word, word) for word in words if word in _ECO or word.startswith("ECO:")]


def is_evidence(cell: str) -> bool:
    """Whether a cell is nothing but evidence codes, each perhaps with its source."""
    parts = re.split(r"[,;|] *", cell.upper())
    return all(part.partition(":")[0] in (*_ECO, "ECO") for part in parts)


def normal_form(cell: str) -> str:
    """A cell's codes joined by `|`. Words that are no code are kept, so that `--evidence` can name them."""
    return "|".join(evidence_codes(cell)) or cell.upper()


def has_code(evidence: Column, codes: Iterable[str]) -> np.ndarray:
    """Which cells in `normal_form` have one of these codes."""
    wanted = set(codes)
    cells = pc.unique(evidence).drop_null().to_pylist()
    return positions(evidence, [cell for cell in cells if wanted.intersection(cell.split("|"))]) >= 0
