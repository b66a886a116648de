"""From the sources' evidence to one calibrated score for each protein and term."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from protfad_dist.evidence.transfer import Evidence

CHANNELS = {"network": 2, "neighbours": 1, "embeddings": 2, "homology": 5, "interactions": 1, "priors": 4}
CHANNELS |= {"interpro2go": 1, "names": 2}
CANDIDATE = 2e-3  # a pair that no source gives this much scores zero
HIDDEN = 32
CHUNK = 1 << 14


class Blender(nn.Module):
    """`mean` calibrates the mean of the sources that answer, with a slope and an offset on its logit.

    `stack` calibrates the first source that answers, and adds a correction from all that the sources say of the pair.
    """

    def __init__(self, sources: Sequence[str], method: str, frequency: np.ndarray) -> None:
        super().__init__()
        self.sources, self.frequency = list(sources), frequency.astype(np.float32)
        self.log_slope, self.offset = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.correction = None
        if method == "stack":
            inputs = 2 + sum(CHANNELS[name] + 2 for name in sources)
            last = nn.Linear(HIDDEN, 1, bias=False)
            nn.init.zeros_(last.weight)
            self.correction = nn.Sequential(nn.Linear(inputs, HIDDEN), nn.SiLU(), last)

    def forward(self, features: Tensor) -> Tensor:
        """Logits of [pairs, features]."""
        logits: Tensor = features[:, 0] * self.log_slope.exp() + self.offset
        return logits + self.correction(features / 4)[:, 0] if self.correction else logits

    def scores(self, evidence: Mapping[str, Evidence], proteins: int) -> np.ndarray:
        rows, columns = self.candidates(evidence, proteins)
        scores = np.zeros((proteins, len(self.frequency)), np.float32)
        for start in range(0, len(rows), CHUNK):
            pairs = rows[start : start + CHUNK], columns[start : start + CHUNK]
            scores[pairs] = self.pair_scores({name: own.at(*pairs) for name, own in evidence.items()}, pairs[1])
        return scores

    def candidates(self, evidence: Mapping[str, Evidence], proteins: int) -> tuple[np.ndarray, np.ndarray]:
        """Proteins and terms. Each protein's likeliest term is among them."""
        support = np.zeros((proteins, len(self.frequency)), np.float32)
        for own in evidence.values():
            np.maximum(support, own.scores[0], out=support, where=(own.strength > 0)[:, None])
        rows, columns = np.nonzero(support >= support.max(1, keepdims=True).clip(1e-30, CANDIDATE))
        return rows, columns

    @torch.no_grad()
    def pair_scores(self, evidence: Mapping[str, Evidence], columns: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self(self.features(evidence, columns)).sigmoid().numpy()
        return scores

    def features(self, evidence: Mapping[str, Evidence], columns: np.ndarray) -> Tensor:
        """[pairs, features], from evidence `at` those pairs."""
        total, count = np.zeros((2, len(columns)), np.float32)
        for name in filter(evidence.__contains__, self.sources):
            answers = (evidence[name].strength > 0) & ((count == 0) | (self.correction is None))
            total += evidence[name].scores[0] * answers
            count += answers
        # A vote is often exactly 0 or 1, which says less than a network that comes as close.
        features = [_logit(total / np.maximum(count, 1), 1e-6 if "network" in self.sources else 1e-2)]
        if self.correction:
            features.append(_logit(self.frequency[columns], 1e-4))
            for name in self.sources:
                if own := evidence.get(name):
                    features += [_logit(scores, 1e-2) for scores in own.scores]
                    features += [torch.zeros(len(columns))] * (CHANNELS[name] - len(own.scores))  # no annotations
                    features += [torch.from_numpy(4 * own.strength).float(), torch.full((len(columns),), 4.0)]
                else:
                    features += [torch.zeros(len(columns))] * (CHANNELS[name] + 2)
        return torch.stack(features).T


def _logit(shares: np.ndarray, floor: float) -> Tensor:
    return torch.from_numpy(shares).logit(floor)
