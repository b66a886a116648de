"""A data folder, described."""

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.common.arrays import list_column, ragged
from protfad_dist.formats.terms import accession
from protfad_dist.shards.reader import Data
from protfad_dist.tasks import task_named


def protein_table(data: Data) -> pa.Table:
    entries, counts = ragged(data.index["entries"])
    names = list_column(pa.array(map(accession, entries.tolist()), pa.string()), counts)
    table = data.index.select(["protein", "length", "structure_residues", "split", "status", "embedded", "notes"])
    if "file" in data.index.column_names:
        table = table.append_column("file", data.index["file"])
    return table.add_column(2, "domains", pc.binary_join(names, ";"))


def summary(data: Data) -> str:
    manifest = data.manifest
    origin = manifest.embedder
    size = sum(file.bytes for file in manifest.files) / 1e6
    facts = {
        "data": f"{data.folder}, format {manifest.format}, digest {manifest.digest}",
        "files": f"{len(manifest.shards)} shards and {len(manifest.tables)} tables, {size:,.1f} MB, all intact",
        "sequence vectors": f"{origin.model or 'ready'}, width {origin.width}" if origin else None,
        "plug-in modalities": ", ".join(manifest.modalities),
        "domain text": manifest.text_model,
        "benchmark": manifest.benchmark,
        **{name.replace("_", " "): f"{count:,}" for name, count in manifest.counts.items() if count},
    }
    if (labels := data.table("labels")) is not None:
        counts = labels.group_by("task", use_threads=False).aggregate(
            [(c, "count_distinct") for c in ("protein", "term")]
        )
        for task, proteins, terms in zip(*counts.to_pydict().values(), strict=True):
            evidence = f"; evidence: {manifest.evidence_of(task)}" if task_named(task).may_be_inferred else ""
            facts[f"labels: {task}"] = f"{proteins:,} proteins, {terms:,} terms{evidence}"
    return "\n".join(
        [*(f"{name:<20}{value}" for name, value in facts.items() if value), *manifest.notes, *manifest.caveats]
    )
