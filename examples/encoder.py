"""A new modality with its encoder: a convolution over the hydropathy of each residue.

After `protfad demo`, run this file. With the commands, give --set plugins=examples/encoder.py and the `settings` below.
"""

import numpy as np
import torch
from Bio.SeqUtils.ProtParamData import kd as HYDROPATHY
from torch import nn

from protfad_dist import api
from protfad_dist.extend import Modality, register

RESIDUES = 256  # read from the N-terminus


@register
class Hydropathy(Modality):
    name = "hydropathy"

    @classmethod
    def featurize(cls, sequence, arrays):
        """This runs on Ray's actors, and the shards keep what it gives."""
        return np.array([HYDROPATHY.get(residue, 0) / 4.5 for residue in sequence[:RESIDUES]], np.float32)

    def collate(self, proteins, packing):
        profiles = torch.zeros(len(proteins), 1, RESIDUES)
        for row, profile in enumerate(proteins["hydropathy"].to_pylist()):
            profiles[row, 0, : len(profile)] = torch.tensor(profile)
        return profiles

    def encoder(self):
        return MotifEncoder()


class MotifEncoder(nn.Module):
    width = 256

    def __init__(self):
        super().__init__()
        self.motifs = nn.Conv1d(1, self.width, kernel_size=25)

    def forward(self, profiles):
        return self.motifs(profiles).amax(dim=2)


if __name__ == "__main__":
    settings = {"inputs.modalities": "hydropathy", "network.modalities": "hydropathy"}
    settings |= {"train.rate": 0.01, "train.epochs": 60}
    files = {"proteins": "proteins.faa", "labels": "labels.tsv", "splits": "splits.tsv", "ontology": "go.obo"}
    inputs = {flag: f"work/demo/inputs/{name}" for flag, name in files.items()}
    data = api.featurize("work/examples/hydropathy-data", **inputs, esm="none", settings=settings)
    model = api.train(data, "go-mf", model="work/examples/encoder", preset="tiny", settings=settings)
    print(api.evaluate(data, model).headline)
    print(api.Annotator(model).annotate({"mine": "MKVLAAGIVGLLLAQPSFAWTNKEDRLHEYG"}).proteins.to_pylist())
