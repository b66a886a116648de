"""A made-up proteome, written as the files that users bring. Its functions follow from its domains, with noise."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from Bio.SeqUtils import seq3

from protfad_dist.common.files import write_text
from protfad_dist.formats.terms import accession

LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
FAMILIES = 24
ASPECTS = {"molecular_function": "activity", "biological_process": "process", "cellular_component": "compartment"}
GROUPS, LEAVES = 3, 9  # terms under each root, and under those
FIRST_ENTRY = 900_001  # InterPro and GO have no ids this high
FIRST_TERM = 9_900_000


@dataclass(frozen=True)
class Family:
    entry: int
    consensus: np.ndarray
    torsions: np.ndarray
    leaves: np.ndarray  # its term in each aspect


def write_proteome(folder: Path, proteins: int = 400, seed: int = 0) -> None:
    """proteins.faa, interproscan.tsv, structures/, labels.tsv, splits.tsv, go.obo, entry.list and interpro2go."""
    rng = np.random.default_rng(seed)
    families = []
    for number in range(FAMILIES):
        length = rng.integers(25, 50)
        torsions = np.repeat(rng.choice([0.87, -2.9], 10), 5)[:length] + rng.normal(0, 0.3, length)  # helix or strand
        families.append(
            Family(FIRST_ENTRY + number, rng.choice(LETTERS, length), torsions, rng.integers(LEAVES, size=3))
        )
    files = {
        "proteins.faa": [],
        "interproscan.tsv": [],
        "labels.tsv": ["protein\tterm"],
        "splits.tsv": ["protein\tsplit"],
        "go.obo": _ontology(),
        "entry.list": [
            "ENTRY_AC\tENTRY_TYPE\tENTRY_NAME",
            *(f"{accession(f.entry)}\tDomain\t{_name(f)}" for f in families),
        ],
        "interpro2go": [
            f"InterPro:{accession(f.entry)} {_name(f)} > GO:synthetic ; {_term(aspect, 1 + GROUPS + leaf)}"
            for f in families[::4]
            for aspect, leaf in enumerate(f.leaves)
        ],
    }
    for number in range(proteins):
        name = f"SYN{number + 1:04d}"
        chosen = [families[choice] for choice in rng.choice(FAMILIES, rng.integers(1, 4), replace=False)]
        sequence, torsions, spans = _assemble(chosen, rng)
        files["proteins.faa"].append(f">{name} synthetic protein\n{sequence}")
        files["splits.tsv"].append(f"{name}\t{['test', 'valid', 'train', 'train', 'train'][number % 5]}")
        terms = [_term(aspect, 1 + GROUPS + leaf) for family in chosen for aspect, leaf in enumerate(family.leaves)]
        terms = [term for term in terms if rng.random() < 0.9]
        terms += [
            f"{1 + family.leaves[0] % GROUPS}.99.1.{1 + family.leaves[0]}" for family in chosen if family.entry % 3 == 0
        ]
        files["labels.tsv"] += [f"{name}\t{term}" for term in dict.fromkeys(terms)]
        if rng.random() < 0.9:  # as in a real proteome, some have no match and some no structure
            md5 = hashlib.md5(sequence.encode()).hexdigest()
            files["interproscan.tsv"] += [
                f"{name}\t{md5}\t{len(sequence)}\tPfam\tPF{family.entry}\t{_name(family)}\t{start}\t{end}\t1.0E-10\tT\t"
                f"01-01-2025\t{accession(family.entry)}\t{_name(family)}\t-\t-"
                for family, (start, end) in zip(chosen, spans, strict=True)
            ]
        if rng.random() < 0.7:
            files[f"structures/{name}.pdb"] = _atoms(sequence, _trace(torsions))
    for name, lines in files.items():
        text = "\n".join(lines) + "\n"
        if not (folder / name).is_file() or (folder / name).read_text() != text:  # an untouched file is not redone
            write_text(folder / name, text)


def _term(aspect: int, number: int) -> str:
    return f"GO:{FIRST_TERM + 100 * aspect + number}"


def _name(family: Family) -> str:
    return f"Synthetic domain {family.entry - FIRST_ENTRY + 1}"


def _ontology() -> list[str]:
    lines = ["format-version: 1.2", "data-version: synthetic", "ontology: go"]
    for aspect, (namespace, noun) in enumerate(ASPECTS.items()):
        for number in range(1 + GROUPS + LEAVES):
            lines += [
                "",
                "[Term]",
                f"id: {_term(aspect, number)}",
                f"name: synthetic {noun} {number}",
                f"namespace: {namespace}",
            ]
            if number:
                lines.append(f"is_a: {_term(aspect, 0 if number <= GROUPS else 1 + number % GROUPS)}")
    return lines


def _assemble(families: list[Family], rng: np.random.Generator) -> tuple[str, np.ndarray, list[tuple[int, int]]]:
    sequence = "M"
    torsions = [np.zeros(1)]
    spans = []
    for family in families:
        linker = rng.integers(3, 12)
        size = len(family.consensus)
        mutated = np.where(rng.random(size) < 0.35, rng.choice(LETTERS, size), family.consensus)
        sequence += "".join(rng.choice(LETTERS, linker)) + "".join(mutated)
        torsions += [rng.uniform(-np.pi, np.pi, linker), family.torsions + rng.normal(0, 0.05, size)]
        spans.append((len(sequence) - size + 1, len(sequence)))
    return sequence, np.concatenate(torsions), spans


def _trace(torsions: np.ndarray, bend: float = 1.3, step: float = 3.8) -> np.ndarray:
    turn = np.array([[np.cos(bend), -np.sin(bend), 0], [np.sin(bend), np.cos(bend), 0], [0, 0, 1]])
    frame = np.eye(3)
    steps = []
    for cos, sin in zip(np.cos(torsions), np.sin(torsions), strict=True):
        frame = frame @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ turn
        steps.append(step * frame[:, 0])
    return np.cumsum(steps, axis=0)


def _atoms(sequence: str, coords: np.ndarray) -> list[str]:
    return [
        f"ATOM  {n:5d}  CA  {seq3(letter).upper()} A{n:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           C"
        for n, (letter, (x, y, z)) in enumerate(zip(sequence, coords, strict=True), 1)
    ] + ["END"]
