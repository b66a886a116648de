"""The GO, EC, fold and reaction benchmarks, in the folder layouts that CDConv distributes."""

import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from protfad_dist.common.errors import InputError
from protfad_dist.formats import splits
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.structures import StructureFile, list_structures
from protfad_dist.formats.text import files

LABELS = pa.schema({"protein": pa.string(), "task": pa.string(), "term": pa.string()})
IDENTITY = pa.schema({"protein": pa.string(), "cutoff": pa.int32()})
# name -> the file that tells the layout, the FASTA file's name before the split, and the splits
_LAYOUTS = {
    "go": ("nrPDB-GO*_annot.tsv", "", ("train", "valid", "test")),
    "ec": ("nrPDB-EC*_annot.tsv", "", ("train", "valid", "test")),
    "fold": ("class_map.txt", "", ("training", "validation", "test_fold", "test_superfamily", "test_family")),
    "func": ("chain_functions.txt", "chain_", ("training", "validation", "testing")),
}
_HEADINGS = {
    "GO-terms (molecular_function)": "go-mf",
    "GO-terms (biological_process)": "go-bp",
    "GO-terms (cellular_component)": "go-cc",
    "EC-numbers": "ec",
}
Vocabulary = dict[str, list[str]]
Listed = dict[str, list[tuple[str, str]]]  # protein -> (task, term)


@dataclass(frozen=True)
class Benchmark:
    """The tables cover the proteins that have a FASTA record; `missing` names those that are only listed."""

    name: str  # go, ec, fold or func
    fasta: list[Path]
    structures: list[StructureFile]
    splits: pa.Table
    labels: pa.Table
    vocabulary: Vocabulary
    identity: pa.Table  # a row for each bin that holds the protein; the official bins are not strictly nested
    missing: list[str]
    files: list[Path]


def read_benchmark(folder: Path) -> Benchmark:
    found = [name for name, (marker, _, _) in _LAYOUTS.items() if any(folder.glob(marker))]
    if len(found) != 1:
        markers = ", ".join(marker for marker, _, _ in _LAYOUTS.values())
        raise InputError(f"{folder}: not the folder of a benchmark, which holds exactly one of {markers}")
    name = found[0]
    marker, prefix, parts = _LAYOUTS[name]
    sources, bins = [_one(folder, marker)], []
    fasta = [_one(folder, f"{prefix}{part}.fasta") for part in parts]
    if name == "fold":
        sources += [_one(folder, f"{part}.txt") for part in parts]
        vocabulary, listed = _folds(sources[0], sources[1:])
    elif name == "func":
        vocabulary, listed = _reactions(sources[0])
    else:
        sources.append(_one(folder, marker.replace("annot.tsv", "test.csv")))
        (vocabulary, listed) = read_annotations(sources[0])
        bins = read_identity_bins(sources[1])

    assigned: dict[str, str] = {}
    for path, split in zip(fasta, map(splits.split_name, parts), strict=True):
        for protein in (protein for batch in read_proteins(path) for protein in batch["protein"].to_pylist()):
            if assigned.setdefault(protein, split) != split:
                raise InputError(f"{path}: {files.quote(protein)} is in two splits, {assigned[protein]} and {split}")
    labels = [(protein, *label) for protein in assigned for label in dict.fromkeys(listed.get(protein, ()))]
    return Benchmark(
        name=name,
        fasta=fasta,
        structures=list_structures(folder / "coordinates") if (folder / "coordinates").is_dir() else [],
        splits=_table(list(assigned.items()), splits.SCHEMA),
        labels=_table(labels, LABELS),
        vocabulary=vocabulary,
        identity=_table([row for row in bins if row[0] in assigned], IDENTITY),
        missing=sorted({*listed, *(protein for protein, _ in bins)} - assigned.keys()),
        files=sources,
    )


def read_annotations(path: Path) -> tuple[Vocabulary, Listed]:
    """DeepFRI's annot.tsv: each vocabulary under a ### heading, then a row for each chain with a cell for each task."""
    vocabulary: Vocabulary = {}
    listed: Listed = {}
    known: dict[str, set[str]] = {}
    heading = ""
    for number, cells in _fields(path, "\t"):
        if cells[0].startswith("###"):
            heading = cells[0].strip("# ")
        elif heading in _HEADINGS:
            vocabulary[_HEADINGS[heading]] = [cell for cell in cells if cell]
            known[_HEADINGS[heading]] = set(cells)
        elif heading == "PDB-chain":
            pairs = zip(vocabulary, cells[1:], strict=False)
            listed[cells[0]] = [(task, term) for task, cell in pairs for term in re.findall(r'[^,\s"]+', cell)]
            if odd := [term for task, term in listed[cells[0]] if term not in known[task]]:
                raise files.bad_line(path, number, f"{files.quote(odd[0])} is not in the vocabulary at the top")
    if not (vocabulary and listed):
        raise InputError(f"{path}: expected vocabularies under ### headings, and rows under ### PDB-chain")
    return vocabulary, listed


def read_identity_bins(path: Path) -> list[tuple[str, int]]:
    """DeepFRI's test.csv, as (chain, per cent identity to the training set that it stays under)."""
    (_, header), *rows = _fields(path, "[,;\t]") or [(1, [""])]
    cutoffs = [int(found[1]) for cell in header[1:] if (found := re.fullmatch(r"<(\d\d)%", cell))]
    for number, cells in rows:
        if not cutoffs or len(cells) != len(cutoffs) + 1 or not set(cells[1:]) <= {"0", "1"}:
            raise files.bad_line(path, number, "expected a chain and a 0 or 1 for each column such as <30%")
    return [(row[0], cutoff) for _, row in rows for cutoff, flag in zip(cutoffs, row[1:], strict=True) if flag == "1"]


def _folds(class_map: Path, lists: list[Path]) -> tuple[Vocabulary, Listed]:
    numbers = _numbered(class_map)
    listed: Listed = {}
    for path in lists:
        for number, cells in _fields(path, r"\s+"):
            if cells[-1] not in numbers:
                raise files.bad_line(path, number, f"{files.quote(cells[-1])} is not a class of {class_map.name}")
            listed[cells[0]] = [("fold", cells[-1])]
    return {"fold": sorted(numbers, key=numbers.__getitem__)}, listed


def _reactions(path: Path) -> tuple[Vocabulary, Listed]:
    numbers = _numbered(path)
    listed = {protein: [("reaction", str(number))] for protein, number in numbers.items()}
    return {"reaction": [str(number) for number in sorted(set(numbers.values()))]}, listed


def _numbered(path: Path) -> dict[str, int]:
    rows = _fields(path, r"[,;\s]+")
    for number, cells in rows:
        if len(cells) != 2 or not cells[1].isdecimal():
            raise files.bad_line(path, number, "expected a name and the number of its class")
    return {cells[0]: int(cells[1]) for _, cells in rows}


def _fields(path: Path, separator: str) -> list[tuple[int, list[str]]]:
    return [(number, re.split(separator, line.strip())) for number, line in files.lines(path) if line.strip()]


def _one(folder: Path, pattern: str) -> Path:
    found = sorted(folder.glob(pattern)) or sorted(folder.glob(pattern + ".gz"))
    if len(found) != 1:
        raise InputError(f"{folder}: the benchmark needs one {pattern}, and there are {len(found)}")
    return found[0]


def _table(rows: list, schema: pa.Schema) -> pa.Table:
    return pa.table([[row[index] for row in rows] for index in range(len(schema))], schema=schema)
