"""A network's scores for a table of proteins."""

from functools import partial

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from protfad_dist.common.arrays import list_lengths
from protfad_dist.compute.device import move
from protfad_dist.compute.loader import Loader
from protfad_dist.modalities.batches import collate
from protfad_dist.modalities.modality import Blueprint
from protfad_dist.models.protfad import ProtFAD

PASS_NODES = 16384
PROTEIN_NODES = 16  # what a protein without a structure counts as
DOMAIN_PAIRS_PER_NODE = 64  # attention compares each of a protein's domains with each other


def passes(proteins: pa.Table, blueprint: Blueprint, with_structures: bool = True) -> list[np.ndarray]:
    """Rows that go through a network together: of bounded size, and with similar numbers of domains."""
    domains = list_lengths(proteins["entries"])
    order = np.argsort(domains, kind="stable")
    residues = list_lengths(proteins["residues"]) if with_structures and blueprint.shape.structure else 0
    nodes = (PROTEIN_NODES + residues + domains**2 // DOMAIN_PAIRS_PER_NODE)[order]
    return np.split(order, np.flatnonzero(np.diff(nodes.cumsum() // PASS_NODES)) + 1) if len(order) else []


@torch.no_grad()
def network_logits(network: ProtFAD, proteins: pa.Table, loader: Loader | None = None) -> Tensor:
    """[proteins, outputs]"""
    device, blueprint = network.output.weight.device, network.blueprint
    groups = passes(proteins, blueprint)
    logits = torch.empty(len(proteins), network.output.out_features, device=device)
    batches = (loader or batch_loader(blueprint, device)).map(proteins.take(rows) for rows in groups)
    for rows, batch in zip(groups, batches, strict=True):
        logits[move(torch.from_numpy(rows), device)] = network(batch)
    return logits


def batch_loader(blueprint: Blueprint, device: torch.device, workers: int = 0) -> Loader:
    return Loader(partial(collate, blueprint=blueprint), device, workers)


def probabilities(logits: Tensor, single_label: bool) -> np.ndarray:
    return (logits.softmax(1) if single_label else logits.sigmoid()).cpu().numpy()
