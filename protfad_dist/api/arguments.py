"""The forms in which calls take files and settings."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, TypedDict

from protfad_dist.config.sources import Choices, flatten

Location = str | os.PathLike[str]  # a path, a URI, or the result of an earlier call
Locations = Location | Sequence[Location]
SettingsLike = Mapping[str, Any] | Choices | None  # as `--set` takes them, such as {"train.epochs": 5}, or nested


class ProteinFiles(TypedDict, total=False):
    """The flags that `protfad featurize` and `protfad predict` share."""

    proteins: Locations
    domains: Locations
    structures: Locations
    embeddings: Locations
    esm: str
    taxon: int


class InputFiles(ProteinFiles, total=False):
    """The flags of `protfad featurize`."""

    labels: Locations
    evidence: str | Sequence[str]
    until: str | date
    splits: Locations
    ontology: Locations
    entries: Locations
    interpro2go: Location
    text_model: str
    benchmark: Location
    corpus: Locations
    sifts: Location
    exclude: Locations


def choices_of(settings: SettingsLike, **named: Any) -> Choices:
    """The settings, with those arguments that are not None laid over them. No file is read."""
    given = dict(settings.values) if isinstance(settings, Choices) else flatten(settings or {})
    given |= {key: value for key, value in flatten(named).items() if value is not None}
    return Choices({key: _plain(value) for key, value in given.items()})


def listed(locations: Locations) -> list[str]:
    return [os.fspath(one) for one in ([locations] if isinstance(locations, str | os.PathLike) else locations)]


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
