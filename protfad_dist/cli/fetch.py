import shlex
from pathlib import Path

from protfad_dist.cli.options import Files


def fetch(
    *,
    out: Path,
    proteome: str | None = None,
    query: str | None = None,
    swissprot: bool = False,
    proteins: Files = None,
    go: bool = False,
    gaf: str | None = None,
    entries: bool = False,
    matches: bool = False,
    structures: bool = False,
) -> None:
    """Download inputs from UniProt, InterPro, GO and AlphaFold DB, and print the command that takes them.

    A rerun goes on where the last one stopped. Sequences never leave this machine.

    Parameters
    ----------
    out
        The folder to fill.
    proteome
        The proteins of a UniProt proteome, such as UP000000625.
    query
        The proteins of a UniProt query, such as "taxonomy_id:1423".
    swissprot
        All of Swiss-Prot; with --proteome or --query, their reviewed entries only.
    proteins
        Your own proteins, for --matches and --structures.
    go
        The Gene Ontology, and the annotations of the UniProt proteins with their evidence codes.
    gaf
        The GO annotations of a species such as HUMAN, with evidence codes and dates.
    entries
        InterPro's entries with their abstracts, and InterPro2GO.
    matches
        Domains with positions. Sends the md5 of each sequence to InterPro.
    structures
        AlphaFold DB models. Sends the ids that are UniProt accessions to AlphaFold DB.
    """
    from protfad_dist.fetch import job
    from protfad_dist.fetch.services import Services
    from protfad_dist.formats.text.folders import PROTEIN_SUFFIXES, expand

    request = job.Request(
        query, proteome, swissprot, expand(proteins or (), PROTEIN_SUFFIXES), go, gaf, entries, matches, structures
    )
    found = job.fetch(request, out, Services.from_environment())
    flags = [word for flag, path in found for word in (f"--{flag}", str(path))]
    if request.uniprot_query or gaf or go or entries:
        print(shlex.join(["protfad", "featurize", "--data", str(out / "data"), *flags]))
    else:  # nothing to train on
        print(shlex.join(["protfad", "predict", "--model", "MODEL", "--out", str(out / "annotated"), *flags]))
