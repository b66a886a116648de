"""The output formats of `predict`. Each takes the annotation piece by piece."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.annotate.annotation import Annotation
from protfad_dist.annotate.gaf import ASPECTS, Framing, gaf_header, gaf_rows
from protfad_dist.common.arrays import positions, ranks_within
from protfad_dist.common.errors import InputError
from protfad_dist.common.tsv import write_tsv

KAGGLE_TERMS = 1500  # for each protein, over all aspects


@dataclass(frozen=True)
class Format:
    file: Callable[[Framing], str]
    rows: Callable[[Annotation, Framing], pa.Table]
    header: bool = True
    opening: Callable[[Framing], str] = lambda framing: ""
    closing: str = ""
    needs_all_scores: bool = False

    def write(self, stream: BinaryIO, annotation: Annotation, framing: Framing) -> None:
        first = stream.tell() == 0
        stream.write(self.opening(framing).encode() * first)
        write_tsv(stream, self.rows(annotation, framing), self.header and first)


def _go(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("task").isin(list(ASPECTS)))


def _cafa_name(framing: Framing) -> str:
    """CAFA's checker reads the team, the model's number, the taxon and the ontology from the name."""
    return f"{framing.author}_1_{framing.taxon}_go.txt" if framing.taxon else "cafa.txt"


def _cafa(annotation: Annotation, framing: Framing) -> pa.Table:
    scores = _go(annotation.scores)
    hundredths = pa.array([f"{value / 100:.2f}" for value in range(101)])
    return scores.select([0, 1]).append_column(
        "score", hundredths.take(np.rint(scores["score"].to_numpy() * 100).astype(int))
    )


def _kaggle(annotation: Annotation, framing: Framing) -> pa.Table:
    scores = _go(annotation.scores)
    place = positions(scores["protein"], annotation.proteins["protein"])
    best = np.lexsort((-scores["score"].to_numpy(), place))[ranks_within(np.bincount(place)) < KAGGLE_TERMS]
    return scores.select([0, 1]).append_column("score", pa.array(scores["score"].to_numpy().round(3))).take(best)


FORMATS = {
    "predictions": Format(lambda _: "predictions.tsv", lambda annotation, _: annotation.predictions),
    "proteins": Format(lambda _: "proteins.tsv", lambda annotation, _: annotation.proteins),
    "scores": Format(lambda _: "scores.tsv", lambda annotation, _: annotation.scores, needs_all_scores=True),
    "pairs": Format(
        lambda _: "gene2go.tsv", lambda annotation, _: _go(annotation.predictions).select([0, 1]), header=False
    ),
    "gaf": Format(lambda _: "annotations.gaf", gaf_rows, header=False, opening=gaf_header),
    "cafa": Format(
        _cafa_name,
        _cafa,
        header=False,
        opening=lambda framing: f"AUTHOR {framing.author}\nMODEL 1\nKEYWORDS machine learning.\n",
        closing="END\n",
        needs_all_scores=True,
    ),
    "kaggle": Format(lambda _: "submission.tsv", _kaggle, header=False, needs_all_scores=True),
}


def check_formats(names: list[str], framing: Framing, tasks: list[str]) -> None:
    if unknown := [name for name in names if name not in FORMATS]:
        raise InputError(f"there is no format {unknown[0]!r}; there are {', '.join(FORMATS)}")
    if not re.fullmatch(r"\w+", framing.author):
        raise InputError(f"--author {framing.author!r}: must be one word")
    if framing.database and not re.fullmatch(r"[\w.-]+", framing.database):
        raise InputError(f"--database {framing.database!r}: must be one word")
    if "cafa" in names and "_" in framing.author:
        raise InputError(f"--author {framing.author!r}: CAFA's checker ends a team's name at its first underscore")
    if "gaf" in names and not framing.taxon:
        raise InputError("--format gaf needs --taxon, the NCBI id of the organism")
    for name in {"pairs", "gaf", "cafa", "kaggle"}.intersection(names):
        if not ASPECTS.keys() & tasks:
            raise InputError(f"--format {name} holds GO terms, but no model predicts any")
