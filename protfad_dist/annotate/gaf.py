"""Calls as GAF 2.2, the Gene Ontology's own format for annotations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from protfad_dist.annotate.annotation import Annotation
from protfad_dist.biology.ids import database_of
from protfad_dist.common.arrays import positions
from protfad_dist.models.trained import Model

ASPECTS = {"go-mf": ("F", "enables"), "go-bp": ("P", "involved_in"), "go-cc": ("C", "located_in")}
PROTEIN_COMPLEX = "GO:0032991"
NEVER_INFERRED = ("GO:0005488", "GO:0005515")  # GO forbids IEA to `binding` and `protein binding`
METHOD = "DOI:10.48550/arXiv.2405.15158"


@dataclass(frozen=True)
class Framing:
    """What GAF and CAFA files need besides the annotation."""

    author: str = "ProtFAD"
    taxon: int | None = None
    database: str | None = None  # of the proteins' ids
    complexes: frozenset[str] = frozenset()  # a protein is part of these terms, and not located in them
    go_releases: tuple[str, ...] = ()
    model_of_task: Mapping[str, str] = field(default_factory=dict)

    def for_models(self, models: Sequence[Model]) -> "Framing":
        cards = [model.card for model in models if model.card.task in ASPECTS]
        return replace(
            self,
            complexes=frozenset(term for model in models for term in _protein_complexes(model)),
            go_releases=tuple(sorted({card.ontology_version for card in cards if card.ontology_version})),
            model_of_task={card.task: card.identity for card in cards},
        )


def gaf_header(framing: Framing) -> str:
    lines = ["gaf-version: 2.2", f"generated-by: {framing.author}", f"date-generated: {date.today()}"]
    for release in framing.go_releases:
        is_dated = re.fullmatch(r"\d{4}-\d\d-\d\d", release)
        address = f"http://purl.obolibrary.org/obo/go/releases/{release}/go-basic.obo"
        lines.append(f"go-version: {address if is_dated else release}")
    return "".join(f"!{line}\n" for line in lines)


def gaf_rows(annotation: Annotation, framing: Framing) -> pa.Table:
    calls = annotation.predictions.filter(pc.field("task").isin(list(ASPECTS)) & ~pc.field("term").isin(NEVER_INFERRED))
    proteins = annotation.proteins.take(positions(calls["protein"], annotation.proteins["protein"]))
    task = positions(calls["task"], list(ASPECTS))
    aspect, relation = (pa.array(values).take(task) for values in zip(*ASPECTS.values(), strict=True))
    databases = [framing.database or database_of(protein) or framing.author for protein in calls["protein"].to_pylist()]
    support = [_with_from(call, framing) for call in calls.select(["task", "domains", "homologue"]).to_pylist()]
    columns = {
        "database": pa.array(databases, pa.string()),
        "id": calls["protein"],
        "symbol": calls["protein"],
        "relation": pc.if_else(positions(calls["term"], sorted(framing.complexes)) >= 0, "part_of", relation),
        "term": calls["term"],
        "reference": METHOD,
        "evidence": "IEA",
        "with/from": pa.array(support, pa.string()),
        "aspect": aspect,
        "name": proteins["description"],
        "synonyms": "",
        "type": "protein",
        "taxon": f"taxon:{framing.taxon}",
        "date": date.today().strftime("%Y%m%d"),
        "assigned by": framing.author,
        "extension": "",
        "isoform": "",
    }
    return pa.table(
        {name: pa.repeat(cells, len(calls)) if isinstance(cells, str) else cells for name, cells in columns.items()}
    )


def _with_from(call: Mapping[str, str], framing: Framing) -> str:
    """What the call was inferred from, which IEA requires: its domains and its homologue, or else the model itself."""
    sources = [f"InterPro:{entry}" for entry in re.findall(r"IPR\d+", call["domains"])]
    homologue = call["homologue"].partition(" ")[0]
    if database := database_of(homologue):
        sources.append(f"{database}:{homologue}")
    return "|".join(sources) or f"{framing.author}:model-{framing.model_of_task[call['task']]}"


def _protein_complexes(model: Model) -> list[str]:
    hierarchy = model.hierarchy
    column = hierarchy.column.get(PROTEIN_COMPLEX)
    return [] if column is None else [hierarchy.terms[row] for row in hierarchy.ancestors[:, [column]].nonzero()[0]]
