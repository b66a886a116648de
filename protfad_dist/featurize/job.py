"""Featurization from start to end. The manifest is written last, so a folder is always whole, new or old."""

import re
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist import __version__
from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import positions, ragged
from protfad_dist.common.code import class_digest
from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import checksum, digest
from protfad_dist.common.storage import Store, open_store
from protfad_dist.config.schema import Inputs
from protfad_dist.embedders.embedder import DEFAULT_MODEL, EMBEDDERS, embedder_for
from protfad_dist.embedders.hub import weights_digest
from protfad_dist.featurize.corpus import read_corpus
from protfad_dist.featurize.entries import describe_entries
from protfad_dist.featurize.intake import make_plan, sequence_model, with_files_listed
from protfad_dist.featurize.labels import collect_labels
from protfad_dist.featurize.pool import Pool
from protfad_dist.featurize.shards import ShardsWritten, build_shards
from protfad_dist.featurize.splits import assign_splits
from protfad_dist.featurize.units import receipt_file
from protfad_dist.formats.benchmark import read_benchmark
from protfad_dist.formats.entries import read_interpro2go
from protfad_dist.formats.obo import read_ontologies
from protfad_dist.modalities.modality import fingerprints
from protfad_dist.shards.manifest import NAME, Manifest, VectorOrigin
from protfad_dist.shards.writer import is_intact, put_table
from protfad_dist.tasks import TASKS

OURS = re.compile(r"\w+-[0-9a-f]{12}\.(tar|parquet)|[0-9a-f]{16}\.json")


def featurize(folder: Path | str, inputs: Inputs, pool: Pool) -> tuple[Manifest, ShardsWritten | None]:
    """The manifest, and what this run did; None if the folder was up to date."""
    if inputs.esm == "none" and inputs.embeddings:
        raise InputError("--esm none leaves the sequence modality out, so it cannot go with --embeddings")
    inputs = with_files_listed(inputs)
    wanted = inputs_digest(inputs)
    store = open_store(folder)
    with store.exclusive(), tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
        old = None if store.read(NAME) is None else Manifest.read(store)
        if old and old.inputs_digest == wanted and all(is_intact(store, file) for file in old.files):
            return old, None
        manifest, built = _build(store, inputs, wanted, Path(scratch), pool)
        store.write(NAME, manifest.encode())
        current = {file.path for file in manifest.files} | {receipt_file(receipt.key) for receipt in built.receipts}
        for file in chain.from_iterable(map(store.list, ("shards", "tables", "cache/receipts"))):
            if file not in current and OURS.fullmatch(file.rpartition("/")[2]):
                store.delete(file)
    return manifest, built


def inputs_digest(inputs: Inputs) -> str:
    """Files count by content. The many files of a folder count by name, size and time."""

    def describe(value: Any) -> Any:
        if isinstance(value, list):
            return [describe(item) for item in value]
        if not isinstance(value, Path):
            return value
        if value.is_dir():
            found = sorted((str(path.relative_to(value)), path.stat()) for path in value.rglob("*") if path.is_file())
            return digest([(name, status.st_size, status.st_mtime_ns) for name, status in found])
        if not value.is_file():
            raise InputError(f"{value}: " + ("is not a regular file" if value.exists() else "no such file or folder"))
        return checksum(value)

    local_models = [weights_digest(name) for name in (inputs.esm, inputs.text_model) if name and Path(name).exists()]
    plug_ins = [f"{task!r} {class_digest(type(task))}" for task in TASKS.plug_ins().values()]
    plug_ins += fingerprints(inputs.modalities).values()
    if inputs.esm and any(kind.accepts(inputs.esm) for kind in EMBEDDERS.plug_ins().values()):
        plug_ins.append(embedder_for(inputs.esm).fingerprint())
    return digest(__version__, {name: describe(value) for name, value in inputs}, local_models, plug_ins)


