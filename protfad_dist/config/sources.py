"""Settings come from a preset, then a YAML file, then flags and `--set`."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError
from protfad_dist.common.plugins import import_plugins
from protfad_dist.config.presets import PRESETS, UNKNOWN_SIZE, Size
from protfad_dist.config.schema import Settings
from protfad_dist.tasks import Task, task_named

DEFAULT_FILE = Path("protfad.yaml")


@dataclass(frozen=True)
class Choices:
    """What the user chose, by dotted key. The preset fills in the rest once the data's size is known."""

    values: Mapping[str, Any]

    def settings(self, size: Size = UNKNOWN_SIZE) -> Settings:
        head = _validate({key: self.values[key] for key in ("preset", "task", "plugins") if key in self.values})
        import_plugins(head.plugins)
        preset = PRESETS[head.preset](task_named(head.task) if head.task else Task("any"), size)
        settings = _validate(flatten(preset.model_dump()) | dict(self.values))
        _check_together(settings)
        return settings

    def __or__(self, more: Mapping[str, Any]) -> "Choices":
        return Choices({**self.values, **more})


def choose(
    flags: Mapping[str, Any],
    assignments: Iterable[str] = (),
    config: Path | None = None,
    sections: tuple[str, ...] = ("",),
) -> Choices:
    """Of the file, only keys that start with one of `sections` are taken."""
    given = {key: value for key, value in flags.items() if value is not None and value != []}
    given |= parse_assignments(assignments)
    data = _validate(given).data
    file = config or DEFAULT_FILE
    stored = _read_file(file) if config or file.is_file() else {}
    stored = {key: value for key, value in stored.items() if key.startswith(sections)}
    if "plugins" in stored and config is None and (file.parent / "model.json").exists():
        raise InputError(f"{file}: names plug-ins, and lies in a model's folder. If you trust it, give it as --config.")
    if "data" in stored and data and _place(data) != _place(stored["data"]):
        say(f"Settings: {file} is not applied, since it describes {stored['data']}")
        stored = {}
    elif stored:
        say(f"Settings: read {file}")
    choices = Choices(stored | given)
    choices.settings()
    return choices


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write it as key=value")
        try:
            values[key.strip()] = yaml.safe_load(text)
        except yaml.YAMLError:
            raise InputError(f"--set {assignment}: the value is not valid YAML") from None
    return values


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _place(data: Path | str) -> Path | str:
    return data.resolve() if isinstance(data, Path) else data


def _read_file(file: Path) -> dict[str, Any]:
    try:
        tree = yaml.safe_load(file.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{file}: cannot be read: {error}") from None
    if not isinstance(tree, dict):
        raise InputError(f"{file}: must hold `key: value` lines")
    values = flatten(tree)
    typed = _validate(values, source=f"{file}: ")
    return {key: _anchor(reduce(getattr, key.split("."), typed), file.parent) for key in values}


def _anchor(value: Any, folder: Path) -> Any:
    """Paths in a file are relative to that file."""
    if isinstance(value, list):
        return [_anchor(item, folder) for item in value]
    return folder / value.expanduser() if isinstance(value, Path) else value


def _validate(values: Mapping[str, Any], source: str = "") -> Settings:
    known = flatten(Settings().model_dump())
    for key in values:
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            raise InputError(f"{source}unknown setting '{key}'" + (f"; did you mean '{close[0]}'?" if close else ""))
    tree: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{source}setting '{place}': {fault['msg']} (got {fault['input']!r})") from None


def _check_together(settings: Settings) -> None:
    if not (settings.pretrain.prior_loss or settings.pretrain.text_loss):
        raise InputError("both pretraining losses are off; for no pretraining, set network.domain_table=learnt")
    if len(settings.structure.radii) != len(settings.structure.channels):
        raise InputError("structure.radii and structure.channels need one value each for every level")
    if settings.pretrain.width % settings.network.heads:
        raise InputError(f"pretrain.width must be a multiple of network.heads ({settings.network.heads})")
