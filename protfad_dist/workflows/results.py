"""What the jobs give back. Those that wrote a folder can be passed on wherever a path is taken."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class _InFolder:
    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)


@dataclass(frozen=True)
class FeaturizedData:
    location: Path | str  # a folder or a URI
    counts: dict[str, int]  # of proteins: in all, with each modality, and in each split
    notes: list[str]  # on input that was repaired or not used

    def __fspath__(self) -> str:
        return str(self.location)


@dataclass(frozen=True)
class DomainEmbeddings(_InFolder):
    history: list[dict[str, float]] = field(repr=False)  # a row for each epoch


@dataclass(frozen=True)
class TrainedModel(_InFolder):
    task: str
    validation: dict[str, float]  # as on the model's card
    caveats: list[str]  # must stand beside those figures
    run_id: str | None  # in MLflow
    history: list[dict[str, float]] = field(repr=False)  # a row for each epoch of the first network


@dataclass(frozen=True)
class Evaluation(_InFolder):
    metrics: dict[str, Any] = field(repr=False)  # as in metrics.json

    @property
    def headline(self) -> dict[str, float]:
        """Fmax, or for one label to a protein accuracy, on each split."""
        return dict(self.metrics["headline"])

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must know."""
        return list(self.metrics["notes"])


@dataclass(frozen=True)
class StudyResult(_InFolder):
    table: "pa.Table"  # as in study.tsv: a row for each variant, task and split
    summary: tuple[Any, Any] = field(repr=False)  # the header and the rows that the command prints
    notes: list[str] = field(repr=False)


@dataclass(frozen=True)
class Predictions(_InFolder):
    statuses: dict[str, int]  # the proteins that are annotated, have no call, or were rejected
