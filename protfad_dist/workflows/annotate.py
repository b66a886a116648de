"""`protfad predict`: featurize once, score with every model, and write the outputs. Each stage resumes."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa

from protfad_dist import __version__
from protfad_dist.annotate.annotation import Annotation, annotate_table, assemble
from protfad_dist.annotate.gaf import Framing
from protfad_dist.annotate.writers import FORMATS, Format, check_formats
from protfad_dist.common.console import progress, say
from protfad_dist.common.files import atomic, digest, exclusive, read_verified
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.common.storage import Folder
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.relations import Relater, missing_sources, relation_checksums
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.featurize.intake import make_plan, with_files_listed
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.featurize.shards import Built, build_shards
from protfad_dist.models.trained import Model
from protfad_dist.report.annotation import AnnotationPage
from protfad_dist.runtime.ray import RayPool, in_cluster
from protfad_dist.shards.samples import decode_shard, to_table
from protfad_dist.workflows.models import load_models, require_width, sequence_model_for

SHARDS_PER_SEARCH = 16  # DIAMOND has a fixed cost for each search
ROWS_PER_WRITE = 4096
REPORT = "report.html"
UNFINISHED = ".unfinished"


def predict(
    locations: Sequence[str],
    settings: Settings,
    outputs: OutputFolder,
    format_names: list[str],
    threshold: float | None,
    framing: Framing,
) -> None:
    models, inputs, out = load_models(locations, settings), with_files_listed(settings.inputs), outputs.path
    check_formats(format_names, framing, [model.card.task for model in models])
    framing = framing.for_models(models)
    formats = [FORMATS[name] for name in dict.fromkeys(["predictions", "proteins", *format_names])]
    files = [REPORT, *(output.file(framing) for output in formats)]
    outputs.check(files, [*inputs.proteins, *inputs.domains, settings.hits])
    notes = [note for model in models for note in missing_sources(model, settings)]
    if "cafa" in format_names and not framing.taxon:
        notes.append("CAFA's checker wants the taxon in the file's name; with --taxon, cafa.txt gets that name")
    for note in notes:
        say(note)
    folder, all_scores = out / UNFINISHED, any(output.needs_all_scores for output in formats)
    relater = Relater(models, settings)
    with exclusive(out):
        built, input_notes = _featurize(models, settings, folder, relater)
        identities = [(model.card.identity, model.card.sources) for model in models]
        key = digest(__version__, identities, notes, relation_checksums(settings), threshold, all_scores)
        parts = list(_score(models, relater, folder, built, key, threshold, all_scores))
        with outputs.replacing() as staging:
            pieces = _in_order(models, built.index, parts)
            counts = _write(models, pieces, staging, formats, framing, notes + input_notes)
        shutil.rmtree(folder)
    say(f"{len(built.index):,} proteins: {', '.join(f'{count:,} {status}' for status, count in counts.most_common())}")
    say(f"Wrote {', '.join(files)} to {out}")


def _featurize(models: list[Model], settings: Settings, folder: Path, relater: Relater) -> tuple[Built, list[str]]:
    pools = RayPool(settings.machine) if in_cluster() else nullcontext(LocalPool(settings.machine.precision))
    with tempfile.TemporaryDirectory(prefix="protfad-") as scratch, pools as pool:
        plan = make_plan(settings.inputs, Path(scratch), pool)
        plan.notes += relater.check_queries(plan.catalog.ids)
        uses_domains = any(model.card.shape.domain_rows for model in models)
        if uses_domains and not len(plan.entries) and not settings.inputs.domains:
            plan.notes.append("No protein has domains. With InterProScan's output as --domains, calls are better.")
        for note in plan.notes:
            say(note)
        built = build_shards(Folder(folder), plan, sequence_model_for(models, plan, settings.inputs.esm), pool)
    if built.width:
        require_width(models, built.width)
    return built, plan.notes


def _score(
    models: list[Model],
    relater: Relater,
    folder: Path,
    built: Built,
    key: str,
    threshold: float | None,
    all_scores: bool,
) -> Iterator[list[Path]]:
    """A file of pairs and one of outcomes for each group of shards, both sorted by input row."""
    scorers, shard_of_row = [Scorer(model) for model in models], built.index["shard"].to_numpy()
    with progress("Scoring", int((shard_of_row >= 0).sum()), "proteins") as advance:
        for first in range(0, len(built.receipts), SHARDS_PER_SEARCH):
            shards = [receipt.shard for receipt in built.receipts[first : first + SHARDS_PER_SEARCH]]
            rows = [np.flatnonzero(shard_of_row == first + number) for number in range(len(shards))]
            name = digest(key, [shard.sha256 for shard in shards], np.concatenate(rows).tobytes())
            files = [folder / f"{name}-{kind}.arrow" for kind in ("pairs", "outcomes")]
            if all(file.exists() for file in files):
                advance(sum(map(len, rows)))
            else:
                tables = [
                    to_table(decode_shard(read_verified(folder / s.path, s.sha256, "Run again."))) for s in shards
                ]
                relations, results = relater(pa.concat_tables(tables)), []
                for table, own in zip(tables, rows, strict=True):
                    results.append(annotate_table(scorers, table, own, relations, threshold, all_scores))
                    advance(len(own))
                for file, pieces in zip(files, zip(*results, strict=True), strict=True):
                    whole = pa.concat_tables(pieces).sort_by("row").combine_chunks()
                    with atomic(file) as temporary, pa.ipc.new_file(str(temporary), whole.schema) as writer:
                        writer.write_table(whole)
            yield files


def _in_order(models: list[Model], index: pa.Table, parts: list[list[Path]]) -> Iterator[Annotation]:
    for first in range(0, len(index), ROWS_PER_WRITE):
        pairs, outcomes = (pa.concat_tables(_rows(file, first) for file in files) for files in zip(*parts, strict=True))
        yield assemble(models, index.slice(first, ROWS_PER_WRITE), first, pairs, outcomes)


def _rows(file: Path, first: int) -> pa.Table:
    table = pa.ipc.open_file(pa.memory_map(str(file))).read_all()
    start, stop = table["row"].to_numpy().searchsorted([first, first + ROWS_PER_WRITE])
    return table.slice(start, stop - start)


def _write(
    models: list[Model],
    pieces: Iterator[Annotation],
    out: Path,
    formats: list[Format],
    framing: Framing,
    notes: list[str],
) -> Counter[str]:
    page = AnnotationPage(models, notes)
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic(out / output.file(framing))) for output in formats]
        streams = [stack.enter_context(path.open("wb")) for path in paths]
        for piece in pieces:
            page.add(piece)
            for own, stream in zip(formats, streams, strict=True):
                own.write(stream, piece, framing)
        for own, stream in zip(formats, streams, strict=True):
            stream.write(own.closing.encode())
    page.save(out / REPORT)
    return page.statuses
