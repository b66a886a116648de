"""The terms that a model scores, and the domains that it knows."""

import numpy as np
import pyarrow as pa

from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import positions, ragged
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.mappings import by_enzyme_names, by_interpro2go
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.shards.reader import Data
from protfad_dist.train.task import Task


def term_vocabulary(data: Data, task: Task) -> pa.Table:
    hierarchy = Hierarchy.over(task.terms, task.name, data.ontology)
    columns = hierarchy.columns(task.terms)
    # A benchmark's vocabulary has gaps, so there every ancestor in it counts as a parent.
    above = (hierarchy.ancestors if task.official else hierarchy.links)[columns][:, columns]
    parents = [[task.terms[other] for other in row if other != own] for own, row in enumerate(above.tolil().rows)]
    names = data.ontology.names if data.ontology else {}
    return pa.table(
        {
            "term": task.terms,
            "name": [names.get(term, "") for term in task.terms],
            "parents": pa.array(parents, pa.list_(pa.string())),
            "frequency": task.targets.sum(0) / task.known(task.train).sum(),
        }
    )


def domain_mappings(data: Data, task: Task, settings: Settings) -> dict[str, pa.Table]:
    """Those of the blend that the data can give, by source."""
    wanted, ontology, mappings = settings.blend.sources, data.ontology, {}
    if ontology:
        if "interpro2go" in wanted and (pairs := data.table("interpro2go")) is not None:
            mappings["interpro2go"] = by_interpro2go(pairs, task.name, ontology)
        if (
            "names" in wanted
            and task.name == "ec"
            and len(names := entry_names(data))
            and any(ontology.enzymes.values())
        ):
            mappings["names"] = by_enzyme_names(names, ontology)
    if task.official:
        mappings = {name: own.filter(positions(own["term"], task.terms) >= 0) for name, own in mappings.items()}
    return {name: own for name, own in mappings.items() if len(own)}


def domain_vocabulary(data: Data, task: Task, pretrained: Pretrained | None, settings: Settings) -> pa.Table:
    """Sorted by entry."""
    own = np.unique(ragged(data.index["entries"].take(task.train.rows))[0])
    entries = pretrained.entries if pretrained else own
    entries = entries if settings.network.domains else entries[:0]
    return pa.table({"entry": entries, "row": np.arange(len(entries), dtype=np.int32)})


def entry_names(data: Data) -> pa.Table:
    table = data.table("entries")
    return (
        pa.schema({"entry": pa.int32(), "name": pa.string()}).empty_table()
        if table is None
        else table.select(["entry", "name"])
    )
