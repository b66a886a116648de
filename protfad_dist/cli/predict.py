from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from protfad_dist.cli.options import (
    NO_OVERRIDES,
    Domains,
    Esm,
    Files,
    Hits,
    Links,
    Models,
    Overrides,
    Overwrite,
    Proteins,
    Structures,
    Taxon,
)


def predict(
    *,
    model: Models,
    out: Path,
    proteins: Proteins = None,
    domains: Domains = None,
    structures: Structures = None,
    embeddings: Files = None,
    taxon: Taxon = None,
    format: list[Literal["scores", "pairs", "gaf", "cafa", "kaggle"]] | None = None,
    threshold: Annotated[float | None, Parameter(validator=validators.Number(gte=0.01, lte=1))] = None,
    author: str = "ProtFAD",
    database: str | None = None,
    esm: Esm = None,
    hits: Hits = None,
    links: Links = None,
    overwrite: Overwrite = False,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Annotate proteins with one model or several.

    The same command resumes an interrupted run.

    Parameters
    ----------
    out
        The folder for predictions.tsv, proteins.tsv and report.html.
    embeddings
        Ready per-protein vectors of the model's ESM-2.
    format
        More outputs: all scores, gene-to-GO pairs, GAF 2.2, or a CAFA dialect. May be repeated.
    threshold
        The least score of a call, in place of each model's own.
    author
        The name in GAF and CAFA files.
    database
        GAF's first column: the database of the proteins' ids. The default knows UniProt's, RefSeq's, GenBank's and
        Ensembl's ids by their form, and takes others to be the author's.
    """
    inputs = {"proteins": proteins, "domains": domains, "structures": structures, "embeddings": embeddings}
    choices = overrides.for_prediction(inputs=inputs | {"esm": esm, "taxon": taxon}, hits=hits, links=links)
    from protfad_dist import api

    api.predict(
        model,
        out=out,
        formats=format or (),
        threshold=threshold,
        author=author,
        database=database,
        overwrite=overwrite,
        settings=choices,
    )
