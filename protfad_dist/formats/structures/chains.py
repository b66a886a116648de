"""The protein chains of a PDB or mmCIF file."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.formats.structures.listing import StructureFile

NUMPY = b"\x93NUMPY"
# Protonation states as simulation packages name them.
_VARIANTS = dict.fromkeys(("HID", "HIE", "HIP", "HSD", "HSE", "HSP"), "H")
_VARIANTS |= {"CYX": "C", "CYM": "C", "ASH": "D", "GLH": "E", "LYN": "K"}


@dataclass(frozen=True, eq=False)
class Chain:
    """The residues that have a C-alpha atom."""

    name: str
    sequence: str
    coords: np.ndarray  # float32 [len(sequence), 3]


def read_chains(file: StructureFile) -> list[Chain]:
    """The protein chains of the first model, each residue in its first conformation."""
    return parse_chains(file.read(), file.label)


def parse_chains(content: bytes, label: str) -> list[Chain]:
    if content.startswith(NUMPY):
        raise InputError(f"{label}: coordinates without residue names; the sequences must be given too")
    try:
        structure = _structure(content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n"))
        structure.merge_chain_parts()
        structure.add_entity_types()
        chains = [_chain(chain) for chain in structure[0]] if len(structure) else []
    except (RuntimeError, ValueError, IndexError) as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"{label}: not readable as PDB or mmCIF ({cause})") from error
    if not any(chain.sequence for chain in chains):
        raise InputError(f"{label}: no protein chain" if chains else f"{label}: no atoms; expected PDB or mmCIF")
    return [chain for chain in chains if chain.sequence]


def _structure(text: str) -> Any:
    import gemmi

    if re.match(r"(?:\s|#[^\n]*\n)*+data_", text):
        return gemmi.make_structure_from_block(gemmi.cif.read_string(text)[0])
    # Columns 73 to 80 held the entry's id in old files; the element and charge there now are not needed.
    return gemmi.read_pdb_string(text, max_line_length=72)


@cache
def _letter(name: str) -> str | None:
    """The parent amino acid of a residue, "" if it is something else, and None if its name is unknown."""
    import gemmi

    known = gemmi.find_tabulated_residue(name)
    if name in _VARIANTS or known is None or not known.found():
        return _VARIANTS.get(name)
    return (known.one_letter_code.upper().strip() or "X") if known.is_amino_acid() else ""


def _chain(chain: Any) -> Chain:
    letters = []
    points = []
    last = None
    for residue in chain:
        letter = _letter(residue.name)
        atom = residue.find_atom("CA", "*")
        if letter is None:
            letter = "X" if residue.find_atom("N", "*") and residue.find_atom("C", "*") else ""
        if not letter or atom is None or (residue.het_flag == "H" and residue.entity_type.name != "Polymer"):
            continue
        if (
            last is None or residue.seqid != last
        ):  # a second residue type at one position is an alternative conformation
            letters.append(letter)
            points.append(atom.pos.tolist())
        last = residue.seqid
    coords = np.array(points, np.float32).reshape(-1, 3)
    known = np.isfinite(coords).all(axis=1)
    return Chain(chain.name, "".join(np.array(letters)[known]), coords[known])
