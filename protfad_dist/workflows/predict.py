"""`protfad predict`: featurize once, score with every model, and write the outputs. Each stage resumes."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from protfad_dist import __version__
from protfad_dist.annotate.annotation import Annotation, Results
from protfad_dist.annotate.calls import Wanted
from protfad_dist.annotate.gaf import Framing
from protfad_dist.annotate.writers import FORMATS, check_formats
from protfad_dist.common.console import progress, say
from protfad_dist.common.files import atomic, digest, exclusive, read_verified
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.common.storage import Folder
from protfad_dist.config.schema import Settings
from protfad_dist.evidence.panel import input_checksums
from protfad_dist.featurize.intake import make_plan, with_files_listed
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.featurize.shards import ShardsWritten, build_shards
from protfad_dist.report.annotation import AnnotationPage
from protfad_dist.runtime.ray import RayPool, in_cluster
from protfad_dist.shards.samples import decode_shard, to_table
from protfad_dist.workflows.predictor import Predictor

SHARDS_PER_SEARCH = 16  # DIAMOND has a fixed cost for each search
ROWS_PER_WRITE = 4096
REPORT = "report.html"
UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class Order:
    """What the user wants written."""

    outputs: OutputFolder
    formats: Sequence[str] = ()  # beside predictions.tsv, proteins.tsv and the report
    threshold: float | None = None
    framing: Framing = Framing()  # noqa: RUF009 (it is frozen)


class PredictionJob:
    def __init__(self, models: Sequence[str | Path], settings: Settings, order: Order) -> None:
        self.predictor = Predictor(models, settings)
        self.settings, self.outputs = settings, order.outputs
        check_formats(list(order.formats), order.framing, [model.card.task for model in self.predictor.models])
        self.framing = order.framing.for_models(self.predictor.models)
        self.formats = [FORMATS[name] for name in dict.fromkeys(["predictions", "proteins", *order.formats])]
        self.wanted = Wanted(order.threshold, any(output.needs_all_scores for output in self.formats))
        self.notes = list(self.predictor.notes)
        if "cafa" in order.formats and not self.framing.taxon:
            self.notes.append(
                "CAFA's checker wants the taxon in the file's name; with --taxon, cafa.txt gets that name"
            )
        self.folder = order.outputs.path / UNFINISHED

    def run(self) -> Counter[str]:
        """Gives the number of proteins of each status."""
        inputs = with_files_listed(self.settings.inputs)
        files = [*(output.file(self.framing) for output in self.formats), REPORT]
        self.outputs.check(files, [*inputs.proteins, *inputs.domains, self.settings.hits])
        for note in self.notes:
            say(note)
        with exclusive(self.outputs.path):
            shards = self._featurize()
            stems = list(self._score(shards))
            with self.outputs.replacing() as staging:
                statuses = self._write(self._in_order(shards.index, stems), staging)
            shutil.rmtree(self.folder)
        say(
            f"{len(shards.index):,} proteins: "
            f"{', '.join(f'{count:,} {status}' for status, count in statuses.most_common())}"
        )
        say(f"Wrote {', '.join(files)} to {self.outputs.path}")
        return statuses

    def _featurize(self) -> ShardsWritten:
        machine, inputs = self.settings.machine, self.settings.inputs
        pools = RayPool(machine) if in_cluster() and machine.ray else nullcontext(LocalPool(machine.precision))
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch, pools as pool:
            plan = make_plan(inputs, Path(scratch), pool)
            embedder = self.predictor.prepare(plan)
            uses_domains = any(model.card.shape.domain_rows for model in self.predictor.models)
            if uses_domains and not len(plan.entries) and not inputs.domains:
                plan.notes.append("No protein has domains. With InterProScan's output as --domains, calls are better.")
            for note in plan.notes:
                say(note)
            self.notes += plan.notes
            shards = build_shards(Folder(self.folder), plan, embedder, pool)
        self.predictor.require_widths([shards.width])
        return shards

    def _score(self, shards: ShardsWritten) -> Iterator[Path]:
        """For each group of shards, the stem of the files that hold its results, sorted by input row."""
        models = [(model.card.identity, model.card.sources) for model in self.predictor.models]
        key = digest(__version__, models, self.predictor.notes, input_checksums(self.settings), asdict(self.wanted))
        shard_of_row = shards.index["shard"].to_numpy()
        with progress("Scoring", int((shard_of_row >= 0).sum()), "proteins") as advance:
            for first in range(0, len(shards.receipts), SHARDS_PER_SEARCH):
                files = [receipt.shard for receipt in shards.receipts[first : first + SHARDS_PER_SEARCH]]
                rows = np.concatenate([np.flatnonzero(shard_of_row == first + number) for number in range(len(files))])
                stem = self.folder / digest(key, [file.sha256 for file in files], rows.tobytes())
                if all(_file(stem, part).exists() for part in Results._fields):
                    advance(len(rows))
                else:
                    contents = (read_verified(self.folder / file.path, file.sha256, "Run again.") for file in files)
                    tables = (to_table(decode_shard(content), self.predictor.plug_in_arrays) for content in contents)
                    _save(stem, self.predictor.score(pa.concat_tables(tables), rows, self.wanted, advance))
                yield stem

    def _in_order(self, listed: pa.Table, stems: list[Path]) -> Iterator[Annotation]:
        for first in range(0, len(listed), ROWS_PER_WRITE):
            results = Results.joined([_load(stem, first, first + ROWS_PER_WRITE) for stem in stems])
            yield self.predictor.caller.assemble(listed.slice(first, ROWS_PER_WRITE), results, first)

    def _write(self, pieces: Iterator[Annotation], out: Path) -> Counter[str]:
        page = AnnotationPage(self.predictor.models, self.notes)
        with ExitStack() as stack:
            paths = [stack.enter_context(atomic(out / output.file(self.framing))) for output in self.formats]
            streams = [stack.enter_context(path.open("wb")) for path in paths]
            for piece in pieces:
                page.add(piece)
                for output, stream in zip(self.formats, streams, strict=True):
                    output.write(stream, piece, self.framing)
            for output, stream in zip(self.formats, streams, strict=True):
                stream.write(output.closing.encode())
        page.save(out / REPORT)
        return page.statuses


def _file(stem: Path, part: str) -> Path:
    return stem.with_name(f"{stem.name}-{part}.arrow")


def _save(stem: Path, results: Results) -> None:
    for part, table in results._asdict().items():
        with atomic(_file(stem, part)) as temporary, pa.ipc.new_file(str(temporary), table.schema) as writer:
            writer.write_table(table.sort_by("row").combine_chunks())


def _load(stem: Path, first_row: int, end_row: int) -> Results:
    tables = []
    for part in Results._fields:
        table = pa.ipc.open_file(pa.memory_map(str(_file(stem, part)))).read_all()
        start, stop = table["row"].to_numpy().searchsorted([first_row, end_row])
        tables.append(table.slice(start, stop - start))
    return Results(*tables)
