"""The proteins with their domains, ready vectors and structures, and how the whole is cut into units."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from protfad_dist.common.errors import InputError
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.spill import Spill
from protfad_dist.featurize.units import SequenceModel, Unit
from protfad_dist.formats.domains import merge_matches
from protfad_dist.formats.structures import StructureFile
from protfad_dist.formats.terms import accession
from protfad_dist.modalities.modality import Modality

MATCH = np.dtype([(name, np.int32) for name in ("row", "entry", "start", "end")])
MAX_DOMAINS = 5000  # of one protein, after merging; attention over them takes memory by the square of their number


class Plan:
    def __init__(self, catalog: Catalog, scratch: Path, shard_size: int, taxon: int | None = None) -> None:
        self.catalog, self._scratch = catalog, scratch
        self._bits = max(0, (len(catalog) - 1) // shard_size).bit_length()
        prefixes = pc.utf8_slice_codeunits(catalog.md5, 0, 8).to_pylist()
        buckets = np.array([int(prefix or "0", 16) for prefix in prefixes]) >> (32 - self._bits)
        self._bucket_of_row = np.where(catalog.usable, buckets, -1)
        self._matches = Spill(scratch / "matches", MATCH, self._bucket_of_row)
        self._given_vectors: Spill | None = None
        self.structures: dict[int, list[StructureFile]] = defaultdict(list)
        self.taxa = catalog.column("taxon").fill_null(taxon or 0).to_numpy()
        self.has_given_vectors = np.zeros(len(catalog), bool)
        self.modalities: list[type[Modality]] = []  # of plug-ins
        self.given_width = 0
        self.given_sample = np.empty((0, 0), np.float32)
        self.notes = catalog.messages
        self.entries = np.empty(0, np.int32)  # all that occur
        rows, entries = catalog.listed("domains")
        self.put_matches(rows, entries, 0 * rows, 0 * rows)

    def put_matches(self, rows: np.ndarray, entries: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self._matches.add(row=rows, entry=entries, start=starts, end=ends)
        self.entries = np.union1d(self.entries, entries[entries > 0])

    def put_vectors(
        self, source: object, rows: np.ndarray, vectors: np.ndarray, exact: np.ndarray | bool = True
    ) -> None:
        """Of two vectors for one protein, the one under its exact id wins over one under an alias."""
        self.given_width = self.given_width or vectors.shape[1]
        if vectors.shape[1] != self.given_width or not self.given_width:
            raise InputError(f"{source}: has a vector of width {vectors.shape[1]}; others have {self.given_width}")
        if not np.abs(vectors).max(initial=0) <= np.finfo(np.float16).max:
            raise InputError(f"{source}: has a vector with values beyond ±65,504, which shards cannot hold")
        dtype = np.dtype([("row", np.int32), ("exact", bool), ("vector", np.float16, (self.given_width,))])
        self._given_vectors = self._given_vectors or Spill(self._scratch / "ready", dtype, self._bucket_of_row)
        self._given_vectors.add(row=rows, exact=np.broadcast_to(exact, rows.shape), vector=vectors)
        self.has_given_vectors[rows] = True
        self.given_sample = vectors if len(vectors) > len(self.given_sample) else self.given_sample

    def units(self, model: SequenceModel | None) -> Iterator[tuple[np.ndarray, Unit]]:
        """Each unit with its rows of the catalog."""
        order = np.argsort(self._bucket_of_row, kind="stable")
        buckets, starts = np.unique(self._bucket_of_row[order], return_index=True)
        for bucket, rows in zip(buckets.tolist(), np.split(order, starts)[1:], strict=True):
            if bucket < 0:
                continue
            yield (
                rows,
                Unit(
                    bits=format(bucket, f"0{self._bits}b") if self._bits else "",
                    proteins=self.catalog.ids.take(rows).to_pylist(),
                    sequences=self.catalog.sequences(rows),
                    md5=self.catalog.md5.take(rows).to_pylist(),
                    taxa=self.taxa[rows],
                    matches=self._merged(bucket, rows),
                    given_vectors=self._vectors(bucket, rows),
                    structures={
                        place: self.structures[row] for place, row in enumerate(rows.tolist()) if row in self.structures
                    },
                    model=model,
                    modalities={modality: modality.fingerprint() for modality in self.modalities},
                ),
            )

    def _vectors(self, bucket: int, rows: np.ndarray) -> dict[int, np.ndarray]:
        if self._given_vectors is None:
            return {}
        given = self._given_vectors.read(bucket)
        given = given[np.lexsort((given["exact"], given["row"]))]
        return dict(zip(rows.searchsorted(given["row"]).tolist(), given["vector"], strict=True))

    def _merged(self, bucket: int, rows: np.ndarray) -> np.ndarray:
        found = self._matches.read(bucket)
        beyond = (found["end"] > self.catalog.lengths[found["row"]]) & (found["entry"] > 0)
        # A scan that saw the stop as X is one residue longer.
        stop = beyond & (found["end"] == self.catalog.lengths[found["row"]] + 1) & (found["start"] < found["end"])
        found["end"][stop] -= 1
        for row, entry in np.unique(found[["row", "entry"]][beyond & ~stop]).tolist():
            self.catalog.note(row, f"{accession(entry)} kept without position: it ends beyond the sequence")
        found["start"][beyond & ~stop] = found["end"][beyond & ~stop] = 0
        merged = merge_matches(rows.searchsorted(found["row"]), found["entry"], found["start"], found["end"])
        counts = np.bincount(merged[0], minlength=1)
        if counts.max() > MAX_DOMAINS:
            protein = self.catalog.ids[rows[counts.argmax()]]
            raise InputError(f"{protein}: has {counts.max():,} domains, and the limit is {MAX_DOMAINS:,}")
        return np.stack(merged).astype(np.int32)
