"""A network's scores for a table of proteins."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.compute.device import move
from protfad_dist.compute.loader import Loader
from protfad_dist.modalities.batches import Layout, collate
from protfad_dist.models.protfad import ProtFAD

PASS_NODES = 16384
PROTEIN_NODES = 16  # what a protein without a structure counts as
DOMAIN_PAIRS_PER_NODE = 64  # attention compares each of a protein's domains with each other


def passes(proteins: pa.Table, layout: Layout) -> list[np.ndarray]:
    """Rows that go through a network together: of bounded size, and with similar numbers of domains."""
    domains = pc.list_value_length(proteins["entries"]).to_numpy()
    order = np.argsort(domains, kind="stable")
    residues = pc.list_value_length(proteins["residues"]).to_numpy() * bool(layout.radii)
    nodes = (PROTEIN_NODES + residues + domains**2 // DOMAIN_PAIRS_PER_NODE)[order]
    return np.split(order, np.flatnonzero(np.diff(nodes.cumsum() // PASS_NODES)) + 1) if len(order) else []


@torch.no_grad()
def network_logits(network: ProtFAD, layout: Layout, proteins: pa.Table, loader: Loader | None = None) -> Tensor:
    """[proteins, outputs]"""
    device, groups = network.output.weight.device, passes(proteins, layout)
    logits = torch.empty(len(proteins), network.output.out_features, device=device)
    batches = (loader or batch_loader(layout, device)).map(proteins.take(rows) for rows in groups)
    for rows, batch in zip(groups, batches, strict=True):
        logits[move(torch.from_numpy(rows), device)] = network(batch)
    return logits


def batch_loader(layout: Layout, device: torch.device, workers: int = 0) -> Loader:
    return Loader(partial(collate, layout=layout), device, workers)


def probabilities(logits: Tensor, single_label: bool) -> np.ndarray:
    return (logits.softmax(1) if single_label else logits.sigmoid()).cpu().numpy()
