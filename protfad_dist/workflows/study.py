"""A study: every task, variant and seed trained and evaluated, as runs nested in one MLflow run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protfad_dist.common.console import leads, say
from protfad_dist.common.files import digest, exclusive, read_record, write_json
from protfad_dist.common.outputs import OutputFolder
from protfad_dist.common.tsv import save_tsv
from protfad_dist.compute.ranks import wait_for_first_rank
from protfad_dist.config.sources import Choices, flatten
from protfad_dist.config.variants import expand_variants, with_grid
from protfad_dist.models.trained import FORMAT as MODEL_FORMAT
from protfad_dist.models.trained import NAME as MODEL_NAME
from protfad_dist.report.sections import Section, write_sections
from protfad_dist.report.study import Result, dimension_figure, study_rows, study_table
from protfad_dist.runtime.tracking import RunHeader, track
from protfad_dist.shards.manifest import Manifest
from protfad_dist.shards.reader import Data
from protfad_dist.train.engine import EngineFactory
from protfad_dist.workflows.common import data_folder
from protfad_dist.workflows.evaluate import Question, evaluate
from protfad_dist.workflows.results import StudyResult
from protfad_dist.workflows.runs import Launch
from protfad_dist.workflows.train import train

FORMAT = 1
EXPLANATION = "Fmax or accuracy: the mean and its 95% interval over seeds."


@dataclass(frozen=True)
class Study:
    """What to compare, and where the runs go."""

    tasks: Sequence[str]
    out: Path
    variants: Sequence[str] = ()  # none: the ablations, or with a grid, the preset as it is
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # each variant runs with every combination
    seeds: int = 3
    split: str | None = None  # None: the test splits; with a grid, which is for choosing settings, validation
    overwrite: bool = False  # replace runs of other data or settings

    @property
    def judged_split(self) -> str:
        return self.split or ("valid" if self.grid else "test")


def study(choices: Choices, design: Study, engine: EngineFactory) -> StudyResult | None:
    """The result, on the first rank. Finished runs are kept, so the same call resumes, and a longer one adds to it."""
    settings = choices.settings()
    out = design.out
    data = Data(data_folder(settings))
    record = out / "study.json"
    manifest = data.manifest
    cells = _cells(choices, design, manifest)
    outputs = OutputFolder(out, "study", design.overwrite)
    params = {"data": settings.data, "data_digest": manifest.digest, "preset": settings.preset}
    with exclusive(out) if leads() else nullcontext():
        if leads():
            outputs.check(["study.tsv", "report.html"])
        earlier = read_record(record, FORMAT, "a study")["key"] if record.exists() else None
        with track(settings.tracking, RunHeader(f"study {out.name}", params, {"job": "study"}), earlier) as run:
            if leads():
                write_json(record, {"format": FORMAT, "key": run.key})
            results = [result for variant, cell in cells for result in _run_cell(cell, variant, design, engine, run.id)]
            if not leads():
                return None
            table = study_table(results, with_published=manifest.is_whole_benchmark and settings.preset == "paper")
            text = f"Preset {settings.preset}, {design.seeds} seeds. {EXPLANATION}"
            caveats = list(dict.fromkeys(caveat for task in design.tasks for caveat in data.caveats(data.task(task))))
            with outputs.replacing() as staging:
                figures = dimension_figure(staging / "dimensions.png", results)
                save_tsv(staging / "study.tsv", [study_rows(results)])
                section = Section("Results", text, table, figures)
                write_sections(staging / "report.html", "Study", str(settings.data), caveats, [section])
            run.attach(out / "study.tsv", out / "report.html", *(out / figure.name for figure in figures))
    say(f"Wrote {out}/study.tsv and report.html")
    return StudyResult(out, study_rows(results), table, [text, *caveats])


def _cells(choices: Choices, design: Study, manifest: Manifest) -> list[tuple[str, Choices]]:
    """Each variant's name and settings, for each task. A typing error stops the study here, and not hours in."""
    lacks_blocks = manifest.embedder and not manifest.embedder.blocks
    names = design.variants or (["full"] if design.grid else ["ablations"])
    cells = []
    for task in dict.fromkeys(design.tasks):
        for variant, overrides in with_grid(expand_variants(names), design.grid).items():
            cell = choices | overrides | {"task": task}
            if cell.settings().contrast.crop == "views" and lacks_blocks and variant not in design.variants:
                say(f"Leaving out {variant}: the data was featurized without inputs.blocks")
            else:
                cells.append((variant, cell))
    return cells


def _run_cell(
    cell: Choices, variant: str, design: Study, engine: EngineFactory, parent: str | None
) -> Iterator[Result]:
    settings = cell.settings()
    runs = []
    folder = design.out / str(settings.task) / _folder_name(variant)
    for seed in range(settings.seed, settings.seed + design.seeds):
        say(f"\n{settings.task}, {variant}, seed {seed}")
        seeded = cell | {"seed": seed, "model": folder / f"seed-{seed}" / "model"}
        launch = Launch(engine, "other runs" if design.overwrite else "nothing", parent, f"{variant} seed {seed}")
        model = train(seeded, launch).folder
        if leads():
            runs.append(_metrics(seeded, model, design))
        wait_for_first_rank()
    for test_set in runs[0]["headline"] if runs else ():
        yield Result(
            variant=variant,
            task=runs[0]["task"],
            split=test_set,
            values=[run["headline"][test_set] for run in runs],
            leaked=any(run["leaked"] for run in runs),
            label_evidence=runs[0].get("label_evidence", "unknown"),
            metric=runs[0]["metric"],
            grid={key: flatten(settings.model_dump(mode="json"))[key] for key in design.grid},
            width=settings.pretrain.width,
            pretrained=settings.network.uses_fad,
        )


def _metrics(choices: Choices, model: Path, design: Study) -> dict[str, Any]:
    """Those of an earlier evaluation, if it was of this very model."""
    file = model.parent / _folder_name(design.judged_split) / "metrics.json"
    stored: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
    card = read_record(model / MODEL_NAME, MODEL_FORMAT, "a model")
    if (stored.get("model_identity"), stored.get("model_sources")) == (card["identity"], card["sources"]):
        return stored
    question = Question(file.parent, design.judged_split, baselines=False, overwrite=True)  # the folder is the study's
    return evaluate(choices.settings(), question).metrics


def _folder_name(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name) else re.sub(r"\W+", "-", name)[:60] + "-" + digest(name)[:6]
