"""The ablations of the ProtFAD paper, each as overrides of a preset, with their published figures; and grids."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.config.sources import parse_assignments

NO_CONTRAST = {"contrast.loss": "none"}
NOT_PRETRAINED = {"network.domain_table": "learnt"}
WIDTHS = (256, 512, 768, 1024, 1280)
POSITIONS = ("none", "bert", "field", "mlp", "box")

VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "no-sequence": {"network.sequence": False},
    "no-domains": {"network.domains": False},
    "no-structure": {"network.structure": False},
    "domains-only": {"network.sequence": False, "network.structure": False},
    "no-pretraining": NOT_PRETRAINED,
    "binary-domains": {"network.domain_table": "binary"},
    "priors-only": {"pretrain.text_loss": False},
    "text-only": {"pretrain.prior_loss": False},
    "mean-pooling": {"network.pooling": "mean"},
    "residual-attention": {"network.pooling": "residual-attention"},
    "no-contrast": NO_CONTRAST,
    "infonce": {"contrast.loss": "infonce"},
    "crop-views": {"contrast.crop": "views"},
    "leaked": {"leak_held_out": True},
    # The paper compares position encodings without the contrastive loss.
    **{f"position-{kind}": NO_CONTRAST | {"network.position": kind} for kind in POSITIONS},
    **{f"width-{width}": {"pretrain.width": width} for width in WIDTHS},
    **{f"width-{width}-learnt": NOT_PRETRAINED | {"pretrain.width": width} for width in WIDTHS},
}
GROUPS = {
    "ablations": [name for name in VARIANTS if not name.startswith(("position-", "width-"))],
    "positions": [name for name in VARIANTS if name.startswith("position-")],
    "dimensions": [name for name in VARIANTS if name.startswith("width-")],
}

# Wang et al., arXiv 2405.15158. A column is a task and one of its test sets.
COLUMNS = [(task, "test") for task in ("go-bp", "go-mf", "go-cc", "ec")]
COLUMNS += [("fold", "test_superfamily"), ("fold", "test_family"), ("reaction", "test")]
_ROWS = {
    "full": (0.518, 0.701, 0.551, 0.911, 0.908, 0.998, 0.923),
    "domains-only": (0.511, 0.698, 0.533, 0.878, 0.850, 0.991, 0.867),
    "no-domains": (0.485, 0.672, 0.519, 0.875, 0.830, 0.995, 0.906),
    "no-pretraining": (0.495, 0.683, 0.532, 0.868, 0.881, 0.996, 0.909),
    "mean-pooling": (0.508, 0.697, 0.545, 0.899, 0.871, 0.997, 0.909),
    "no-contrast": (0.514, 0.699, 0.528, 0.904, 0.902, 0.997, 0.910),
    "infonce": (0.512, 0.698, 0.520, 0.905, 0.891, 0.997, 0.911),
    "no-sequence": (0.500, 0.694, 0.496, 0.909),
    "no-structure": (0.515, 0.701, 0.548, 0.906),
}
PUBLISHED = {(name, *column): value for name, row in _ROWS.items() for column, value in zip(COLUMNS, row, strict=False)}
PUBLISHED |= {
    (f"position-{kind}", "ec", "test"): value
    for kind, value in zip(POSITIONS, (0.9024, 0.8998, 0.9015, 0.9045, 0.9050), strict=True)
}


def expand_variants(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A name is a variant, a group of them, or `key=value` overrides separated by spaces."""
    chosen = {}
    for name in (one for given in names for one in GROUPS.get(given, [given])):
        if name not in VARIANTS and "=" not in name:
            known = ", ".join([*GROUPS, *VARIANTS])
            raise InputError(f"--variant {name}: is neither key=value nor one of {known}")
        chosen[name] = VARIANTS[name] if name in VARIANTS else parse_assignments(name.split())
    return chosen


def with_grid(variants: dict[str, dict[str, Any]], grid: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
    """Each variant with every combination of the grid's values, by a name that tells them."""
    if not grid:
        return variants
    for key, values in grid.items():
        if isinstance(values, str) or not len(values):
            raise InputError(f"the grid needs a list of values for {key}")
    combined = {}
    for name, overrides in variants.items():
        for values in itertools.product(*grid.values()):
            point = {
                key: value.item() if isinstance(value, np.generic) else value
                for key, value in zip(grid, values, strict=True)
            }
            words = [] if name == "full" else [name]
            combined[" ".join([*words, *(f"{key}={value}" for key, value in point.items())])] = overrides | point
    return combined


def parse_grid(axes: Iterable[str]) -> dict[str, list[Any]]:
    """An axis is a list, `key=a,b,c`, or a range with its count of values: `key=4..12/3`, `key=1e-4..1e-2/5log`."""
    grid = {}
    for axis in axes:
        key, _, text = axis.partition("=")
        values = _range(axis, text) if ".." in text else parse_assignments([f"{key}=[{text}]"])[key.strip()]
        if not values:
            raise InputError(f"--grid {axis}: write it as key=a,b,c or as key=low..high/count")
        grid[key.strip()] = values
    return grid


def _range(axis: str, text: str) -> list[float]:
    """Whole numbers if both ends are written as such."""
    number = r"\s*(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)\s*"
    found = re.fullmatch(rf"{number}\.\.{number}/\s*([1-9]\d?)\s*(log)?", text)
    if not found or (found[4] and min(float(found[1]), float(found[2])) <= 0):
        raise InputError(
            f"--grid {axis}: write a range as low..high/count, or with ends above zero as low..high/countlog"
        )
    spaced = (np.geomspace if found[4] else np.linspace)(float(found[1]), float(found[2]), int(found[3]))
    is_whole = found[1].lstrip("-").isdecimal() and found[2].lstrip("-").isdecimal()
    return list(dict.fromkeys(round(value) if is_whole else float(f"{value:.3g}") for value in spaced))
