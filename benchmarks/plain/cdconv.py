"""CDConv edge by edge, on PyG: a search in every block, and a weight matrix and an outer product for every edge."""

import torch
import torch.nn.functional as F
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

from protfad_dist.modalities.cdconv import StructureEncoder


def radius_graph(position, owner, radius):
    """[2, edges] of (j, i). PyG's own needs a compiled extension."""
    edges = []
    first = 0
    for chain in position.split(torch.unique_consecutive(owner, return_counts=True)[1].tolist()):
        close = torch.cdist(chain, chain, compute_mode="donot_use_mm_for_euclid_dist") < radius
        edges.append(close.nonzero().T.flip(0) + first)
        first += len(chain)
    return torch.cat(edges, dim=1)


def ready_graph(level):
    centre = torch.repeat_interleave(level.start.diff(), output_size=len(level.neighbour))
    return torch.stack([level.neighbour, centre]).long()


class EdgewiseConvolution(MessagePassing):
    def __init__(self):
        super().__init__(aggr="sum")

    def forward(self, x, position, frame, index, graph, radius, kernel, weight):
        self.radius = radius
        self.kernel = [kernel]
        nodes = {"x": x, "position": position, "frame": frame.flatten(1), "place": index[:, None]}
        return self.propagate(graph, **nodes) @ weight

    def message(self, x_j, position_i, position_j, frame_i, frame_j, place_i, place_j):
        kernel = self.kernel[0]
        delta = position_j - position_i
        half = len(kernel) // 2
        distance = delta.norm(dim=1, keepdim=True)
        frame_i, frame_j = frame_i.view(-1, 3, 3), frame_j.view(-1, 3, 3)
        direction = (frame_i @ (delta / (distance + 1e-9))[:, :, None])[:, :, 0]
        features = torch.cat([direction, (frame_i * frame_j).sum(2), distance], dim=1)
        offset = (place_j - place_i).clamp(-half, half)
        matrix, bias = (part.index_select(0, offset[:, 0] + half) for part in (kernel[:, :7], kernel[:, 7]))
        w = F.leaky_relu((features[:, None] @ matrix)[:, 0] + bias, 0.2)
        w = w * (0.5 - 0.5 * torch.tanh(16 * distance / self.radius * offset.abs() / half - 14))
        return (w[:, :, None] @ x_j[:, None]).flatten(1)


class EdgewiseEncoder(StructureEncoder):
    """The same weights as ours. A batch must have no padding. If it searches, it reads only the first level."""

    searches = True

    def forward(self, chains):
        level = chains.levels[0]
        convolve = EdgewiseConvolution()
        blocks = iter(self.blocks)
        position = level.position
        frame = level.frame
        index = level.sequence_index
        owner = level.owner
        x = self.residues(chains.residue)
        for number, radius in enumerate(self.settings.radii):
            if number:
                keys, group = torch.unique_consecutive(owner * 2**20 + index // 2, return_inverse=True)
                x, position, frame = (scatter(values, group, reduce="mean") for values in (x, position, frame))
                frame = F.normalize(frame, dim=2)
                owner = keys // 2**20
                index = keys % 2**20
            for _ in range(self.settings.blocks):
                block = next(blocks)
                h = self._activate(block.inside, block.reduce(self._activate(block.before, x)))
                graph = radius_graph(position, owner, radius) if self.searches else ready_graph(chains.levels[number])
                h = convolve(
                    h, position, frame, index, graph, radius, block.convolution.kernel, block.convolution.weight
                )
                h = block.expand(self._activate(block.after, h))
                x = h + (block.shortcut(self._activate(block.aside, x)) if block.widens else x)
        return scatter(x, owner, dim_size=len(chains.present), reduce="mean")

    def _activate(self, step, x):
        norm = step.norm
        x = F.batch_norm(x, norm.mean, norm.variance, norm.weight, norm.bias, self.training, norm.momentum)
        return F.dropout(F.leaky_relu(x, 0.1), step.dropout, self.training)
