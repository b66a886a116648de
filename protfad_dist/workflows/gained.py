"""Evaluation over time, as in CAFA: the proteins that had no label for a task, and have one in a later file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.matching import IdIndex
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.featurize.labels import assign_tasks, evidence_of, read_coded_labels, with_wanted_evidence
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import LabelEvidence, Task


def first_labels(data: Data, task: Task, later_file: Path, inputs: Inputs) -> tuple[Labels, LabelEvidence]:
    """The later labels of the proteins, of any split, that have none in `data`; and how those labels are known."""
    usable = np.flatnonzero(data.index["shard"].to_numpy() >= 0)
    unlabelled = usable[~Labels(data, task, usable).labelled]
    later = read_coded_labels(later_file, inputs).labels
    rows = IdIndex(data.index["protein"]).find(later["protein"])
    later = later.append_column("row", pa.array(rows)).filter(np.isin(rows, unlabelled))
    later = assign_tasks(later, data.ontology, set()).filter(pc.field("task") == task.name)
    later = with_wanted_evidence(later, inputs.evidence, [])
    targets, places = np.unique(later["row"], return_inverse=True)
    labels = Labels(data, task, targets, later.append_column("place", pa.array(places)))
    if not labels.labelled.any():
        raise InputError(
            f"{later_file}: gives a {task.name} label to no protein that lacks one in {data.folder}. Featurize the "
            f"earlier snapshot, or a dated GAF with --until."
        )
    return labels, evidence_of(later, inputs.experimental_labels)
