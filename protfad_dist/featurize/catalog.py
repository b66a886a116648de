"""The input proteins, one row each, and the ways in which other files name them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.arrays import Column, owners, positions, ragged, ranks_within
from protfad_dist.bio.ontology import incidence
from protfad_dist.bio.proteins import SCHEMA
from protfad_dist.errors import InputError

MAX_PROTEINS = 30_000_000  # their hashes and aliases must fit the 2 GiB of one Arrow array
LEAST_JOINED = 0.02  # of the smaller side
FEW = 5  # so few proteins can all be absent from a larger file by chance


class Catalog:
    """The records lie in a memory-mapped file, so the driver holds little besides ids."""

    def __init__(self, batches: Iterable[pa.RecordBatch], scratch: Path) -> None:
        file, count = str(scratch / "proteins.arrow"), 0
        with pa.ipc.new_file(file, SCHEMA) as writer:
            for batch in batches:
                if (count := count + len(batch)) > MAX_PROTEINS:
                    raise InputError(f"more than {MAX_PROTEINS:,} proteins; split them over several jobs")
                writer.write_batch(batch)
        self._records = pa.ipc.open_file(pa.memory_map(file)).read_all()
        self.notes: dict[int, list[str]] = defaultdict(list)
        self._first, self.row_of_record, self.ids = self._merge_repeats()
        self.md5 = self.column("md5")
        self.lengths = pc.binary_length(self._records["sequence"]).to_numpy()[self._first]
        self.usable = self.lengths > 0
        for row, repair in zip(*self.listed("repairs"), strict=True):
            self.note(row, repair)
        problems = self.column("problem")
        for row in np.flatnonzero(~self.usable):
            self.note(row, problems[row].as_py())

        alias_rows, aliases = self.listed("aliases")
        self._names = pa.concat_arrays([self.ids, pa.array(aliases, pa.string())])  # ids come first, so they win
        self._name_rows = np.concatenate([np.arange(len(self)), alias_rows])
        hashes = pa.concat_arrays([self.md5, pa.array(aliases, pa.string())]).dictionary_encode()
        self._hashes = hashes.dictionary
        self._hash_rows = incidence(hashes.indices.to_numpy(), self._name_rows, (len(self._hashes), len(self)))

    def __len__(self) -> int:
        return len(self.ids)

    def note(self, row: int | np.integer, text: str) -> None:
        if text not in self.notes[int(row)]:
            self.notes[int(row)].append(text)

    def column(self, name: str) -> pa.Array:
        return self._records[name].take(self._first).combine_chunks()

    def table(self) -> pa.Table:
        columns = {
            "protein": self.ids,
            "status": pa.array(["rejected", "ok"]).take(self.usable.astype(np.int8)),
            "length": self.lengths.astype(np.int32),
            "md5": self.md5,
            "description": self.column("description"),
            "notes": ["; ".join(self.notes.get(row, ())) for row in range(len(self))],
        }
        return pa.table(columns)

    def sequences(self, rows: np.ndarray) -> list[str]:
        column = self._records["sequence"]
        return [column[record].as_py() for record in self._first[rows].tolist()]

    def listed(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values of a list column, each with its row. Repeated records pool theirs."""
        values, counts = ragged(self._records[name])
        return self.row_of_record[owners(counts)], values

    def by_name(self, names: Column) -> np.ndarray:
        """The row that each id or alias names; -1 if none."""
        found = positions(names, self._names)
        if (found < 0).any():
            accessions = pc.replace_substring_regex(names, r"^(?:sp|tr)\|([^|]+)\|.*", r"\1")
            found = np.where(found < 0, positions(accessions, self._names), found)
        return np.where(found < 0, -1, self._name_rows[found])

    def by_md5(self, hashes: Column) -> tuple[np.ndarray, np.ndarray]:
        """Places in `hashes`, and rows: one pair for each protein that has the sequence."""
        found = positions(hashes, self._hashes)
        places = np.flatnonzero(found >= 0)
        starts = self._hash_rows.indptr[found[places]]
        counts = self._hash_rows.indptr[found[places] + 1] - starts
        return np.repeat(places, counts), self._hash_rows.indices[np.repeat(starts, counts) + ranks_within(counts)]

    def require_join(self, source: Path, joined: int, theirs: int, examples: list[str]) -> None:
        """Stop if `source`, which names `theirs` proteins, is evidently about other proteins."""
        if joined < LEAST_JOINED * min(theirs, len(self)) and not len(self) < min(FEW, theirs):
            raise InputError(
                f"{source}: only {joined:,} of its {theirs:,} proteins match the {len(self):,} input proteins. "
                f"It has {', '.join(examples[:3])}; the input has {', '.join(self.ids[:3].to_pylist())}."
            )

    def join(self, source: Path, names: Column) -> np.ndarray:
        rows, theirs = self.by_name(names), pc.unique(names)
        self.require_join(source, len(np.unique(rows[rows >= 0])), len(theirs), theirs[:3].to_pylist())
        return rows

    def _merge_repeats(self) -> tuple[np.ndarray, np.ndarray, pa.Array]:
        """A record that repeats both id and sequence joins the first. One that repeats the id only gets a new id."""
        ids = self._records["protein"].combine_chunks()
        keys = pc.binary_join_element_wise(ids, self._records["md5"].combine_chunks(), " ")
        first, row_of_record, copies = np.unique(positions(keys, keys), return_inverse=True, return_counts=True)
        for row in np.flatnonzero(copies > 1):
            self.note(row, f"listed {copies[row]} times")
        ids = ids.take(first)
        earliest = positions(ids, ids)
        clashes = np.flatnonzero(earliest != np.arange(len(ids)))
        if len(clashes):
            names, suffixes = ids.to_pylist(), defaultdict[str, int](lambda: 1)
            taken = set(names)
            for row in clashes:
                name = names[row]
                while names[row] in taken:
                    suffixes[name] += 1
                    names[row] = f"{name}_{suffixes[name]}"
                taken.add(names[row])
                self.note(row, f"renamed: an earlier, different sequence has the id {name}")
                self.note(earliest[row], "a later, different sequence has the same id")
            ids = pa.array(names, pa.string())
        return first, row_of_record, ids
