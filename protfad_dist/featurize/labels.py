"""The labels table: task labels, and the GO annotations that the priors count."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.bio.benchmark import Benchmark
from protfad_dist.bio.labels import read_labels
from protfad_dist.bio.ontology import Ontology
from protfad_dist.config.schema import Inputs
from protfad_dist.errors import InputError
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.shards.labels import ANNOTATION
from protfad_dist.tasks import GO_NAMESPACES

TASK_OF_NAMESPACE = {namespace: task for task, namespace in GO_NAMESPACES.items()}
UNPLACED = "go"  # the task of a GO term when no ontology says which aspect it belongs to
SCHEMA = pa.schema({"row": pa.int64(), "task": pa.string(), "term": pa.string(), "date": pa.date32()})


def collect_labels(
    inputs: Inputs, catalog: Catalog, ontology: Ontology | None, benchmark: Benchmark | None, notes: list[str]
) -> pa.Table:
    """A labels file replaces the proteins file's labels for the tasks that it covers. The priors count both."""
    unknown: set[str] = set()

    def with_tasks(rows: np.ndarray, table: pa.Table) -> pa.Table:
        table = table.append_column("row", pa.array(rows)).filter(rows >= 0).filter(pc.field("term").is_valid())
        return assign_tasks(table, ontology, unknown)

    def from_file(path: Path, evidence: list[str]) -> pa.Table:
        table = read_labels(path, evidence or None)
        table = with_tasks(catalog.join(path, table["protein"]), table)
        if inputs.until and table["date"].null_count:
            raise InputError(f"{path}: has annotations without a date, so --until cannot be applied; use a GAF")
        return table.filter(pc.field("date") <= inputs.until) if inputs.until else table

    rows, terms = catalog.listed("terms")
    own = with_tasks(rows, term_table(pa.array(terms, pa.string())))
    if inputs.until:  # the proteins file's terms have no dates, and could be from any time
        own = own.slice(0, 0)
    given = [from_file(path, inputs.evidence) for path in inputs.labels]
    everything = [own, *([from_file(path, []) for path in inputs.labels] if inputs.evidence else given)]
    if benchmark:
        official = benchmark.labels.append_column("row", pa.array(catalog.by_name(benchmark.labels["protein"])))
        official = official.append_column("date", pa.nulls(len(official), pa.date32())).filter(pc.field("row") >= 0)
        given.append(official.select(SCHEMA.names).cast(SCHEMA))
        everything.append(given[-1])
    replacing = pa.concat_tables([SCHEMA.empty_table(), *given])
    kept = own.filter(~pc.field("task").isin(pc.unique(replacing["task"])))
    if inputs.evidence:  # the proteins file's GO terms have passed no filter
        kept = kept.filter(pc.field("task") == "ec")
    annotations = pa.concat_tables(everything).filter(pc.starts_with(pc.field("task"), "go"))
    annotations = annotations.set_column(1, "task", pa.repeat(ANNOTATION, len(annotations)))
    if unknown:
        examples = ", ".join(sorted(unknown)[:3])
        notes.append(f"{len(unknown):,} GO terms are obsolete or not in the ontology, and are left out: {examples}")

    labels = pa.concat_tables([kept, replacing, annotations])
    labels = labels.group_by(["row", "task", "term"], use_threads=False).aggregate([("date", "min")])
    labels = labels.sort_by([(name, "ascending") for name in ("task", "row", "term")])
    columns = {"task": labels["task"], "term": labels["term"], "date": labels["date_min"]}
    return pa.table({"protein": catalog.ids.take(labels["row"]), **columns})


def term_table(terms: pa.Array) -> pa.Table:
    """Undated GO terms and EC numbers, in the columns of `read_labels`."""
    kinds = pc.if_else(pc.starts_with(terms, "GO:"), "go", "ec")
    return pa.table({"term": terms, "kind": kinds, "date": pa.nulls(len(terms), pa.date32())})


def assign_tasks(table: pa.Table, ontology: Ontology | None, unknown: set[str]) -> pa.Table:
    """GO ids become current ones, each with the task of its aspect. Those that cannot are added to `unknown`."""
    is_go = pc.field("kind") == "go"
    plain = table.filter(~is_go) if ontology else table
    parts = [plain.append_column("task", plain["kind"])]
    if ontology:
        current = {term: ontology.current(term) for term in pc.unique(table.filter(is_go)["term"]).to_pylist()}
        unknown |= {term for term, live in current.items() if not live}
        triples = [
            {"given": term, "term": new, "task": TASK_OF_NAMESPACE.get(ontology.namespaces[new], UNPLACED)}
            for term, live in current.items()
            for new in live
        ]
        mapping = pa.Table.from_pylist(triples, pa.schema(dict.fromkeys(("given", "term", "task"), pa.string())))
        parts.append(table.filter(is_go).rename_columns({"term": "given"}).join(mapping, "given", join_type="inner"))
    return pa.concat_tables(part.select(SCHEMA.names).cast(SCHEMA) for part in parts)
