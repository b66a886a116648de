"""How much each of a protein's domains adds to a call, measured by scoring the protein again without it."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from protfad_dist.arrays import list_column, offsets, owners, ragged, ranks_within
from protfad_dist.bio.ontology import incidence
from protfad_dist.models.protfad import Encoded, ProtFAD
from protfad_dist.ops.device import move
from protfad_dist.predict.network import passes
from protfad_dist.predict.scorer import Scored, Scorer
from protfad_dist.shards.batches import Layout, collate, taxa
from protfad_dist.shards.samples import MODALITY_ARRAYS, without

VARIANTS_PER_PASS = 2048


def contributions(
    scorer: Scorer, proteins: pa.Table, scored: Scored, rows: np.ndarray, columns: np.ndarray
) -> pa.Table:
    """`call` (a place in `rows` and `columns`, sorted by row), `entry` and `gain`.

    The gain is the mean of what the entry adds last (all domains, against all but it) and first (it alone, against
    none, both without homologues and partners). Overlapping entries and close homologues stand in for each other, so
    the former alone would credit none of them.
    """
    numbers, counts = ragged(proteins["entries"])
    known = np.isin(numbers, scorer.sources.entries) & np.isin(owners(counts), rows)
    own = incidence(owners(counts)[known], numbers[known], (len(proteins), int(numbers.max(initial=0)) + 1))
    sizes = np.diff(own.indptr)
    # The variants of a protein with n entries: none of them, then each one alone, then all but each one.
    variants = np.where(sizes > 0, 1 + 2 * sizes, 0)
    parent, number = owners(variants), ranks_within(variants)
    subject = own.indices[own.indptr[parent] + (number - 1) % sizes[parent]]
    table = _variants(
        proteins, parent, subject, alone=(number > 0) & (number <= sizes[parent]), rest=number > sizes[parent]
    )

    calls = np.bincount(rows, minlength=len(proteins))
    variant = owners(calls[parent])
    call = offsets(calls)[parent[variant]] + ranks_within(calls[parent])
    values = _score(scorer, proteins, scored, table, parent, variant, columns[call], related=number > sizes[parent])

    first = offsets(calls[parent])  # of each variant's values
    alone = np.flatnonzero((number[variant] > 0) & (number[variant] <= sizes[parent[variant]]))
    place, size = alone - first[variant[alone]], sizes[parent[variant[alone]]]
    none, rest = (
        values[first[variant[alone] - number[variant[alone]]] + place],
        values[first[variant[alone] + size] + place],
    )
    whole = scored.separate[rows[call[alone]], columns[call[alone]]]
    gain = (values[alone] - none + whole - rest) / 2
    return pa.table({"call": call[alone], "entry": subject[variant[alone]], "gain": gain})


def _variants(
    proteins: pa.Table, parent: np.ndarray, subject: np.ndarray, alone: np.ndarray, rest: np.ndarray
) -> pa.Table:
    table = without(proteins, ["sequence", "structure"]).take(parent)
    entries, counts = ragged(table["entries"])
    owner = owners(counts)
    keep = np.where(entries == subject[owner], alone[owner], rest[owner])
    for name in MODALITY_ARRAYS["domains"]:
        column = list_column(ragged(table[name])[0][keep], np.bincount(owner[keep], minlength=len(table)))
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def _score(
    scorer: Scorer,
    proteins: pa.Table,
    scored: Scored,
    variants: pa.Table,
    parent: np.ndarray,
    variant: np.ndarray,
    columns: np.ndarray,
    related: np.ndarray,
) -> np.ndarray:
    """The score of each pair of variant and term. Only `related` variants keep their homologues and partners."""
    model, sources = scorer.model, scorer.sources
    encodings = [_encode(network, model.layout, proteins) for network in model.networks] if len(variants) else []
    modalities, values = sources.modalities(proteins), np.zeros(len(variant), np.float32)
    for start in range(0, len(variants), VARIANTS_PER_PASS):
        part, parents = variants.slice(start, VARIANTS_PER_PASS), parent[start : start + VARIANTS_PER_PASS]
        changed = sources.from_domains(part)
        if encodings:
            logits = [_logits(*own, model.layout, part, parents) for own in zip(model.networks, encodings, strict=True)]
            has = np.where([False, True, False], sources.modalities(part), modalities[parents])
            changed["network"] = sources.from_logits(logits, has)[0]
        both = np.arange(*variant.searchsorted([start, start + VARIANTS_PER_PASS]))
        for keeps, dropped in ((True, ()), (False, ("homology", "interactions"))):
            pairs = both[related[variant[both]] == keeps]
            unchanged = scored.evidence.keys() - {*changed, *dropped}
            evidence = {name: scored.evidence[name].at(parent[variant[pairs]], columns[pairs]) for name in unchanged}
            evidence |= {name: own.at(variant[pairs] - start, columns[pairs]) for name, own in changed.items()}
            values[pairs] = scorer.blender.pair_scores(evidence, columns[pairs])
    return values


@torch.no_grad()
def _encode(network: ProtFAD, layout: Layout, proteins: pa.Table, only: list[str] | None = None) -> dict[str, Encoded]:
    device, order, parts = network.output.weight.device, [], []
    for rows in passes(proteins, layout):
        order.append(rows)
        parts.append(network.encode(move(collate(proteins.take(rows), layout), device), only))
    back = np.argsort(np.concatenate(order))
    return {
        name: Encoded(*(torch.cat(own, 1)[:, back] for own in zip(*(p[name] for p in parts), strict=True)))
        for name in parts[0]
    }


@torch.no_grad()
def _logits(
    network: ProtFAD, whole: dict[str, Encoded], layout: Layout, variants: pa.Table, parents: np.ndarray
) -> Tensor:
    encoded = {name: Encoded(own.vectors[:, parents], own.present[:, parents]) for name, own in whole.items()}
    encoded |= _encode(network, Layout(0, layout.entries, layout.entry_rows, ()), variants, ["domains"])
    device = network.output.weight.device
    return network.classify(
        encoded, torch.ones(len(variants), dtype=torch.bool, device=device), move(taxa(variants), device)
    )
