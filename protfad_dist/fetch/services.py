"""Where the public services are."""

import os
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Services:
    uniprot: str = "https://rest.uniprot.org"
    matches: str = "https://www.ebi.ac.uk/interpro/matches/api"
    interpro: str = "https://ftp.ebi.ac.uk/pub/databases/interpro/releases/latest"
    go: str = "https://purl.obolibrary.org/obo/go"
    gaf: str = "https://current.geneontology.org/annotations/gaf"
    alphafold: str = "https://alphafold.ebi.ac.uk/api"

    @classmethod
    def from_environment(cls) -> "Services":
        """PROTFAD_MATCHES_URL and the like name a mirror, or a server of one's own."""
        urls = {field.name: os.environ.get(f"PROTFAD_{field.name.upper()}_URL") for field in fields(cls)}
        return cls(**{name: url.rstrip("/") for name, url in urls.items() if url})
