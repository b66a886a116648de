"""Digests of a plug-in's code, so that what it made before an edit is not taken for up to date."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from protfad_dist.common.files import checksum, digest


def function_digest(function: Callable[..., Any]) -> str:
    """Comments and layout do not count. A function typed at a prompt has no text, and counts by its name."""
    try:
        return digest(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    except (OSError, SyntaxError):
        return digest(function.__name__)


def class_digest(kind: type) -> str:
    """Of the methods that a class has from outside this package."""
    users_classes = [base for base in kind.__mro__ if not base.__module__.startswith("protfad_dist.")]
    members = (getattr(member, "__func__", member) for base in users_classes for member in vars(base).values())
    return digest([function_digest(member) for member in members if inspect.isfunction(member)])


def module_digest(kind: type) -> str:
    """Of the whole file that defines a class, and so of its helpers too. A notebook has no file."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return checksum(Path(file)) if file and Path(file).is_file() else class_digest(kind)
