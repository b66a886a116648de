"""A page of tables and figures, as evaluations, studies and analyses write it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from protfad_dist.report.page import write_page

Table = tuple[Sequence[str], Sequence[Sequence[object]]]  # header, rows


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: Table | None = None
    figures: Sequence[Path] = ()

    @property
    def images(self) -> list[tuple[str, str]]:
        return [(path.stem.replace("-", " "), base64.b64encode(path.read_bytes()).decode()) for path in self.figures]


def write_sections(path: Path, title: str, subtitle: str, notes: Sequence[str], sections: Sequence[Section]) -> None:
    write_page(path, "sections.html", title=title, subtitle=subtitle, notes=notes, sections=sections)
