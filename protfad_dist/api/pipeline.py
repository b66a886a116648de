"""The jobs, as calls. Each command is a thin layer over one of them.

Under a launcher such as `deepspeed`, the calls that train are collective: every rank must make them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from protfad_dist.api.arguments import InputFiles, Location, Locations, ProteinFiles, SettingsLike, choices_of, listed
from protfad_dist.common.errors import InputError
from protfad_dist.runtime.environment import silence_telemetry
from protfad_dist.workflows.results import (
    DomainEmbeddings,
    Evaluation,
    FeaturizedData,
    Predictions,
    StudyResult,
    TrainedModel,
)

if TYPE_CHECKING:
    from protfad_dist.workflows.runs import Launch


def featurize(
    data: Location | None = None, *, settings: SettingsLike = None, **inputs: Unpack[InputFiles]
) -> FeaturizedData:
    """Turn input files into shards in the folder or at the URI `data`. Only what is missing or changed is done."""
    silence_telemetry()
    chosen = choices_of(settings, data=data, inputs=inputs).settings()
    from protfad_dist.workflows import featurize as workflow

    return workflow.featurize(chosen)


def pretrain(
    data: Location | None = None, *, out: Location | None = None, overwrite: bool = False, settings: SettingsLike = None
) -> DomainEmbeddings:
    """Pretrain domain embeddings. Without `out` they go under work/fad, where `train` finds them."""
    chosen = choices_of(settings, data=data).settings()
    launch = _launch(overwrite)
    from protfad_dist.shards.reader import Data
    from protfad_dist.workflows.common import data_folder
    from protfad_dist.workflows.pretrain import load_on_every_rank, require_pretrained

    folder = require_pretrained(Data(data_folder(chosen)), chosen, launch, _path(out))
    return DomainEmbeddings(folder, load_on_every_rank(folder).record.history)


def train(
    data: Location | None = None,
    task: str | None = None,
    *,
    model: Location | None = None,
    preset: str | None = None,
    overwrite: bool = False,
    settings: SettingsLike = None,
) -> TrainedModel:
    """Train a model into the folder `model`, after pretraining if that is needed. The same call resumes."""
    choices = choices_of(settings, data=data, task=task, model=model, preset=preset)
    choices.settings()  # a typing error is found before torch is imported
    launch = _launch(overwrite)
    from protfad_dist.workflows import train as workflow

    return workflow.train(choices, launch)


def evaluate(
    data: Location | None = None,
    model: Location | None = None,
    *,
    out: Location | None = None,
    split: str | None = None,
    predictions: Location | None = None,
    gained: Location | None = None,
    task: str | None = None,
    overwrite: bool = False,
    settings: SettingsLike = None,
) -> Evaluation:
    """Judge a model, or a table of `predictions` for a `task`, beside the baselines. Only one rank may call it."""
    if model and predictions:
        raise InputError("give --model or --predictions, not both")
    silence_telemetry()
    chosen = choices_of(settings, data=data, model=model, task=task).settings()
    from protfad_dist.workflows import evaluate as workflow

    question = workflow.Question(_path(out), split, _path(predictions), _path(gained), overwrite=overwrite)
    return workflow.evaluate(chosen, question)


def study(
    data: Location | None = None,
    tasks: str | Sequence[str] = (),
    *,
    out: Location,
    variants: Sequence[str] = (),
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 3,
    split: str | None = None,
    overwrite: bool = False,
    settings: SettingsLike = None,
) -> StudyResult | None:
    """Train and judge variants, each with every combination of the `grid`, over seeds. Later ranks get None.

    A study with a grid is for choosing settings, so it is judged on validation unless `split` says otherwise.
    """
    if not tasks or seeds < 1:
        raise InputError("a study needs a task, and at least one seed")
    choices = choices_of(settings, data=data)
    engine = _launch(overwrite).engine
    from protfad_dist.workflows import study as workflow

    design = workflow.Study(listed(tasks), Path(out), listed(variants), grid or {}, seeds, split, overwrite)
    return workflow.study(choices, design, engine)


def predict(
    models: Locations,
    *,
    out: Location,
    formats: Sequence[str] = (),
    threshold: float | None = None,
    author: str = "ProtFAD",
    database: str | None = None,
    overwrite: bool = False,
    settings: SettingsLike = None,
    **inputs: Unpack[ProteinFiles],
) -> Predictions:
    """Annotate proteins into files, however many they are. `Annotator` gives tables in memory instead."""
    silence_telemetry()
    chosen = choices_of(settings, inputs=inputs).settings()
    from protfad_dist.annotate.gaf import Framing
    from protfad_dist.common.outputs import OutputFolder
    from protfad_dist.workflows.predict import Order, PredictionJob

    framing = Framing(author, chosen.inputs.taxon, database)
    order = Order(OutputFolder(Path(out), "predict", overwrite), listed(formats), threshold, framing)
    return Predictions(Path(out), dict(PredictionJob(listed(models), chosen, order).run()))


def _launch(overwrite: bool) -> "Launch":
    silence_telemetry()
    from protfad_dist.runtime.deepspeed import join_ranks
    from protfad_dist.workflows.runs import Launch

    return Launch(join_ranks(), "any run" if overwrite else "nothing")


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)
