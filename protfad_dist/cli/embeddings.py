"""The commands on pretrained domain embeddings."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from protfad_dist.cli.options import NO_OVERRIDES, Data, Overrides, Overwrite, Preset, Task

Fad = Annotated[Path | None, Parameter(help="A folder of embeddings. The default is those of --data and --preset.")]


def query(
    domain: list[str],
    /,
    *,
    term: list[str] | None = None,
    top: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 10,
    fad: Fad = None,
    data: Data = None,
    preset: Preset = None,
    task: Task = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Print the probability of GO terms for InterPro entries.

    Parameters
    ----------
    domain
        Accessions, such as IPR000719.
    term
        The terms to ask for; may be repeated.
    top
        Without --term: how many of each domain's best terms to print.
    """
    from protfad_dist.analyse.vectors import domain_terms
    from protfad_dist.common.tsv import write_tsv
    from protfad_dist.workflows.analyse import open_embeddings

    pretrained = open_embeddings(overrides.choose(fad=fad, data=data, preset=preset, task=task).settings())
    write_tsv(sys.stdout.buffer, domain_terms(pretrained, domain, term or [], top))


def export(
    *,
    out: Path,
    fad: Fad = None,
    data: Data = None,
    preset: Preset = None,
    task: Task = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Write domain embeddings, and those of the data's proteins, as Parquet.

    Parameters
    ----------
    out
        The folder to write to.
    """
    from protfad_dist.workflows.analyse import export

    export(overrides.choose(fad=fad, data=data, preset=preset, task=task).settings(), out)


def analyse(
    analysis: list[Literal["recovery", "funsim", "probe", "tsne"]],
    /,
    *,
    out: Path,
    term: str | None = None,
    overwrite: Overwrite = False,
    fad: Fad = None,
    data: Data = None,
    preset: Preset = None,
    task: Task = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Run the papers' analyses of domain embeddings.

    Parameters
    ----------
    analysis
        InterPro2GO recovery, distance against funSim, the linear probe (with --task), or t-SNE (with --term).
    out
        The folder for analysis.json, the figures and report.html.
    term
        The GO term that colours the t-SNE.
    """
    from protfad_dist.common.outputs import OutputFolder
    from protfad_dist.workflows.analyse import analyse

    choices = overrides.choose(fad=fad, data=data, preset=preset, task=task)
    analyse(choices, list(analysis), term, OutputFolder(out, "analyse", overwrite))
