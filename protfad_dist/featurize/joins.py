"""Joining files of domains, ready vectors and structures to the proteins of a plan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.matching import ABSENT, AMBIGUOUS
from protfad_dist.biology.sequences import md5
from protfad_dist.common.arrays import positions
from protfad_dist.common.errors import InputError
from protfad_dist.featurize.catalog import FEW, Catalog
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import Pool
from protfad_dist.featurize.worker import FileChains
from protfad_dist.formats.domains import Chunk, split_domains
from protfad_dist.formats.structures import StructureFile
from protfad_dist.formats.vectors import read_embeddings

FILES_PER_JOB = 256


def join_domains(plan: Plan, source: Path, pool: Pool) -> None:
    """A row that has an md5 joins by it alone: under the same id, another sequence is another protein."""
    catalog = plan.catalog
    joined, named, with_entry = np.zeros((3, len(catalog)), bool)
    listed, entry_rows = 0, 0
    examples: list[str] = []
    ambiguous: dict[str, None] = {}
    formats: set[str] = set()

    def chunks() -> Iterator[Chunk]:
        for chunk in split_domains(source):
            formats.add(chunk.format)
            yield chunk

    for table in pool.map("parse", chunks()):
        by_name = catalog.by_name(table["protein"], source)
        unhashed = np.asarray(table["md5"].is_null())
        places, rows = catalog.by_md5(table["md5"])
        places_by_name = np.flatnonzero(unhashed & (by_name >= 0))
        places, rows = np.append(places, places_by_name), np.append(rows, by_name[places_by_name])
        entries, starts, ends = (table[name].to_numpy()[places] for name in ("entry", "start", "end"))
        plan.put_matches(rows, entries, starts, ends)

        joined[rows] = True
        with_entry[rows[entries > 0]] = True
        named[by_name[by_name >= 0]] = True
        entry_rows += int(np.count_nonzero(table["entry"]))
        ambiguous |= dict.fromkeys(table["protein"].filter(unhashed & (by_name == AMBIGUOUS)).unique().to_pylist())
        names = pc.unique(table["protein"])
        listed += len(names)
        examples = examples or names[:3].to_pylist()

    if "interproscan" in formats and listed >= FEW and not entry_rows:
        raise InputError(
            f"{source}: has signatures but no InterPro column, and domains are InterPro entries. Run InterProScan "
            f"again with the InterPro lookup (--iprlookup in releases before 5.48)."
        )
    changed = np.flatnonzero(named & ~joined)
    if len(changed) > joined.sum():
        examples = [f"{name} with another sequence (by md5)" for name in catalog.ids.take(changed[:3]).to_pylist()]
    catalog.require_join(source, int(joined.sum()) + len(ambiguous), listed, examples)
    catalog.report_ambiguous(source, ambiguous)
    for row in changed:
        catalog.note(row, f"domains in {source.name} not used: it scanned another sequence under this id")
    plan.notes.append(f"{source.name} gives InterPro entries to {with_entry.sum():,} of {len(catalog):,} proteins")


def join_vectors(plan: Plan, source: Path) -> None:
    catalog = plan.catalog
    listed, joined = 0, 0
    examples: list[str] = []
    ambiguous: list[str] = []
    for ids, vectors in read_embeddings(source):
        names = pa.array(ids, pa.string())
        rows = catalog.by_name(names, source)
        exact = np.asarray(pc.equal(catalog.ids.take(np.maximum(rows, 0)), names))
        found = rows >= 0
        plan.put_vectors(source, rows[found], vectors[found], exact[found])
        listed += len(ids)
        joined += int((rows != ABSENT).sum())
        examples = examples or ids[:3]
        ambiguous += names.filter(rows == AMBIGUOUS).to_pylist()
    catalog.require_join(source, joined, listed, examples)
    catalog.report_ambiguous(source, ambiguous)


def join_structures(plan: Plan, source: Path, files: Sequence[StructureFile], pool: Pool) -> None:
    """A file goes to the proteins that its name gives. If it names none, it goes to those that have its sequence."""
    catalog = plan.catalog
    unnamed = []
    for file, named in zip(files, _named_by(files, catalog), strict=True):
        for row in named:
            plan.structures[row].append(file)
        if not named:
            unnamed.append(file)

    by_sequence = 0
    if unnamed and any(row not in plan.structures for row in np.flatnonzero(catalog.usable).tolist()):
        chains = [(read.file, md5(sequence)) for read in read_all_chains(unnamed, pool) for _, sequence in read.chains]
        places, rows = catalog.by_md5(pa.array([checksum for _, checksum in chains], pa.string()))
        pairs = dict.fromkeys((chains[place][0], row) for place, row in zip(places, rows.tolist(), strict=True))
        for file, row in pairs:
            plan.structures[row].append(file)
        by_sequence = len({file for file, _ in pairs})

    unused = len(unnamed) - by_sequence
    catalog.require_join(source, len(files) - unused, len(files), [file.names[0] for file in files[:3]])
    if by_sequence:
        plan.notes.append(f"{by_sequence:,} of {len(files):,} files in {source.name} are joined by their sequence")
    if unused:
        plan.notes.append(f"{unused:,} of {len(files):,} files in {source.name} belong to no input protein")


def read_all_chains(files: Sequence[StructureFile], pool: Pool) -> list[FileChains]:
    """The chains of each file, read by the pool's workers, in order of name."""
    jobs = (files[start : start + FILES_PER_JOB] for start in range(0, len(files), FILES_PER_JOB))
    return sorted(chain.from_iterable(pool.map("chains", jobs)), key=lambda read: read.file.label)


def _named_by(files: Sequence[StructureFile], catalog: Catalog) -> Iterator[list[int]]:
    """For each file, the protein that its name gives, and any chains of it, such as 1ABC-A for 1abc.pdb.

    Proteins that share an id all get the file, since a structure is used only where it fits the sequence.
    """
    names = pa.array([name for file in files for name in file.names], pa.string())
    row_of_name = dict(zip(names.to_pylist(), catalog.by_name(names).tolist(), strict=True))
    entries = pc.utf8_lower(pc.replace_substring_regex(catalog.ids, r"[-._:][A-Za-z0-9]{1,4}$", ""))
    chains_of_entry = defaultdict(list)
    for row in np.flatnonzero(positions(entries, pc.utf8_lower(names)) >= 0).tolist():
        chains_of_entry[entries[row].as_py()].append(row)
    for file in files:
        rows = [row_of_name[name] for name in file.names if row_of_name[name] >= 0][:1]
        rows += [row for name in file.names for row in catalog.namesakes(name)]
        rows += [row for name in file.names for row in chains_of_entry.get(name.lower(), [])]
        yield list(dict.fromkeys(rows))
