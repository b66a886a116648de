"""The labels table: task labels, and the GO annotations of any evidence that the priors count."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.evidence_codes import EXPERIMENTAL, NO_DATA, has_code
from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import positions
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.formats.benchmark import Benchmark
from protfad_dist.formats.labels import LabelFile, read_labels
from protfad_dist.shards.labels import ANNOTATION
from protfad_dist.tasks import TASKS, LabelEvidence
from protfad_dist.tasks.classes import CLASS
from protfad_dist.tasks.enzymes import EC
from protfad_dist.tasks.go import ANY_ASPECT, ASPECTS

SCHEMA = pa.schema(
    {"row": pa.int64(), "task": pa.string(), "term": pa.string(), "evidence": pa.string(), "date": pa.date32()}
)
GO_TASKS = [task.name for task in (*ASPECTS, ANY_ASPECT)]
IS_GO = pc.field("task").isin(GO_TASKS)


@dataclass(frozen=True)
class CollectedLabels:
    table: pa.Table  # protein, task, term, date
    evidence: dict[str, LabelEvidence]  # of each task's labels
    mixes_snapshots: bool  # the protein files add undated GO terms to those of the label files


def collect_labels(
    inputs: Inputs, catalog: Catalog, ontology: Ontology | None, benchmark: Benchmark | None
) -> CollectedLabels:
    """A labels file replaces the protein files' labels for the tasks that it covers. The priors count both."""
    unknown: set[str] = set()
    from_proteins = _from_protein_files(inputs, catalog, ontology, unknown)
    parts = [_from_label_file(path, inputs, catalog, ontology, unknown) for path in inputs.labels]
    if benchmark:
        parts.append(_from_benchmark(benchmark, catalog))
    from_files = pa.concat_tables([SCHEMA.empty_table(), *parts])
    if unknown:
        examples = ", ".join(sorted(unknown)[:3])
        catalog.messages.append(
            f"{len(unknown):,} terms are obsolete or not in the ontology, and are left out: {examples}"
        )

    kept = from_proteins.filter(~pc.field("task").isin(pc.unique(from_files["task"])))
    if from_files.filter(IS_GO)["evidence"].is_valid().to_numpy().any():  # terms without codes would pass no filter
        kept = kept.filter(~IS_GO | pc.field("evidence").is_valid())
    candidates = pa.concat_tables([kept, from_files])
    _require_codes(inputs, kept, candidates)
    chosen = with_wanted_evidence(candidates, inputs.evidence, catalog.messages)

    annotations = pa.concat_tables([from_proteins, from_files]).filter(IS_GO)
    annotations = annotations.set_column(1, "task", pa.repeat(ANNOTATION.name, len(annotations)))
    labels = pa.concat_tables([chosen, annotations])
    labels = labels.group_by(["row", "task", "term"], use_threads=False).aggregate([("date", "min")])
    labels = labels.sort_by([(name, "ascending") for name in ("task", "row", "term")])
    columns = {"task": labels["task"], "term": labels["term"], "date": labels["date_min"]}

    vouched_for = set(pc.unique(from_files["task"]).to_pylist()) if inputs.experimental_labels else set()
    evidence = {
        task: evidence_of(chosen.filter(pc.field("task") == task), task in vouched_for)
        for task in sorted(pc.unique(chosen["task"]).to_pylist())
    }
    added = from_proteins.filter(IS_GO).join(from_files.select(["row", "term"]), ["row", "term"], join_type="left anti")
    mixes_snapshots = len(from_files) > 0 and len(added) > 0
    return CollectedLabels(pa.table({"protein": catalog.ids.take(labels["row"]), **columns}), evidence, mixes_snapshots)


def read_coded_labels(path: Path, inputs: Inputs) -> LabelFile:
    """A file's labels, with `evidence` null unless it can be filtered by. `--evidence` is refused if it cannot."""
    file = read_labels(path, needs_dates=inputs.until is not None)
    filters = inputs.evidence not in ([], ["ALL"])
    if file.has_codes or (filters and file.labels["evidence"].null_count < len(file.labels)):
        return file
    if filters and len(file.labels.filter(pc.field("kind") == "go")):
        raise _no_codes(path, inputs)
    column = file.labels.schema.get_field_index("evidence")
    return replace(file, labels=file.labels.set_column(column, "evidence", pa.nulls(len(file.labels), pa.string())))


def with_wanted_evidence(labels: pa.Table, codes: list[str], notes: list[str]) -> pa.Table:
    """The labels that have one of these codes, or no code. By default, GO terms need an experimental one."""
    if codes == ["ALL"]:
        return labels
    wanted = {one for code in codes for one in (EXPERIMENTAL if code == "EXPERIMENTAL" else [code])} or EXPERIMENTAL
    exempt = np.asarray(labels["evidence"].is_null())
    if not codes:
        exempt = exempt | ~np.asarray(pc.starts_with(labels["term"], "GO:"))
    keep = exempt | has_code(labels["evidence"], wanted)
    if not keep.all():
        kind = ", ".join(codes) or "experimental"
        notes.append(
            f"{(keep & ~exempt).sum():,} of {(~exempt).sum():,} annotations have {kind} evidence, and are task labels. "
            "The others are learnt on the side, and never judged; `--evidence all` makes them task labels too."
        )
    return labels.filter(keep)


