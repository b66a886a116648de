"""A study: every task, variant and seed trained and evaluated, as runs nested in one MLflow run."""

import json
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from protfad_dist.config.sources import Choices
from protfad_dist.config.variants import expand_variants
from protfad_dist.console import leads, say, show_table
from protfad_dist.files import digest, exclusive, read_record, write_json
from protfad_dist.ops.ranks import wait_for_first_rank
from protfad_dist.predict.model import FORMAT as MODEL_FORMAT
from protfad_dist.predict.model import NAME as MODEL_NAME
from protfad_dist.report.sections import Section, write_sections
from protfad_dist.report.study import Result, dimension_figure, study_rows, study_table
from protfad_dist.runtime.tracking import track
from protfad_dist.shards.reader import Data
from protfad_dist.train.engine import EngineFactory
from protfad_dist.tsv import save_tsv
from protfad_dist.workflows.common import data_folder
from protfad_dist.workflows.evaluate import evaluate
from protfad_dist.workflows.train import train

FORMAT = 1


def study(
    choices: Choices, tasks: list[str], names: list[str], seeds: int, split: str, out: Path, engine: EngineFactory
) -> None:
    """Finished runs are kept, so the same command resumes, and a longer one adds to it."""
    settings, variants = choices.settings(), expand_variants(names)
    manifest, record = Data(data_folder(settings)).manifest, out / "study.json"
    cells = {(task, name): choices | own | {"task": task} for task in tasks for name, own in variants.items()}
    for (task, name), cell in list(cells.items()):  # a typing error stops the study now, not hours in
        lacks_blocks = manifest.embedder and not manifest.embedder.blocks
        if cell.settings().contrast.crop == "views" and lacks_blocks and name not in names:
            say(f"Leaving out {name}: the data was featurized without inputs.blocks")
            del cells[task, name]
    params = {"data": settings.data, "data_digest": manifest.digest, "preset": settings.preset}
    with exclusive(out) if leads() else nullcontext():
        earlier = read_record(record, FORMAT, "a study")["key"] if record.exists() else None
        with track(settings.tracking, f"study {out.name}", params, {"job": "study"}, earlier) as run:
            if leads():
                write_json(record, {"format": FORMAT, "key": run.key})
            results = [
                result
                for (task, name), cell in cells.items()
                for result in _run_cell(cell, name, seeds, split, out / task / _folder_name(name), engine, run.id)
            ]
            if not leads():
                return
            table = study_table(results, with_published=manifest.is_whole_benchmark and settings.preset == "paper")
            figures = dimension_figure(out / "dimensions.png", results)
            text = (
                f"Preset {settings.preset}, {seeds} seeds. Fmax or accuracy: the mean and its 95% interval over seeds."
            )
            save_tsv(out / "study.tsv", [study_rows(results)])
            write_sections(
                out / "report.html",
                "Study",
                str(settings.data),
                manifest.caveats,
                [Section("Results", text, table, figures)],
            )
            run.attach(out / "study.tsv", out / "report.html", *figures)
    show_table(*table)
    say("\n".join([text, *manifest.caveats, f"Wrote {out}/study.tsv and report.html"]))


def _run_cell(
    cell: Choices, name: str, seeds: int, split: str, folder: Path, engine: EngineFactory, parent: str | None
) -> Iterator[Result]:
    settings, runs = cell.settings(), []
    for seed in range(settings.seed, settings.seed + seeds):
        say(f"\n{settings.task}, {name}, seed {seed}")
        own = cell | {"seed": seed, "model": folder / f"seed-{seed}" / "model"}
        model = train(own, engine, parent=parent, label=f"{name} seed {seed}")
        if leads():
            runs.append(_metrics(own, model, split))
        wait_for_first_rank()
    for test_set in runs[0]["headline"] if runs else ():
        values, leaked = [run["headline"][test_set] for run in runs], any(run["leaked"] for run in runs)
        yield Result(
            name, runs[0]["task"], test_set, values, leaked, settings.pretrain.width, settings.network.uses_fad
        )


def _metrics(choices: Choices, model: Path, split: str) -> dict[str, Any]:
    file = model.parent / _folder_name(split) / "metrics.json"
    stored: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
    if stored.get("model_identity") == read_record(model / MODEL_NAME, MODEL_FORMAT, "a model")["identity"]:
        return stored
    return evaluate(choices.settings(), file.parent, split, brief=True)


def _folder_name(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name) else re.sub(r"\W+", "-", name)[:60] + "-" + digest(name)[:6]
