"""AlphaFold DB models of proteins that have UniProt accessions."""

import gzip
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import httpx
import pyarrow as pa

from protfad_dist.biology.ids import ACCESSION
from protfad_dist.biology.sequences import md5
from protfad_dist.common.console import progress, say
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import atomic
from protfad_dist.common.tsv import save_tsv
from protfad_dist.fetch.client import Incomplete, Refused, ask, in_parallel
from protfad_dist.formats.proteins.reader import usable_records
from protfad_dist.formats.structures.chains import parse_chains

NO_ACCESSION = "not a UniProt accession"
NO_MODEL = "not in AlphaFold DB"


def fetch_structures(client: httpx.Client, base: str, proteins: Sequence[Path], folder: Path) -> Path | None:
    """Save a model for each protein that has none yet, and list the rest in no_structure.tsv. None if all fail."""
    wanted = {record["protein"]: record["md5"] for record in usable_records(proteins)}

    def fetch(protein: str) -> str | None:
        # Other ids stay on this machine, and could not serve as file names.
        if not re.fullmatch(rf"(?:{ACCESSION})(?:-\d+)?", protein):
            return NO_ACCESSION
        if any((folder / f"{protein}.{kind}.gz").exists() for kind in ("pdb", "cif")):
            return None
        try:
            model = ask(client, f"{base}/prediction/{protein}", lambda reply: _choose(reply.json(), wanted[protein]))
            if model is None:
                return NO_MODEL
            content = ask(client, model[1], _whole_model)
        except Refused as error:
            if error.status not in (400, 404, 422):
                raise
            return NO_MODEL
        with atomic(folder / f"{protein}.{model[0]}.gz") as temporary:
            temporary.write_bytes(gzip.compress(content, 6))
        return None

    absent = {}
    with progress("AlphaFold DB", len(wanted), "proteins") as advance:
        for protein, cause in zip(wanted, in_parallel(fetch, wanted), strict=True):
            if cause:
                absent[protein] = cause
            advance(1)
    save_tsv(folder.with_name("no_structure.tsv"), [pa.table({"protein": [*absent], "cause": [*absent.values()]})])
    causes = "".join(f"; {count:,} {cause}" for cause, count in Counter(absent.values()).items())
    say(f"{len(wanted) - len(absent):,} of {len(wanted):,} proteins have a model{causes}")
    return folder if len(absent) < len(wanted) else None


def _choose(models: list[dict], wanted_md5: str) -> tuple[str, str] | None:
    """The format and address of the model of this very sequence, or else the first. Isoforms have models too."""
    exact = [model for model in models if md5(model.get("sequence") or model.get("uniprotSequence", "")) == wanted_md5]
    files = ((kind, model.get(f"{kind}Url")) for model in exact or models for kind in ("pdb", "cif"))
    return next(((kind, url) for kind, url in files if url), None)


def _whole_model(response: httpx.Response) -> bytes:
    try:
        parse_chains(response.content, "the model")
    except InputError as error:
        raise Incomplete(str(error)) from error
    return response.content
