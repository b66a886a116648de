"""The tables that every model has: its terms, its domains, its training proteins, and whose labels it saw."""

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import list_column, ragged
from protfad_dist.config.schema import Settings
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.shards.labels import ANNOTATION, Labels
from protfad_dist.shards.reader import Data
from protfad_dist.train.task_data import TaskData


def term_vocabulary(data: Data, task_data: TaskData) -> pa.Table:
    task, terms = task_data.task, task_data.terms
    hierarchy = task.hierarchy(terms, data.ontology)
    columns = hierarchy.columns(terms)
    # A benchmark's vocabulary has gaps, so there every ancestor in it counts as a parent.
    above = (hierarchy.ancestors if task_data.of_benchmark else hierarchy.links)[columns][:, columns]
    parents = [[terms[parent] for parent in row if parent != child] for child, row in enumerate(above.tolil().rows)]
    return pa.table(
        {
            "term": terms,
            "name": [task.term_name(term, data.ontology) for term in terms],
            "parents": pa.array(parents, pa.list_(pa.string())),
            "frequency": task_data.targets.sum(0) / task_data.known(task_data.train).sum(),
        }
    )


def domain_vocabulary(data: Data, task_data: TaskData, pretrained: Pretrained | None, settings: Settings) -> pa.Table:
    """Each entry, sorted, with its row in the domain table."""
    entries = (
        pretrained.entries if pretrained else np.unique(ragged(data.index["entries"].take(task_data.train.rows))[0])
    )
    if not settings.network.domains:
        entries = entries[:0]
    return pa.table({"entry": entries, "row": np.arange(len(entries), dtype=np.int32)})


def entry_names(data: Data) -> pa.Table:
    table = data.table("entries")
    if table is None:
        return pa.schema({"entry": pa.int32(), "name": pa.string()}).empty_table()
    return table.select(["entry", "name"])


def reference_table(data: Data, task_data: TaskData, rows: np.ndarray) -> pa.Table:
    """These proteins with their domains, their terms, and the terms that their annotations of any evidence give."""
    table = data.index.select(["protein", "entries"]).take(rows)
    for column, task in (("terms", task_data.task), ("annotations", ANNOTATION)):
        matrix = task_data.matrix(Labels(data, task, rows))
        table = table.append_column(column, list_column(matrix.indices.astype(np.int32), np.diff(matrix.indptr)))
    return table


def seen_table(data: Data, task_data: TaskData, pretrained: Pretrained | None) -> pa.Table:
    index = data.index.select(["protein", "md5"])
    parts = {"training": index.take(task_data.train.rows), "validation": index.take(task_data.valid.rows)}
    if pretrained:
        parts["priors"] = pretrained.seen
    return pa.concat_tables(part.append_column("role", pa.repeat(role, len(part))) for role, part in parts.items())