def evidence_of(labels: pa.Table, vouched_for: bool) -> LabelEvidence:
    """How one task's labels are known, going by the weakest of them."""
    uncoded = np.asarray(labels["evidence"].is_null())
    if uncoded.any() and not vouched_for:
        return "unknown"
    if not (uncoded | has_code(labels["evidence"], EXPERIMENTAL)).all():
        return "inferred"
    return "stated" if uncoded.any() else "experimental"


def term_table(terms: pa.Array, evidence: pa.Array) -> pa.Table:
    """Undated GO terms and EC numbers, in the columns of `read_labels`."""
    kinds = pc.if_else(pc.starts_with(terms, "GO:"), "go", "ec")
    return pa.table({"term": terms, "kind": kinds, "evidence": evidence, "date": pa.nulls(len(terms), pa.date32())})


def assign_tasks(labels: pa.Table, ontology: Ontology | None, unknown: set[str]) -> pa.Table:
    """Each label as the current terms of the tasks that it belongs to. An ontology's id that has none is `unknown`."""
    pairs = []
    for row in labels.group_by(["term", "kind"], use_threads=False).aggregate([]).to_pylist():
        found = _tasks_and_terms(row["term"], row["kind"], ontology)
        if not found:
            unknown.add(row["term"])
        pairs += [{"label": row["term"], "kind": row["kind"], "task": task, "term": term} for task, term in found]
    mapping = pa.Table.from_pylist(pairs, pa.schema(dict.fromkeys(("label", "kind", "task", "term"), pa.string())))
    assigned = labels.rename_columns({"term": "label"}).join(mapping, ["label", "kind"], join_type="inner")
    return assigned.select(SCHEMA.names).cast(SCHEMA)


def _tasks_and_terms(label: str, kind: str, ontology: Ontology | None) -> list[tuple[str, str]]:
    """Plug-in tasks may take any label, beside its usual task. Only a label that none takes is a class."""
    found = [(task.name, term) for task in TASKS.plug_ins().values() for term in task.terms_for(label, ontology)]
    prefix = label.partition(":")[0]
    if kind == "ec":
        return [*found, (EC.name, label)]
    if kind == "go" and ontology and "GO" in ontology.prefixes:
        aspect_of = {aspect.namespace: aspect.name for aspect in ASPECTS}
        terms = ontology.current(label)
        return found + [(aspect_of.get(ontology.namespaces[term], ANY_ASPECT.name), term) for term in terms]
    if kind == "go":
        return [*found, (ANY_ASPECT.name, label)]
    if ontology and prefix in ontology.prefixes and not TASKS.find(prefix.lower()):
        return found + [(prefix.lower(), term) for term in ontology.current(label) if term.startswith(f"{prefix}:")]
    return found or [(CLASS.name, label)]


def _from_protein_files(inputs: Inputs, catalog: Catalog, ontology: Ontology | None, unknown: set[str]) -> pa.Table:
    if inputs.until or not inputs.protein_terms:  # their terms have no dates, and could be from any time
        return SCHEMA.empty_table()
    rows, terms = catalog.listed("terms")
    _, evidence = catalog.listed("evidence")
    table = term_table(pa.array(terms, pa.string()), pa.array(evidence, pa.string()))
    table = table.append_column("row", pa.array(rows)).filter(~pc.field("evidence").isin([NO_DATA]))
    return assign_tasks(table, ontology, unknown)


def _from_label_file(
    path: Path, inputs: Inputs, catalog: Catalog, ontology: Ontology | None, unknown: set[str]
) -> pa.Table:
    file = read_coded_labels(path, inputs)
    catalog.messages += file.notes
    rows = catalog.join(path, file.proteins)[positions(file.labels["protein"], file.proteins)]
    table = assign_tasks(file.labels.append_column("row", pa.array(rows)).filter(rows >= 0), ontology, unknown)
    if inputs.until is None:
        return table
    if table["date"].null_count:
        raise InputError(f"{path}: has annotations without a date, so --until cannot be applied; use a GAF")
    return table.filter(pc.field("date") <= inputs.until)


def _from_benchmark(benchmark: Benchmark, catalog: Catalog) -> pa.Table:
    labels = benchmark.labels
    rows = positions(labels["protein"], catalog.ids)
    nothing = pa.nulls(len(labels))
    table = pa.table([rows, labels["task"], labels["term"], nothing, nothing], SCHEMA.names)
    return table.cast(SCHEMA).filter(rows >= 0)


def _require_codes(inputs: Inputs, from_proteins: pa.Table, candidates: pa.Table) -> None:
    """`--evidence` must not look as if it had done something where there is nothing to filter by."""
    if inputs.evidence in ([], ["ALL"]):
        return
    if from_proteins.filter(IS_GO)["evidence"].null_count:
        raise _no_codes(inputs.proteins[0], inputs)
    if candidates["evidence"].null_count == len(candidates):
        raise _no_codes([*inputs.labels, *inputs.proteins, inputs.benchmark][0], inputs)


def _no_codes(source: object, inputs: Inputs) -> InputError:
    return InputError(
        f"{source}: has no evidence codes, so --evidence {','.join(inputs.evidence)} cannot be applied. Give a GAF, a "
        "UniProt flat file, or a table with a column named evidence as --labels."
    )
