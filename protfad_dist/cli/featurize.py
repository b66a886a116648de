from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from protfad_dist.cli.options import NO_OVERRIDES, Data, Domains, Files, Overrides, Proteins, Structures, Taxon


def featurize(
    *,
    data: Data = None,
    proteins: Proteins = None,
    domains: Domains = None,
    structures: Structures = None,
    labels: Files = None,
    taxon: Taxon = None,
    evidence: list[str] | None = None,
    until: str | None = None,
    splits: Files = None,
    ontology: Files = None,
    entries: Files = None,
    interpro2go: Path | None = None,
    esm: Annotated[str | None, Parameter(alias="--embedder")] = None,
    embeddings: Files = None,
    text_model: str | None = None,
    benchmark: Path | None = None,
    corpus: Files = None,
    sifts: Path | None = None,
    exclude: Files = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Turn sequences, domains and structures into shards, on Ray.

    File flags may be repeated. A rerun redoes only what is missing or changed.

    Parameters
    ----------
    labels
        GAF, GPAD, a protein-term table, or a UniProt export or flat file.
    evidence
        The evidence codes that count as task labels, such as EXP,IDA, or `all`. The default is the experimental ones.
    until
        YYYY-MM-DD: leave out later annotations, to evaluate on them with `evaluate --gained`.
    splits
        A table of protein and train, valid or test. Without one, sequence clusters are split.
    ontology
        The Gene Ontology, as OBO. Any other ontology, such as HPO, makes a task of the labels that are its terms.
    entries
        InterPro's entry.list, interpro.xml or ParentChildTreeFile.txt.
    interpro2go
        InterPro2GO, InterPro's curated GO terms. Models are more accurate with it.
    esm
        The language model: a Hugging Face name, a folder, a fair-esm checkpoint, a plug-in's name, or `none`.
        The default is ESM-2 650M.
    embeddings
        Ready per-protein vectors. `--esm` then names the model that made them.
    text_model
        The model that embeds domain descriptions, or `none`. The default is BiomedBERT.
    benchmark
        A go, ec, fold or func folder in the CDConv layout.
    corpus
        Outside proteins for the priors, such as Swiss-Prot. Validation and test proteins are removed.
    sifts
        pdb_chain_uniprot.tsv, to find held-out PDB chains in the corpus.
    exclude
        More ids to keep out of the corpus.
    """
    inputs = {name: value for name, value in locals().items() if name not in ("data", "overrides")}
    choices = overrides.choose(data=data, inputs=inputs)
    from protfad_dist import api

    api.featurize(settings=choices)
