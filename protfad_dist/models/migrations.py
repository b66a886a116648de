"""Bringing a stored model of an earlier format up to the current one, in memory. The folder is left as it is."""

from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from protfad_dist.tasks import task_named

_TABLES_OF_SOURCES = {"sequences": "homology.sequences", "interpro2go": "interpro2go.mapping", "names": "names.mapping"}


def migrate_model(record: dict[str, Any], tables: dict[str, pa.Table], tensors: dict[str, Tensor]) -> None:
    if record["format"] == 1:
        _to_format_2(record, tables, tensors)


def _to_format_2(record: dict[str, Any], tables: dict[str, pa.Table], tensors: dict[str, Tensor]) -> None:
    """Each source keeps its own things under its own name, and the card describes the task."""
    for old, new in _TABLES_OF_SOURCES.items():
        if old in tables:
            tables[new] = tables.pop(old)
    if "embedding" in tables["reference"].column_names:
        tables["embeddings.vectors"] = tables["reference"].select(["embedding"])
        tables["reference"] = tables["reference"].drop_columns("embedding")
    neighbours = record.pop("neighbours")
    if "neighbours" in record["sources"]:
        tensors["neighbours.k"] = torch.tensor(neighbours)
    task = task_named(record["task"])
    record["format"] = 2
    record["title"] = task.title
    record["metric"] = task.metric(record["single_label"])
    record["of_benchmark"] = record.pop("official")
    record["caveats"] = task.caveats(record.get("evidence", "unknown"))
