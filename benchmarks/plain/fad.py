"""FAD with one sample object for each pair, and the full similarity matrix of a batch."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data


class PairSamples(torch.utils.data.Dataset):
    def __init__(self, domains, terms, targets, text):
        self.domains = domains
        self.terms = terms
        self.targets = targets
        self.text = text

    def __len__(self):
        return len(self.domains)

    def __getitem__(self, item):
        domain = self.domains[item : item + 1]
        return Data(
            domain=domain,
            term=self.terms[item : item + 1],
            y=self.targets[item : item + 1],
            text=self.text[domain],
            num_nodes=1,
        )


def full_info_nce(queries, keys, temperature):
    return F.cross_entropy(queries @ keys.T / temperature, torch.arange(len(queries), device=queries.device))


class PlainFad(nn.Module):
    def __init__(self, domains, terms, width):
        super().__init__()
        self.domains, self.terms = nn.Embedding(domains, width, max_norm=1), nn.Embedding(terms, width, max_norm=1)
        self.head = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Dropout(0.05), nn.Linear(128, 1), nn.Sigmoid())
        self.projector = nn.Sequential(
            nn.Linear(width, 2 * width),
            nn.BatchNorm1d(2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.BatchNorm1d(width),
        )
        self.temperature = nn.Parameter(torch.tensor(0.07))

    def forward(self, batch):
        rows = self.domains(batch.domain)
        queries, keys = (F.normalize(self.projector(F.normalize(vectors))) for vectors in (rows, batch.text))
        prior = F.mse_loss(self.head(rows * self.terms(batch.term))[:, 0], batch.y)
        return {"prior": prior, "text": full_info_nce(queries, keys, self.temperature.clamp(0.001, 0.5))}
