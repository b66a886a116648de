"""Finding proteins under the ids that other files have for them."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import Column, positions

ABSENT, AMBIGUOUS = -1, -2

# `UniProtKB:P12345`, `ref|NP_000537.3|`, `gnl|Prokka|ABC_00001` and `cds-NP_000537.3` each hold a plain id.
_PARTS = (
    r"""(?s)^"?(?P<prefix>gnl\|[^|]+\||(?:sp|tr|ref|gb|emb|dbj|lcl)\||[A-Za-z][\w-]*:|cds-|)"""
    r"""(?P<stem>.*?)(?P<version>\.\d{1,3}|)(?:\|\w*_\w*|\|)?"?$"""
)
# Here the suffix counts revisions of one protein. In other ids, such as AT1G01010.2, it may count isoforms.
_REVISED = r"^(?:ENS[A-Z]*\d{11}|[A-Z]{2}_\d{6,}|[A-Z]{3}\d{5,7})$"


class IdIndex:
    """Names of rows. A row may have several names, and a name that several rows have finds none of them."""

    def __init__(self, names: Column, rows: np.ndarray | None = None) -> None:
        self._names = names
        self._rows = np.arange(len(names)) if rows is None else rows
        self._sole_rows = _sole(names, self._rows)

    def exactly(self, names: Column) -> np.ndarray:
        """The row of each name; ABSENT or AMBIGUOUS where there is no one row."""
        return np.append(self._sole_rows, ABSENT)[positions(names, self._names)]

    def find(self, names: Column) -> np.ndarray:
        """As `exactly`, but a name may also differ from ours by a version suffix or a database prefix."""
        rows = self.exactly(names)
        if (rows != ABSENT).all() or not len(self._names):
            return rows
        distinct = pc.unique(names)
        return np.where(rows == ABSENT, self._loosely(distinct)[positions(names, distinct)], rows)

    def _loosely(self, distinct: pa.Array) -> np.ndarray:
        """Ids with the same stem join if no other id on either side has that stem, and their other parts agree."""
        ours = self._parts
        theirs = _split(distinct)
        places = positions(theirs["stem"], ours["stem"])
        rows = np.append(self._sole_rows_by_stem, ABSENT)[places]
        matched = ours.take(np.maximum(places, 0))
        revisions = np.asarray(pc.match_substring_regex(theirs["stem"], _REVISED))
        agree = _agree(theirs["prefix"], matched["prefix"]) & (
            _agree(theirs["version"], matched["version"]) | revisions
        )
        alone = _sole(theirs["stem"], np.arange(len(distinct))) >= 0
        return np.where(agree & alone, rows, ABSENT)

    @cached_property
    def _parts(self) -> pa.Table:
        return _split(self._names)

    @cached_property
    def _sole_rows_by_stem(self) -> np.ndarray:
        return _sole(self._parts["stem"], self._rows)


def _split(names: Column) -> pa.Table:
    return pa.Table.from_struct_array(pc.extract_regex(names.fill_null(""), _PARTS))


def _agree(theirs: Column, ours: Column) -> np.ndarray:
    """Parts agree if they are equal, or if only one side has one."""
    one_sided = pc.or_(pc.equal(theirs, ""), pc.equal(ours, ""))
    return np.asarray(pc.or_(pc.equal(theirs, ours), one_sided))


def _sole(names: Column, rows: np.ndarray) -> np.ndarray:
    """`rows`, with AMBIGUOUS wherever a name stands for more than one row."""
    first = positions(names, names)
    shared = np.zeros(len(rows), bool)
    shared[first[rows != rows[first]]] = True
    return np.where(shared[first], AMBIGUOUS, rows)
