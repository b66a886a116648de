"""Fetching what was asked for into one folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import exclusive
from protfad_dist.fetch.alphafold import fetch_structures
from protfad_dist.fetch.client import connect
from protfad_dist.fetch.download import download
from protfad_dist.fetch.matches import fetch_matches
from protfad_dist.fetch.services import Services
from protfad_dist.fetch.uniprot import FLAT_FILE, TABLE, fetch_uniprot
from protfad_dist.formats.entries import read_entries, read_interpro2go
from protfad_dist.formats.labels import read_labels
from protfad_dist.formats.obo import read_obo


@dataclass(frozen=True)
class Request:
    query: str | None = None
    proteome: str | None = None
    swissprot: bool = False
    proteins: Sequence[Path] = ()
    go: bool = False
    gaf: str | None = None
    entries: bool = False
    matches: bool = False
    structures: bool = False

    def __post_init__(self) -> None:
        if self.proteome is not None and not re.fullmatch(r"UP\d{9}", self.proteome.upper()):
            raise InputError(f"--proteome {self.proteome!r}: expected an id such as UP000000625")
        if self.gaf is not None and not re.fullmatch(r"[A-Za-z0-9]+(-uniprot|-mod)?", self.gaf):
            raise InputError(f"--gaf {self.gaf!r}: expected a UniProt species code such as HUMAN or ECOLI")
        if (self.matches or self.structures) and not (self.uniprot_query or self.proteins):
            raise InputError("--matches and --structures need --proteins, --proteome, --query or --swissprot")
        if not any([self.uniprot_query, self.go, self.gaf, self.entries, self.matches, self.structures]):
            raise InputError("nothing to fetch; see protfad fetch --help")

    @property
    def uniprot_query(self) -> str:
        proteome = f"proteome:{self.proteome.upper()}" if self.proteome else None
        parts = [self.query, proteome, "reviewed:true" if self.swissprot else None]
        return " AND ".join(f"({part})" for part in parts if part)


def fetch(request: Request, out: Path, services: Services) -> list[tuple[str, Path]]:
    """Each file, with the `featurize` flag that takes it."""
    proteins = list(request.proteins)
    found = []
    with exclusive(out), connect() as client:
        if request.uniprot_query:
            proteins.append(fetch_uniprot(client, services.uniprot, request.uniprot_query, out / TABLE))
        if request.uniprot_query and request.go and not request.gaf:  # the table's GO terms have no evidence codes
            found.append(("labels", fetch_uniprot(client, services.uniprot, request.uniprot_query, out / FLAT_FILE)))
        releases: list = [("ontology", services.go, "go-basic.obo", read_obo)] if request.go else []
        if request.gaf:
            species, _, source = request.gaf.partition("-")
            releases.append(("labels", services.gaf, f"{species.upper()}-{source or 'uniprot'}.gaf.gz", read_labels))
        if request.entries:
            releases.append(("entries", services.interpro, "interpro.xml.gz", read_entries))
            releases.append(("interpro2go", services.interpro, "interpro2go", read_interpro2go))
        for flag, base, name, reader in releases:
            found.append((flag, download(client, f"{base}/{name}", out / name, reader)))
        if request.matches and fetch_matches(client, services.matches, proteins, out / "matches.jsonl").stat().st_size:
            found.append(("domains", out / "matches.jsonl"))
        if request.structures and fetch_structures(client, services.alphafold, proteins, out / "structures"):
            found.append(("structures", out / "structures"))
    return [*(("proteins", path) for path in proteins), *found]
