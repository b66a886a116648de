"""The output formats of `predict`. Each takes the annotation piece by piece."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.arrays import positions, ranks_within
from protfad_dist.errors import InputError
from protfad_dist.predict.annotation import Annotation
from protfad_dist.predict.model import Model
from protfad_dist.tsv import write_tsv

KAGGLE_TERMS = 1500  # for each protein, over all aspects
PROTEIN_COMPLEX = "GO:0032991"
GAF_ASPECTS = {"go-mf": ("F", "enables"), "go-bp": ("P", "involved_in"), "go-cc": ("C", "located_in")}


@dataclass(frozen=True)
class Framing:
    """What GAF and CAFA files need besides the annotation."""

    author: str = "ProtFAD"
    taxon: int | None = None
    complexes: frozenset[str] = frozenset()  # a protein is part of these terms, and not located in them


@dataclass(frozen=True)
class Format:
    file: str
    rows: Callable[[Annotation, Framing], pa.Table]
    header: bool = True
    opening: Callable[[Framing], str] = lambda framing: ""
    closing: str = ""
    needs_all_scores: bool = False

    def write(self, stream: BinaryIO, annotation: Annotation, framing: Framing) -> None:
        first = stream.tell() == 0
        stream.write(self.opening(framing).encode() * first)
        write_tsv(stream, self.rows(annotation, framing), self.header and first)


def protein_complexes(model: Model) -> set[str]:
    hierarchy = model.hierarchy
    column = hierarchy.column.get(PROTEIN_COMPLEX)
    return set() if column is None else {hierarchy.terms[row] for row in hierarchy.ancestors[:, [column]].nonzero()[0]}


def _go(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("task").isin(list(GAF_ASPECTS)))


def _gaf(annotation: Annotation, framing: Framing) -> pa.Table:
    calls = _go(annotation.predictions)
    proteins = annotation.proteins.take(positions(calls["protein"], annotation.proteins["protein"]))
    task = positions(calls["task"], list(GAF_ASPECTS))
    aspect, relation = (pa.array(values).take(task) for values in zip(*GAF_ASPECTS.values(), strict=True))
    relation = pc.if_else(positions(calls["term"], sorted(framing.complexes)) >= 0, "part_of", relation)
    support = [
        "|".join(f"InterPro:{entry}" for entry in re.findall(r"IPR\d+", own)) for own in calls["domains"].to_pylist()
    ]
    columns = [
        *(framing.author, calls["protein"], calls["protein"], relation, calls["term"], "DOI:10.48550/arXiv.2405.15158"),
        *(
            "IEA",
            pa.array(support, pa.string()),
            aspect,
            proteins["description"],
            "",
            "protein",
            f"taxon:{framing.taxon}",
        ),
        *(date.today().strftime("%Y%m%d"), framing.author, "", ""),
    ]
    return pa.table(
        {str(n): pa.repeat(own, len(calls)) if isinstance(own, str) else own for n, own in enumerate(columns)}
    )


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
    "predictions": Format("predictions.tsv", lambda annotation, _: annotation.predictions),
    "proteins": Format("proteins.tsv", lambda annotation, _: annotation.proteins),
    "scores": Format("scores.tsv", lambda annotation, _: annotation.scores, needs_all_scores=True),
    "pairs": Format("gene2go.tsv", lambda annotation, _: _go(annotation.predictions).select([0, 1]), header=False),
    "gaf": Format(
        "annotations.gaf",
        _gaf,
        header=False,
        opening=lambda framing: (
            f"!gaf-version: 2.2\n!generated-by: {framing.author}\n!date-generated: {date.today()}\n"
        ),
    ),
    "cafa": Format(
        "cafa.txt",
        _cafa,
        header=False,
        opening=lambda framing: f"AUTHOR {framing.author}\nMODEL 1\nKEYWORDS machine learning.\n",
        closing="END\n",
        needs_all_scores=True,
    ),
    "kaggle": Format("submission.tsv", _kaggle, header=False, needs_all_scores=True),
}


def check_formats(names: list[str], framing: Framing, tasks: list[str]) -> None:
    if not re.fullmatch(r"\w+", framing.author):
        raise InputError(f"--author {framing.author!r}: must be one word")
    if "gaf" in names and not framing.taxon:
        raise InputError("--format gaf needs --taxon, the NCBI id of the organism")
    for name in {"pairs", "gaf", "cafa", "kaggle"}.intersection(names):
        if not GAF_ASPECTS.keys() & tasks:
            raise InputError(f"--format {name} holds GO terms, but no model predicts any")
