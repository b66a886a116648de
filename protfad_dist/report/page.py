"""HTML pages that work offline. Every value is escaped."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from protfad_dist.common.files import atomic


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = PackageLoader("protfad_dist.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    with atomic(path) as temporary:
        environment.get_template(template).stream(values).dump(str(temporary), encoding="utf-8")
