"""The prediction tasks."""

from typing import Literal

TaskName = Literal["go-mf", "go-bp", "go-cc", "ec", "fold", "reaction", "class"]

GO_NAMESPACES = {"go-mf": "molecular_function", "go-bp": "biological_process", "go-cc": "cellular_component"}


def headline_metric(single_label: bool) -> str:
    return "accuracy" if single_label else "fmax"
