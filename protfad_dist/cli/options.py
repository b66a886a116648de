"""Flags that several commands take."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

if TYPE_CHECKING:
    from protfad_dist.config.sources import Choices

Data = Annotated[str | None, Parameter(help="The featurized data: a folder, or a URI such as s3://bucket/name.")]
Task = Annotated[
    str | None,
    Parameter(
        help="go-mf, go-bp, go-cc, ec, fold, reaction, class for your own labels, or an ontology's prefix, such as hp."
    ),
]
Preset = Annotated[str | None, Parameter(help="best (the default), paper, domain-pfp or tiny.")]
Hits = Annotated[Path | None, Parameter(help="BLAST or DIAMOND hits against the training proteins; spares a search.")]
Links = Annotated[Path | None, Parameter(help="A STRING links file, for the interaction source.")]
Overwrite = Annotated[bool, Parameter(help="Also replace files in --out that this command did not write.")]
Models = Annotated[list[str], Parameter(help="A model folder, or a models:/ or runs:/ URI. May be repeated.")]
Esm = Annotated[
    str | None,
    Parameter(alias="--embedder", help="Another copy of the models' embedder, or `none` to go without the sequence."),
]
Files = Annotated[list[Path] | None, Parameter(consume_multiple=True)]  # as a shell's pattern gives them
Proteins = Annotated[Files, Parameter(help="FASTA, GenBank, a UniProt export or a flat file; or a folder of them.")]
Domains = Annotated[Files, Parameter(help="InterProScan output or protein2ipr; or a folder of them.")]
Structures = Annotated[Files, Parameter(help="A PDB or mmCIF file, or a folder or tar of them.")]
Taxon = Annotated[int | None, Parameter(help="The NCBI id of the organism, for proteins whose records name none.")]


@Parameter(name="*", group="Settings")
@dataclass(frozen=True)
class Overrides:
    config: Annotated[Path | None, Parameter(help="A settings file, in place of ./protfad.yaml.")] = None
    set: Annotated[list[str], Parameter(help="key=value; may be repeated.", show_default=False)] = field(
        default_factory=list
    )

    def choose(self, **flags: Any) -> "Choices":
        from protfad_dist.config.sources import choose, flatten

        return choose(flatten(flags), self.set, self.config)

    def for_prediction(self, **flags: Any) -> "Choices":
        """The file describes a training set, so only its `tracking`, `machine` and `plugins` apply."""
        from protfad_dist.config.sources import choose, flatten

        return choose(flatten(flags), self.set, self.config, sections=("tracking.", "machine.", "plugins"))


NO_OVERRIDES = Overrides()
