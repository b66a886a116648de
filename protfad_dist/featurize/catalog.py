"""The input proteins, one row each, and the ways in which other files name them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.matching import ABSENT, AMBIGUOUS, IdIndex
from protfad_dist.common.arrays import Column, offsets, owners, positions, ragged, ranks_within
from protfad_dist.common.errors import InputError
from protfad_dist.common.matrices import incidence
from protfad_dist.formats.proteins.records import NOT_UTF8, SCHEMA
from protfad_dist.formats.text.files import quote
from protfad_dist.formats.text.folders import companion, short_names

MAX_PROTEINS = 30_000_000  # their hashes and aliases must fit the 2 GiB of one Arrow array
LEAST_JOINED = 0.02  # of the smaller side
FEW = 5  # so few proteins can all be absent from a larger file by chance


class Catalog:
    """The records of all protein files. They lie in a memory-mapped file, so the driver holds little besides ids.

    `notes` has what happened to each row, and `messages` what the user should hear about the input as a whole.
    """

    def __init__(self, sources: Mapping[Path, Iterable[pa.RecordBatch]], scratch: Path) -> None:
        self.files = list(sources)
        self._records, self._file_bounds = _store(sources.values(), scratch / "proteins.arrow")
        self.notes: dict[int, list[str]] = defaultdict(list)
        self.messages: list[str] = []
        self._first_record, self.row_of_record = self._merge_repeats()
        self._given_ids = self.column("protein")
        self.ids = self._distinct_ids()
        self.md5 = self.column("md5")
        self.lengths = pc.binary_length(self._records["sequence"]).to_numpy()[self._first_record]
        self.usable = self.lengths > 0
        self._note_repairs_and_problems()

        alias_rows, aliases = self.listed("aliases")
        aliases = pa.array(aliases, pa.string())
        rows = np.concatenate([np.arange(len(self)), alias_rows])
        hashes = pa.concat_arrays([self.md5, aliases]).dictionary_encode()
        self._hashes = hashes.dictionary
        self._hash_rows = incidence(hashes.indices.to_numpy(), rows, (len(self._hashes), len(self)))
        is_no_id = positions(aliases, self._given_ids) < 0  # one protein's id wins over another's alias
        names = pa.concat_arrays([self._given_ids, aliases.filter(is_no_id)])
        self._index = IdIndex(names, np.concatenate([np.arange(len(self)), alias_rows[is_no_id]]))

    def __len__(self) -> int:
        return len(self.ids)

    def note(self, row: int | np.integer, text: str) -> None:
        if text not in self.notes[int(row)]:
            self.notes[int(row)].append(text)

    def column(self, name: str) -> pa.Array:
        return self._records[name].take(self._first_record).combine_chunks()

    def table(self) -> pa.Table:
        """A row for each protein. With several protein files, `file` names the first that has it."""
        columns = {
            "protein": self.ids,
            "status": pa.array(["rejected", "ok"]).take(self.usable.astype(np.int8)),
            "length": self.lengths.astype(np.int32),
            "md5": self.md5,
            "description": self.column("description"),
            "notes": ["; ".join(self.notes.get(row, ())) for row in range(len(self))],
        }
        if len(self.files) > 1:
            columns["file"] = pa.array(short_names(self.files)).take(self.file_of_record[self._first_record])
        return pa.table(columns)

    def sequences(self, rows: np.ndarray) -> list[str]:
        column = self._records["sequence"]
        return [column[record].as_py() for record in self._first_record[rows].tolist()]

    def listed(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values of a list column, each with its row. Repeated records pool theirs."""
        values, counts = ragged(self._records[name])
        return self.row_of_record[owners(counts)], values

    @cached_property
    def file_of_record(self) -> np.ndarray:
        return owners(np.diff(self._file_bounds))

    def by_name(self, names: Column, source: Path | None = None) -> np.ndarray:
        """The row that each id or alias names; ABSENT if none, and AMBIGUOUS if several proteins have it.

        Genomes often share ids. These still join if the name of `source`, the file that they come from, tells its
        genome, or if it has the distinct ids that we gave them.
        """
        rows = self._index.find(names)
        if not len(self._renamed):
            return rows
        if (positions(names, self._renamed) >= 0).any():
            exact = positions(names, self.ids)
            return np.where(exact >= 0, exact, rows)
        genome = companion(source, self.files) if source else None
        if genome is None:
            return rows
        records = slice(*self._file_bounds[genome : genome + 2])
        in_genome = IdIndex(self._records["protein"][records], self.row_of_record[records]).find(names)
        return np.where(in_genome == ABSENT, rows, in_genome)

    def namesakes(self, name: str) -> list[int]:
        """The rows whose records have this id, if several have."""
        return self._namesakes.get(name, [])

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

    def report_ambiguous(self, source: Path, names: Iterable[str]) -> None:
        """Say that the rows of `source` with these ids were not used."""
        names = list(names)
        for name in names:
            for row in self.namesakes(name):
                self.note(row, f"{source.name} not used: several proteins have this id")
        if names:
            self.messages.append(
                f"{source.name}: {len(names):,} ids, such as {quote(names[0])}, belong to several proteins, so their "
                f"rows are not used. Make the ids distinct, or name each table after its genome: bin1.faa, "
                f"bin1.domains.tsv."
            )

    def join(self, source: Path, names: Column) -> np.ndarray:
        """The row of each name in a table; negative if it has none. What does not join is reported."""
        distinct = pc.unique(names)
        rows = self.by_name(distinct, source)
        self.require_join(source, int((rows != ABSENT).sum()), len(distinct), distinct[:3].to_pylist())
        self.report_ambiguous(source, distinct.filter(rows == AMBIGUOUS).to_pylist())
        if len(absent := distinct.filter(rows == ABSENT)):
            example = quote(absent[0])
            self.messages.append(
                f"{source.name}: {len(absent):,} of its {len(distinct):,} ids name no input protein, such as {example}"
            )
        return rows[positions(names, distinct)]

    def _merge_repeats(self) -> tuple[np.ndarray, np.ndarray]:
        """A record that repeats both id and sequence joins the first.

        Gives each row's record, and each record's row.
        """
        ids, hashes, problems = (self._records[name].combine_chunks() for name in ("protein", "md5", "problem"))
        # Unusable records have no sequence to compare, so each keeps a row.
        numbers = pa.arange(0, len(ids)).cast(pa.string())
        keys = pc.binary_join_element_wise(ids, pc.if_else(problems.is_valid(), numbers, hashes), " ")
        first, row_of_record, copies = np.unique(positions(keys, keys), return_inverse=True, return_counts=True)
        for row in np.flatnonzero(copies > 1):
            self.note(row, f"listed {copies[row]} times")
        if repeats := len(ids) - len(first):
            self.messages.append(f"{repeats:,} records repeat an earlier id and its sequence, and share its row")
        return first, row_of_record

    def _distinct_ids(self) -> pa.Array:
        """A protein whose id an earlier, different sequence has gets a suffix: `ID_2`."""
        earliest = positions(self._given_ids, self._given_ids)
        clashes = np.flatnonzero(earliest != np.arange(len(earliest))).tolist()
        self._namesakes: dict[str, list[int]] = {}
        self._renamed = self._given_ids[:0]
        if not clashes:
            return self._given_ids
        ids = self._given_ids.to_pylist()
        taken = set(ids)
        last_suffix = defaultdict[str, int](lambda: 1)
        for row in clashes:
            given = ids[row]
            while ids[row] in taken:
                last_suffix[given] += 1
                ids[row] = f"{given}_{last_suffix[given]}"
            taken.add(ids[row])
            self._namesakes.setdefault(given, [int(earliest[row])]).append(row)
            self.note(row, f"renamed: an earlier, different sequence has the id {given}")
            self.note(earliest[row], "a later, different sequence has the same id")
        self._renamed = pa.array([ids[row] for row in clashes], pa.string())
        self.messages.append(
            f"{len(clashes):,} proteins have the id of an earlier, different sequence, and are renamed: "
            f"{self._given_ids[clashes[0]]} to {ids[clashes[0]]}" + (", and so on" if len(clashes) > 1 else "")
        )
        return pa.array(ids, pa.string())

    def _note_repairs_and_problems(self) -> None:
        rows, repairs = self.listed("repairs")
        for row, repair in zip(rows, repairs, strict=True):
            self.note(row, repair)
        if len(garbled := rows[repairs == NOT_UTF8]):
            self.messages.append(f"In {len(garbled):,} records, such as {self.ids[garbled[0]]}, {NOT_UTF8}")
        problems = self.column("problem")
        for row in np.flatnonzero(~self.usable):
            self.note(row, problems[row].as_py())


def _store(sources: Iterable[Iterable[pa.RecordBatch]], file: Path) -> tuple[pa.Table, np.ndarray]:
    """All records, mapped from `file`, and the offset at which each source starts and ends."""
    counts = []
    total = 0
    with pa.ipc.new_file(str(file), SCHEMA) as writer:
        for batches in sources:
            before = total
            for batch in batches:
                total += len(batch)
                if total > MAX_PROTEINS:
                    raise InputError(f"more than {MAX_PROTEINS:,} proteins; split them over several jobs")
                writer.write_batch(batch)
            counts.append(total - before)
    return pa.ipc.open_file(pa.memory_map(str(file))).read_all(), offsets(counts)
