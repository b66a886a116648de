"""Commands on pretrained domain embeddings: analyses, queries and export."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from protfad_dist.analyse.vectors import protein_vectors, vector_table
from protfad_dist.common.arrays import sorted_positions
from protfad_dist.common.console import say, show_table
from protfad_dist.common.errors import InputError
from protfad_dist.common.files import atomic, exclusive, write_json
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.config.schema import Settings, Training
from protfad_dist.config.sources import Choices, flatten
from protfad_dist.embedders.embedder import embedder_for
from protfad_dist.formats.terms import accession
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.card import LEAKED
from protfad_dist.report.sections import Section, write_sections
from protfad_dist.runtime.tracking import RunHeader, track
from protfad_dist.shards.reader import Data
from protfad_dist.shards.writer import parquet_bytes
from protfad_dist.train.pretrain import check_leakage
from protfad_dist.train.priors import count_priors
from protfad_dist.train.task_data import TaskData, training_size
from protfad_dist.workflows.common import data_folder, task_name
from protfad_dist.workflows.pretrain import require_pretrained
from protfad_dist.workflows.runs import Launch

FORMAT = 1


def open_embeddings(settings: Settings) -> Pretrained:
    """Those of --fad, or else the data's own, which are pretrained now if need be."""
    return Pretrained.load(settings.fad or require_pretrained(Data(data_folder(settings)), settings, Launch()))


def export(settings: Settings, out: Path) -> None:
    pretrained = open_embeddings(settings)
    ids = pa.array(map(accession, pretrained.entries.tolist()))
    tables = {"domains": vector_table("domain", ids, pretrained.table.numpy())}
    if settings.data:
        index = Data(settings.data).index
        vectors, known = protein_vectors(pretrained, index["entries"])
        tables["proteins"] = vector_table("protein", index["protein"], vectors).append_column("has_domains", [known])
        say(f"{(~known).sum():,} of {len(known):,} proteins have no known domain, and get zeros")
    for name, table in tables.items():
        with atomic(out / f"{name}-embeddings.parquet") as temporary:
            temporary.write_bytes(parquet_bytes(table))
        say(f"Wrote {out / name}-embeddings.parquet: {len(table):,} rows")


def analyse(choices: Choices, kinds: list[str], term: str | None, outputs: OutputFolder) -> None:
    settings = choices.settings()
    out = outputs.path
    outputs.check(["analysis.json", "report.html"])
    data = Data(data_folder(settings))
    results = {}
    sections = []
    if "tsne" in kinds and not term:
        raise InputError("tsne needs --term, the GO term to colour by")
    leaked = check_leakage(Pretrained.load(settings.fad), data, settings) if settings.fad else settings.leak_held_out
    with exclusive(out), outputs.replacing() as staging:
        for kind in dict.fromkeys(kinds):
            results[kind], section = _run(kind, data, choices, term or "", staging / f"{kind}.png")
            sections.append(section)
            print(f"{section.title}\n{section.text}")
            if section.table:
                show_table(*section.table)
        write_json(staging / "analysis.json", {"format": FORMAT, "leaked": leaked, **results})
        subtitle = f"{data.folder}, preset {settings.preset}"
        notes = [LEAKED] if leaked else []
        for caveat in data.caveats(data.task(task_name(settings))) if "probe" in kinds else []:
            say(caveat)
            notes.append(caveat)
        write_sections(staging / "report.html", "Domain embeddings", subtitle, notes, sections)
    params = {
        "data": data.folder,
        "data_digest": data.manifest.digest,
        "term": term,
        "pretrain": settings.pretrain.model_dump(),
    }
    header = RunHeader(f"analyse {' '.join(results)}", params, {"job": "analyse", "leaked": leaked})
    with track(settings.tracking, header) as run:
        run.log(flatten(results))
        figures = [out / path.name for section in sections for path in section.figures]
        run.attach(out / "analysis.json", out / "report.html", *figures)
    say(f"Wrote {out}/report.html")


def _run(kind: str, data: Data, choices: Choices, term: str, figure: Path) -> tuple[dict[str, Any], Section]:
    from protfad_dist.analyse.funsim import funsim
    from protfad_dist.analyse.probe import probe
    from protfad_dist.analyse.recovery import recovery

    settings = choices.settings()
    if kind == "recovery":
        if settings.fad:
            raise InputError("recovery pretrains its own embeddings, without the InterPro2GO pairs: leave out --fad")
        settings = (choices | {"pretrain.hide_interpro2go": True}).settings()
        return recovery(open_embeddings(settings), count_priors(data, settings).hidden)
    if kind == "funsim":
        return funsim(data, open_embeddings(settings), figure)
    if kind == "probe":
        task = data.task(task_name(settings))
        least_proteins = choices.settings(training_size(data, task)).train.min_proteins
        return probe(data, open_embeddings(settings), TaskData(data, task, Training(min_proteins=least_proteins)))
    return _tsne(data, choices, term.upper(), figure)


def _tsne(data: Data, choices: Choices, term: str, figure: Path) -> tuple[dict[str, Any], Section]:
    from protfad_dist.analyse.tsne import tsne

    settings = choices.settings()
    embedder = data.manifest.embedder
    if not (esm := embedder and embedder.model):
        raise InputError(
            f"{data.folder}: names no ESM-2 model to embed the domains' residues with; featurize it with --esm"
        )
    priors = count_priors(data, (choices | {"pretrain.propagate": True, "pretrain.form": "fad"}).settings())
    if term not in priors.terms:
        raise InputError(f"{term}: no training protein of {data.folder} has this term")
    pretrained = open_embeddings(settings)
    language_model = embedder_for(esm, settings.machine.precision)
    language_model.load()
    rows = sorted_positions(pretrained.entries, priors.entries)
    has_term = (priors.probability[:, [priors.terms.index(term)]].toarray()[rows, 0] >= 0.5) & (rows >= 0)
    title = data.ontology.names.get(term, term) if data.ontology else term
    return tsne(data, pretrained, title, has_term, language_model.embed, figure)
