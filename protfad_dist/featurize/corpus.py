"""An outside corpus for the priors, with its validation and test proteins marked."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import list_column, owners, positions, ragged
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.labels import IS_GO, assign_tasks, term_table
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.sifts import read_sifts
from protfad_dist.formats.splits import read_ids

CHAIN = re.compile(r"([0-9][A-Za-z0-9]{3})[-._:](\w{1,4})")
SCOP_DOMAIN = re.compile(r"[de]([0-9][a-z0-9]{3})[\w.]{2}")


def read_corpus(
    inputs: Inputs, catalog: Catalog, splits: pa.Array, ontology: Ontology | None, notes: list[str]
) -> pa.Table:
    """`held_out` marks a validation or test protein by id, sequence, SIFTS or exclusion list."""
    if inputs.until and not (inputs.corpus_date and inputs.corpus_date <= inputs.until):
        raise InputError(
            f"{inputs.corpus[0]}: could bring annotations from after {inputs.until} into the priors. Give an earlier "
            "release, and its date with --set inputs.corpus_date=YYYY-MM-DD"
        )
    held = np.flatnonzero(np.asarray(pc.not_equal(splits, "train").fill_null(False)))
    alias_rows, aliases = catalog.listed("aliases")
    ids = catalog.ids.take(held).to_pylist()
    keys = [*ids, *catalog.md5.take(held).to_pylist(), *aliases[np.isin(alias_rows, held)]]
    keys += [name for path in inputs.exclude for name in read_ids(path)]
    chains = [name for name in ids if CHAIN.fullmatch(name) or SCOP_DOMAIN.fullmatch(name)]
    if inputs.sifts:
        keys += _accessions(chains, read_sifts(inputs.sifts), notes)
    elif chains and not inputs.exclude:
        raise InputError(
            f"{inputs.corpus[0]}: cannot be cleared of test proteins, which are PDB chains such as {chains[0]}: their "
            "UniProt entries have other ids and sequences. Give --sifts pdb_chain_uniprot.tsv, or --exclude a list."
        )
    held_keys = pa.array([key for key in keys if key], pa.string())

    parts = []
    for path in inputs.corpus:
        marked = [_mark(batch, held_keys, ontology) for batch in read_proteins(path)]
        if not any(map(len, marked)):
            raise InputError(f"{path}: has no protein with InterPro entries; a corpus is a UniProt export or flat file")
        parts += marked
    corpus = pa.concat_tables(parts)
    held_out = pc.sum(corpus["held_out"]).as_py()
    notes.append(f"The outside corpus has {len(corpus):,} proteins with domains, of which {held_out:,} are held out")
    return corpus


def _mark(batch: pa.RecordBatch, held_keys: pa.Array, ontology: Ontology | None) -> pa.Table:
    aliases, counts = ragged(batch["aliases"])
    held = (positions(batch["protein"], held_keys) >= 0) | (positions(batch["md5"], held_keys) >= 0)
    held[owners(counts)[positions(aliases, held_keys) >= 0]] = True
    terms, counts = ragged(batch["terms"])
    table = term_table(pa.array(terms, pa.string()), batch["evidence"].flatten())
    table = table.append_column("row", pa.array(owners(counts)))
    table = assign_tasks(table.filter(pc.field("kind") == "go"), ontology, set())
    table = table.filter(IS_GO).sort_by([("row", "ascending"), ("term", "ascending")])
    columns = {
        "protein": batch["protein"],
        "md5": batch["md5"],
        "entries": batch["domains"],
        "terms": list_column(table["term"].combine_chunks(), np.bincount(table["row"], minlength=len(batch))),
        "held_out": held,
    }
    return pa.table(columns).filter(ragged(batch["domains"])[1] > 0)


def _accessions(chains: list[str], sifts: pa.Table, notes: list[str]) -> list[str]:
    """A SCOP id does not keep the case of its chain, so all chains of its PDB entry count."""
    of_entry: dict[str, list[tuple[str, str]]] = {}
    for pdb, chain, accession in zip(*(sifts[name].to_pylist() for name in ("pdb", "chain", "accession")), strict=True):
        of_entry.setdefault(pdb, []).append((chain, accession))
    found: list[str] = []
    unmapped = 0
    for name in chains:
        pdb, chain = match.groups() if (match := CHAIN.fullmatch(name)) else (name[1:5], None)
        of_chain = [accession for other, accession in of_entry.get(pdb.lower(), []) if chain in (None, other)]
        found += of_chain
        if not of_chain:
            unmapped += 1
    if unmapped:
        notes.append(f"SIFTS lacks {unmapped:,} of {len(chains):,} held-out chains: those are matched by sequence only")
    return found