def _build(store: Store, inputs: Inputs, wanted: str, scratch: Path, pool: Pool) -> tuple[Manifest, ShardsWritten]:
    """Whatever can be wrong with the input is found before the embedder starts."""
    tables: dict[str, pa.Table] = {}
    benchmark = read_benchmark(inputs.benchmark) if inputs.benchmark else None
    plan = make_plan(inputs, scratch, pool, benchmark)
    catalog, notes = plan.catalog, plan.notes
    say(f"Read {len(catalog):,} proteins, {catalog.lengths.sum():,} residues")
    if inputs.ontology:
        tables["ontology"] = read_ontologies(inputs.ontology)
    if inputs.interpro2go:
        tables["interpro2go"] = _interpro2go(inputs.interpro2go, inputs)
    ontology = Ontology(tables["ontology"]) if inputs.ontology else None
    labels = collect_labels(inputs, catalog, ontology, benchmark)
    tables["labels"] = labels.table
    splits = assign_splits(inputs, catalog, benchmark, len(tables["labels"]) > 0, notes)
    occurring = plan.entries
    if inputs.corpus:
        tables["corpus"] = read_corpus(inputs, catalog, splits, ontology, notes)
        occurring = np.union1d(occurring, ragged(tables["corpus"]["entries"])[0])
    if benchmark:
        tables["identity"] = benchmark.identity
        tables["missing"] = pa.table({"protein": pa.array(benchmark.missing, pa.string())})

    esm = None if inputs.esm == "none" else inputs.esm or (None if inputs.embeddings else DEFAULT_MODEL)
    esm = str(Path(esm).resolve()) if esm and Path(esm).exists() else esm
    model = sequence_model(plan, esm, pool.precision, inputs.blocks)
    text_model = None if inputs.text_model == "none" or not inputs.entries else inputs.text_model
    if inputs.entries:
        tables["entries"] = describe_entries(inputs.entries, occurring, text_model, store, pool)
    built = build_shards(store, plan, model, pool)
    tables["index"] = index = built.index.append_column("split", splits)

    counts = _counts(index) | {"missing": len(benchmark.missing) if benchmark else 0}
    weights = model.fingerprint if model else None
    origin = VectorOrigin(model=esm, weights=weights, width=built.width, blocks=bool(model and model.blocks))
    manifest = Manifest(
        release=__version__,
        inputs_digest=wanted,
        shards=[receipt.shard for receipt in built.receipts],
        tables={name: put_table(store, name, table) for name, table in tables.items()},
        counts=counts,
        embedder=origin if built.width else None,
        text_model=text_model,
        benchmark=benchmark.name if benchmark else None,
        vocabulary=benchmark.vocabulary if benchmark else {},
        evidence=labels.evidence,
        mixes_snapshots=labels.mixes_snapshots,
        until=inputs.until,
        plugin_tasks=[name for name in labels.evidence if name in TASKS.plug_ins()],
        modalities=fingerprints(inputs.modalities),
        notes=notes,
    )
    return manifest, built


def _interpro2go(path: Path, inputs: Inputs) -> pa.Table:
    table = read_interpro2go(path)
    date = table.schema.metadata[b"date"].decode()
    if inputs.until and not (date and date <= inputs.until.isoformat()):
        raise InputError(
            f"{path}: is {f'of {date}' if date else 'undated'}, and could bring what was learnt after {inputs.until} "
            "into the model. Give an earlier release, or leave it out."
        )
    return table


def _counts(index: pa.Table) -> dict[str, int]:
    usable = index.filter(pc.field("status") == "ok")
    training, held_out = usable.filter(pc.field("split") == "train"), usable.filter(pc.field("split") != "train")
    counts = {
        "proteins": len(index),
        "rejected": len(index) - len(usable),
        "residues": index["length"].to_numpy().sum(),
        "with_embedding": np.asarray(index["embedded"]).sum(),
        "with_domains": np.count_nonzero(ragged(index["entries"])[1]),
        "with_structure": np.count_nonzero(index["structure_residues"]),
        **dict(sorted(Counter(usable["split"].fill_null("no_split").to_pylist()).items())),
        "held_out_copies": (positions(held_out["md5"], training["md5"]) >= 0).sum(),
    }
    return {name: int(count) for name, count in counts.items()}
