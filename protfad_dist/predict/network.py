"""A network's scores for a table of proteins."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from protfad_dist.models.protfad import ProtFAD
from protfad_dist.ops.device import move
from protfad_dist.shards.batches import Layout, collate

PASS_NODES = 16384
PROTEIN_NODES = 16  # what a protein without a structure counts as


def passes(proteins: pa.Table, layout: Layout) -> list[np.ndarray]:
    """Rows that go through a network together: of bounded size, and with similar numbers of domains."""
    order = np.argsort(pc.list_value_length(proteins["entries"]).to_numpy(), kind="stable")
    nodes = pc.list_value_length(proteins["residues"]).to_numpy()[order] * bool(layout.radii) + PROTEIN_NODES
    return np.split(order, np.flatnonzero(np.diff(nodes.cumsum() // PASS_NODES)) + 1) if len(order) else []


@torch.no_grad()
def network_logits(network: ProtFAD, layout: Layout, proteins: pa.Table) -> Tensor:
    """[proteins, outputs]"""
    device = network.output.weight.device
    logits = torch.empty(len(proteins), network.output.out_features, device=device)
    for rows in passes(proteins, layout):
        logits[rows] = network(move(collate(proteins.take(rows), layout), device))
    return logits


def probabilities(logits: Tensor, single_label: bool) -> np.ndarray:
    return (logits.softmax(1) if single_label else logits.sigmoid()).cpu().numpy()
