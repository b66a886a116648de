"""From the protein-side input files to a plan. Training and prediction both start here."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.embedders.embedder import embedder_for
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.joins import join_domains, join_structures, join_vectors, read_all_chains
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import Pool
from protfad_dist.featurize.units import SequenceModel
from protfad_dist.formats.benchmark import Benchmark
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.proteins.records import Record, to_batch
from protfad_dist.formats.structures import StructureFile, list_structures
from protfad_dist.formats.text.folders import DOMAIN_SUFFIXES, PROTEIN_SUFFIXES, expand
from protfad_dist.modalities.modality import stored_modalities


def with_files_listed(inputs: Inputs) -> Inputs:
    """The same inputs, with the files in place of each folder or pattern of proteins or domains."""
    files = {"proteins": expand(inputs.proteins, PROTEIN_SUFFIXES), "domains": expand(inputs.domains, DOMAIN_SUFFIXES)}
    return inputs.model_copy(update=files)


def make_plan(inputs: Inputs, scratch: Path, pool: Pool, benchmark: Benchmark | None = None) -> Plan:
    inputs = with_files_listed(inputs)
    structures = {path: list_structures(path) for path in inputs.structures}
    protein_files = [*inputs.proteins, *(benchmark.fasta if benchmark else [])]
    if protein_files:
        catalog = Catalog({path: read_proteins(path) for path in protein_files}, scratch)
    elif structures:
        catalog = Catalog({path: _chains_as_proteins(files, pool) for path, files in structures.items()}, scratch)
    else:
        raise InputError("no proteins: give --proteins, or --structures alone")
    if not catalog.usable.any():
        cause = f": {catalog.ids[0]}: {catalog.column('problem')[0]}" if len(catalog) else ""
        raise InputError(f"{', '.join(map(str, catalog.files))}: no usable protein{cause}")

    plan = Plan(catalog, scratch, inputs.shard_size, inputs.taxon)
    plan.modalities = stored_modalities(inputs.modalities)
    if benchmark and inputs.benchmark and benchmark.structures:
        structures[inputs.benchmark] = benchmark.structures
    for path, files in structures.items():
        join_structures(plan, path, files, pool)
    for path in inputs.embeddings:
        join_vectors(plan, path)
    for path in inputs.domains:
        join_domains(plan, path, pool)
    return plan


def sequence_model(plan: Plan, name: str | None, precision: str, blocks: bool = False) -> SequenceModel | None:
    """The model is looked for only if some protein lacks a ready vector."""
    if name is None or not (plan.catalog.usable & ~plan.has_given_vectors).any():
        return None
    embedder = embedder_for(name, precision)
    return SequenceModel(embedder, embedder.fingerprint(), blocks)


def _chains_as_proteins(files: list[StructureFile], pool: Pool) -> Iterator[pa.RecordBatch]:
    """One protein for each distinct chain of a file. An unreadable file keeps a row, with the reason."""
    listed: set[tuple[str, str]] = set()  # predictors write several models of each protein
    for file, chains, problem in read_all_chains(files, pool):
        chain_of_sequence: dict[str, str] = {}
        for name, sequence in chains:
            chain_of_sequence.setdefault(sequence, name)
        if len(chain_of_sequence) > 1:
            proteins = [(f"{file.names[0]}-{name}", sequence) for sequence, name in chain_of_sequence.items()]
        else:
            proteins = [(file.names[0], next(iter(chain_of_sequence), ""))]
        yield to_batch(Record(*protein, problem=problem) for protein in proteins if protein not in listed)
        listed.update(proteins)
