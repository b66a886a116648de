"""Another tool's table of predictions, as a sparse matrix over the proteins to score and the task's terms."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from protfad_dist.biology.matching import IdIndex
from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import Column, positions
from protfad_dist.common.errors import InputError
from protfad_dist.evaluate.baselines import Prediction
from protfad_dist.formats.predictions import read_predictions
from protfad_dist.tasks import Task

# A float32 from 0 to 1 has 30 bits, which sort as it does. With its cell's number above them, one sort of integers
# orders the matrix and puts the greatest of repeated pairs last.
SCORE_BITS = 30
MOST_CELLS = 1 << (64 - SCORE_BITS)


def table_prediction(path: Path, ids: Column, task: Task, ontology: Ontology | None, notes: list[str]) -> Prediction:
    """Rows about other proteins or other tasks are ignored. Of repeated pairs the greatest score counts."""
    table = read_predictions(path)
    proteins, named = _distinct(table["protein"]), _distinct(table["term"])
    row_of_protein = IdIndex(ids).find(proteins)
    if not (row_of_protein >= 0).any():
        example = f", such as {proteins[0]}," if len(table) else ""
        raise InputError(f"{path}: none of its proteins{example} is among those to score, such as {ids[0]}")
    current = [_current(term, task, ontology) for term in named.to_pylist()]
    terms = sorted({term for replacements in current for term in replacements})
    if not terms:
        raise InputError(f"{path}: none of its terms, such as {named[0]}, belongs to {task.name}")
    if len(ids) * len(terms) >= MOST_CELLS:
        raise InputError(f"{path}: {len(ids):,} proteins by {len(terms):,} terms is over {MOST_CELLS:,} pairs")
    if unused := sum(not replacements for replacements in current):
        notes.append(f"{unused:,} of the {len(named):,} terms in {path.name} are roots, unknown, or of another task")
    # An obsolete term can have several successors. For each place in those lists: the column of each named term.
    successor_columns = [
        positions([replacements[place] if place < len(replacements) else "" for replacements in current], terms)
        for place in range(max(map(len, current)))
    ]
    keys = np.empty(len(table) * len(successor_columns), np.uint64)  # memory that is not written to costs nothing
    count = 0
    for protein, term, score in (batch.columns for batch in table.to_batches()):
        rows = row_of_protein[positions(protein.dictionary, proteins)][protein.indices.to_numpy()]
        values = score.to_numpy()
        places_in_named = positions(term.dictionary, named)
        wanted = (rows >= 0) & (values > 0)
        for column_of_named in successor_columns:
            columns = column_of_named[places_in_named][term.indices.to_numpy()]
            cells = rows * len(terms) + columns
            packed = (cells << SCORE_BITS | values.view(np.int32))[wanted & (columns >= 0)]
            keys[count : count + len(packed)] = packed
            count += len(packed)
    del table
    return Prediction(terms, _greatest(keys[:count], (len(ids), len(terms))))


def _distinct(coded: pa.ChunkedArray) -> pa.Array:
    return pa.chunked_array([chunk.dictionary for chunk in coded.chunks], pa.string()).unique()


def _current(label: str, task: Task, ontology: Ontology | None) -> list[str]:
    return [term for term in task.terms_for(label, ontology) if task.is_informative(term, ontology)]


def _greatest(keys: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Works in place."""
    keys.sort()
    bits = keys.astype(np.uint32)
    bits &= (1 << SCORE_BITS) - 1
    keys >>= SCORE_BITS
    cells = keys.view(np.int64)
    if (repeats := np.flatnonzero(cells[:-1] == cells[1:])).size:
        cells, bits = np.delete(cells, repeats), np.delete(bits, repeats)
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    cells %= shape[1]
    return sparse.csr_array((bits.view(np.float32), cells, starts), shape=shape)
