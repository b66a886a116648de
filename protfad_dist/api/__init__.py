"""The Python interface: every job as a typed call that gives its result. Bad input raises `InputError`.

What needs torch is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from protfad_dist.api.pipeline import evaluate, featurize, predict, pretrain, study, train
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.workflows.results import (
    DomainEmbeddings,
    Evaluation,
    FeaturizedData,
    Predictions,
    StudyResult,
    TrainedModel,
)

if TYPE_CHECKING:
    from protfad_dist.annotate.annotation import Annotation
    from protfad_dist.api.annotator import Annotator, Domain, Protein
    from protfad_dist.api.datasets import ProteinDataset

__all__ = [
    "Annotation",
    "Annotator",
    "Domain",
    "DomainEmbeddings",
    "Evaluation",
    "FeaturizedData",
    "InputError",
    "Predictions",
    "Protein",
    "ProteinDataset",
    "RunError",
    "StudyResult",
    "TrainedModel",
    "evaluate",
    "featurize",
    "predict",
    "pretrain",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'datasets' if name == 'ProteinDataset' else 'annotator'}"), name)
