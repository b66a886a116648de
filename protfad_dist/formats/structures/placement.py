"""Putting the coordinates of a chain on the right residues of a sequence."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.formats.structures.chains import NUMPY, Chain, parse_chains
from protfad_dist.formats.structures.listing import StructureFile
from protfad_dist.formats.structures.names import chain_named_by

MIN_IDENTITY = 0.9  # of the aligned residues: lets point mutants through, but not homologues
MIN_COVERAGE = 0.7  # of the shorter of chain and sequence: leaves room for tags
MIN_RESIDUES = 15  # a shorter piece of a longer protein may match by chance
MAX_ALIGNMENT_CELLS = 300_000_000
BREAK_ANGSTROMS = 4.3  # bonded neighbours are 3.8 apart


@dataclass(frozen=True, eq=False)
class Placement:
    coords: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.float32))  # [n, 3]
    index: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))  # [n], increasing, from 0
    note: str = ""  # empty when the structure has exactly this sequence


def place(files: Sequence[StructureFile], protein: str, sequence: str) -> Placement:
    """The chain that the id names if it fits the sequence, and otherwise the one that fits best.

    Where none does, or no file can be read, there are no coordinates and the note says why.
    """
    wanted = chain_named_by(protein)
    best = Placement(note="no structure file")
    best_rank = (False, -1)
    for file in files:
        try:
            content = file.read()
            if content.startswith(NUMPY):
                fits = [(True, *_from_array(content, file.label, sequence))]
            else:
                chains = parse_chains(content, file.label)
                fits = [(chain.name == wanted, *_fit(chain, file.label, sequence)) for chain in chains]
        except InputError as error:
            fits = [(False, 0, Placement(note=str(error)))]
        for named, matches, placement in fits:
            rank = (named and matches > 0, 2 * matches + (not placement.note))
            if rank > best_rank:
                best, best_rank = placement, rank
        if not best.note:
            break
    return best


def _from_array(content: bytes, label: str, sequence: str) -> tuple[int, Placement]:
    try:
        coords = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{label}: not an array of plain numbers") from error
    if coords.dtype.kind not in "fi" or coords.shape != (len(sequence), 3):
        raise InputError(f"{label}: {coords.dtype} array of shape {coords.shape}, for {len(sequence)} residues")
    index = np.flatnonzero(np.isfinite(coords).all(axis=1)).astype(np.int32)
    note = "" if len(index) == len(sequence) else f"{label}: {len(index)} of {len(sequence)} residues have coordinates"
    return len(index), Placement(coords[index].astype(np.float32), index, note)


def _fit(chain: Chain, label: str, sequence: str) -> tuple[int, Placement]:
    """The number of identical residues (0 for another sequence), and the placement."""
    if chain.sequence == sequence:
        return len(sequence), Placement(chain.coords, np.arange(len(sequence), dtype=np.int32))
    source = f"{label}, chain {chain.name}" if chain.name else label
    breaks = np.linalg.norm(np.diff(chain.coords, axis=0), axis=1) > BREAK_ANGSTROMS
    if not breaks.any() and (offset := sequence.find(chain.sequence)) >= 0:
        residues = np.arange(len(chain.sequence))
        index = residues + offset
        gaps = 0
    elif len(sequence) * len(chain.sequence) > MAX_ALIGNMENT_CELLS:
        return 0, Placement(note=f"{source}: differs from the sequence, and is too long to align")
    else:
        index, residues = _align(sequence, chain.sequence, breaks)
        gaps = int((((np.diff(index) > 1) & ~breaks[residues[:-1]]) | (np.diff(residues) > 1)).sum())
    ours, theirs = np.array(list(sequence), str)[index], np.array(list(chain.sequence))[residues]
    same = int(((ours == theirs) & (ours != "X")).sum())
    different = int(((ours != theirs) & (ours != "X") & (theirs != "X")).sum())
    needed = max(
        MIN_COVERAGE * min(len(sequence), len(chain.sequence)), min(MIN_RESIDUES, MIN_COVERAGE * len(sequence))
    )
    # Gaps count too: with enough of them any short chain can be spelt out of a long sequence.
    if same < max(needed, 1) or same < MIN_IDENTITY * (same + different + gaps):
        return 0, Placement(note=f"{source}: another sequence ({len(chain.sequence)} residues), so not used")
    note = f"{source}: aligned to {len(index)} of {len(sequence)} residues"
    note += f", {different} of them different" if different else ""
    return same, Placement(chain.coords[residues], index.astype(np.int32), note)


def _align(sequence: str, chain: str, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Aligned positions in both. Residues go missing at little cost at the chain's ends and where it is broken."""
    import gemmi

    scoring = gemmi.AlignmentScoring()
    scoring.match = 10
    scoring.mismatch = -10
    scoring.gapo = -40
    scoring.gape = -1
    openings = [0, *np.where(breaks, -5, -40).tolist(), 0]
    cigar = gemmi.align_string_sequences(list(sequence), list(chain), openings, scoring).cigar_str()
    steps = np.array(list("".join(step * int(count) for count, step in re.findall(r"(\d+)([MID])", cigar))))
    paired = steps == "M"
    return np.cumsum(steps != "D")[paired] - 1, np.cumsum(steps != "I")[paired] - 1
