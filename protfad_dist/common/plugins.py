"""Parts by name: the built-in ones, and those that a user's code registers.

Stored folders hold only the names of parts. Code is imported when the user's settings name it, or when an installed
package announces it as an entry point, and never because a folder asks for it.
"""

import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from protfad_dist.common.errors import InputError

ENTRY_POINT_GROUP = "protfad_dist.plugins"
PART_NAME = r"[a-z][a-z0-9_-]*"  # it becomes part of file names and of the keys of weights

Part = TypeVar("Part")
_modules_from_files: dict[Path, ModuleType] = {}


class Registry(Generic[Part]):
    """The parts of one kind. A built-in one is given as `module:attribute`, and is imported when it is first needed."""

    def __init__(self, kind: str, built_in: Mapping[str, str], reserved: Iterable[str] = ()) -> None:
        self.kind, self.built_in = kind, built_in
        self._reserved = {*built_in, *reserved}
        self._registered: dict[str, Part] = {}

    def add(self, part: Part) -> None:
        """A later part takes the place of an earlier one of its name, as when a notebook's cell is run again."""
        name = getattr(part, "name", None)
        if not (isinstance(name, str) and re.fullmatch(PART_NAME, name)):
            raise InputError(f"a {self.kind} needs a `name` of lower-case letters, digits, - and _; got {name!r}")
        if name in self._reserved:
            raise InputError(f"the name {name} is taken by this package; give the {self.kind} another")
        self._registered[name] = part

    def find(self, name: str) -> Part | None:
        if name not in self.built_in:
            return self.plug_ins().get(name)
        module, _, attribute = self.built_in[name].partition(":")
        part: Part = getattr(importlib.import_module(module), attribute)
        return part

    def get(self, name: str) -> Part:
        part = self.find(name)
        if part is None:
            known = ", ".join([*self.built_in, *self.plug_ins()])
            raise InputError(
                f"there is no {self.kind} named {name!r}; there are {known}. If it comes from a plug-in, install that, "
                "or name its file with --set plugins=FILE.py"
            )
        return part

    def plug_ins(self) -> Mapping[str, Part]:
        """The parts that are not built in."""
        _import_installed_plugins()
        return self._registered


def register(part: Part) -> Part:
    """Make a task, or the class of a source, an embedder or a modality, known by its name. It works as a decorator."""
    registry: Any = getattr(part, "registry", None)
    if not isinstance(registry, Registry):
        raise InputError(f"{part!r} is no task, and no subclass of Source, Embedder or Modality")
    registry.add(part)
    return part


def import_plugins(plugins: Iterable[Path | str]) -> None:
    """Import Python files and modules, once each, so that they register their parts."""
    for plugin in plugins:
        if isinstance(plugin, Path):
            _import_file(plugin)
            continue
        try:
            importlib.import_module(plugin)
        except ModuleNotFoundError as error:
            raise InputError(f"plug-in {plugin}: cannot be imported: {error}") from None


def modules_from_files() -> list[ModuleType]:
    """The plug-ins that another process cannot import by name."""
    return list(_modules_from_files.values())


def _import_file(path: Path) -> None:
    if path.resolve() in _modules_from_files:
        return
    if not path.is_file():
        raise InputError(f"plug-in {path}: no such file")
    name = f"protfad_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"  # the same on every machine
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    _modules_from_files[path.resolve()] = module


@cache
def _import_installed_plugins() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
