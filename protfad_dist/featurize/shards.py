"""Runs the units that an earlier run has not finished, and lists what became of every protein."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import list_column
from protfad_dist.common.console import progress
from protfad_dist.common.errors import InputError
from protfad_dist.common.matrices import incidence
from protfad_dist.common.storage import Store
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import Pool
from protfad_dist.featurize.units import Receipt, SequenceModel, Unit


@dataclass(frozen=True)
class ShardsWritten:
    receipts: list[Receipt]
    index: pa.Table
    width: int
    written: int  # shards
    computed_residues: int


def build_shards(store: Store, plan: Plan, model: SequenceModel | None, pool: Pool) -> ShardsWritten:
    catalog = plan.catalog
    rows_of: dict[str, np.ndarray] = {}
    receipts: dict[str, Receipt] = {}
    pairs = []  # of row and entry
    written = computed = 0
    with progress("Shards", int(catalog.lengths.sum()), "residues") as advance:

        def unfinished() -> Iterator[tuple[Store, Unit]]:
            for rows, unit in plan.units(model):
                rows_of[key := unit.key] = rows
                pairs.append(np.stack([rows[unit.matches[0]], unit.matches[1]]).astype(np.int32))
                if receipt := Receipt.find(store, key):
                    receipts[key] = receipt
                    advance(int(catalog.lengths[rows].sum()))
                else:
                    yield store, unit

        for receipt in pool.map("shard", unfinished()):
            receipts[receipt.key] = receipt
            written, computed = written + 1, computed + receipt.computed_residues
            advance(int(catalog.lengths[rows_of[receipt.key]].sum()))

    widths = {receipt.width for receipt in receipts.values()} - {0}
    if len(widths) > 1:
        raise InputError(f"the ready embeddings and the embedder differ in width: {sorted(widths)}")
    shard = np.full(len(catalog), -1, np.int32)
    residues = np.zeros(len(catalog), np.int32)
    embedded = np.zeros(len(catalog), bool)
    for number, (key, rows) in enumerate(rows_of.items()):
        shard[rows], residues[rows], embedded[rows] = number, receipts[key].structure_residues, receipts[key].embedded
        for place, note in receipts[key].notes.items():
            catalog.note(rows[place], note)
    for row in np.flatnonzero(catalog.usable & ~embedded) if widths else []:
        catalog.note(row, "no ready embedding, and no embedder named to make one")
    row, entry = np.concatenate(pairs, axis=1)
    entries = incidence(row, entry, (len(catalog), int(entry.max(initial=0)) + 1))
    more = {
        "taxon": pa.array(plan.taxa, mask=plan.taxa == 0),
        "entries": list_column(entries.indices.astype(np.int32), np.diff(entries.indptr)),
        "embedded": embedded,
        "structure_residues": residues,
        "shard": shard,
    }
    index = catalog.table()
    for name, column in more.items():
        index = index.append_column(name, [column])
    return ShardsWritten([receipts[key] for key in rows_of], index, max(widths, default=0), written, computed)
