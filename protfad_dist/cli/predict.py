from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from protfad_dist.cli.options import NO_OVERRIDES, Esm, Files, Hits, Links, Models, Overrides


def predict(
    *,
    model: Models,
    out: Path,
    proteins: Files = None,
    domains: Files = None,
    structures: Files = None,
    embeddings: Files = None,
    taxon: int | None = None,
    format: list[Literal["scores", "pairs", "gaf", "cafa", "kaggle"]] | None = None,
    threshold: Annotated[float | None, Parameter(validator=validators.Number(gte=0.01, lte=1))] = None,
    author: str = "ProtFAD",
    esm: Esm = None,
    hits: Hits = None,
    links: Links = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Annotate proteins with one model or several.

    The same command resumes an interrupted run.

    Parameters
    ----------
    out
        The folder for predictions.tsv, proteins.tsv and report.html.
    proteins
        FASTA, a UniProt export or a flat file.
    domains
        InterProScan output, or protein2ipr.
    structures
        A PDB or mmCIF file, or a folder or tar of them.
    embeddings
        Ready per-protein vectors of the model's ESM-2.
    taxon
        The NCBI id of the organism, for proteins whose records name none.
    format
        More outputs: all scores, gene-to-GO pairs, GAF 2.2, or a CAFA dialect. May be repeated.
    threshold
        The least score of a call, in place of each model's own.
    author
        The name in GAF and CAFA files.
    """
    inputs = {"proteins": proteins, "domains": domains, "structures": structures, "embeddings": embeddings}
    settings = overrides.for_prediction(inputs=inputs | {"esm": esm, "taxon": taxon}, hits=hits, links=links)

    from protfad_dist.predict.writers import Framing
    from protfad_dist.workflows.annotate import predict

    predict(model, settings, out, list(format or ()), threshold, Framing(author, taxon))
