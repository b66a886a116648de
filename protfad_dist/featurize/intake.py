"""From the protein-side input files to a plan. Training and prediction both start here."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from protfad_dist.bio.benchmark import Benchmark
from protfad_dist.bio.proteins import read_proteins, records_to_batch
from protfad_dist.bio.structures import StructureFile, list_structures
from protfad_dist.config.schema import Inputs
from protfad_dist.errors import InputError
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.checkpoints import weights_bytes, weights_digest
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import Pool
from protfad_dist.featurize.units import SequenceModel

FILES_PER_JOB = 256


def make_plan(inputs: Inputs, scratch: Path, pool: Pool, benchmark: Benchmark | None = None) -> Plan:
    structures = {path: list_structures(path) for path in inputs.structures}
    sources = [*inputs.proteins, *(benchmark.fasta if benchmark else [])]
    if sources:
        catalog = Catalog(chain.from_iterable(map(read_proteins, sources)), scratch)
    elif structures:
        catalog = Catalog(_chains_as_proteins(list(chain(*structures.values())), pool), scratch)
    else:
        raise InputError("no proteins: give --proteins, or --structures alone")
    if not catalog.usable.any():
        cause = f": {catalog.ids[0]}: {catalog.column('problem')[0]}" if len(catalog) else ""
        raise InputError(f"{', '.join(map(str, sources or structures))}: no usable protein{cause}")
    plan = Plan(catalog, scratch, inputs.shard_size, inputs.taxon)
    for path, files in structures.items():
        plan.add_structures(path, files)
    if benchmark and inputs.benchmark and benchmark.structures:
        plan.add_structures(inputs.benchmark, benchmark.structures)
    for path in inputs.embeddings:
        plan.add_embeddings(path)
    for path in inputs.domains:
        plan.add_domains(path, pool)
    return plan


def sequence_model(plan: Plan, name: str | None, blocks: bool = False) -> SequenceModel | None:
    """The model is looked for only if some protein needs it."""
    if name is None:
        return None
    if (plan.catalog.usable & ~plan.has_ready).any():
        return SequenceModel(name, weights_digest(name), blocks, weights_bytes(name))
    return SequenceModel(name, None, blocks, 0)


def _chains_as_proteins(files: list[StructureFile], pool: Pool) -> Iterator[pa.RecordBatch]:
    """One protein for each distinct chain of a file. An unreadable file keeps a row, with the reason."""
    jobs = (files[start : start + FILES_PER_JOB] for start in range(0, len(files), FILES_PER_JOB))
    for file, chains, problem in sorted(chain(*pool.map("chains", jobs)), key=lambda found: found[0].label):
        distinct = {sequence: name for name, sequence in reversed(chains)}
        records = [(f"{file.names[0]}-{name}", sequence) for sequence, name in reversed(distinct.items())]
        batch = records_to_batch(records if len(records) > 1 else [(file.names[0], next(iter(distinct), ""))])
        if problem:
            column = batch.schema.get_field_index("problem")
            batch = batch.set_column(column, batch.schema.field(column), pa.array([problem]))
        yield batch
