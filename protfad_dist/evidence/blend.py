"""From the sources' evidence to one calibrated score for each protein and term."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from protfad_dist.evidence.source import SOURCES, Evidence

CANDIDATE = 2e-3  # a pair that no source gives this much scores zero
FEATURE_SCALE = 4.0  # about the size of a logit
HIDDEN = 32
CHUNK = 1 << 14


class Blender(nn.Module):
    """`mean` calibrates the mean of the sources that answer, with a slope and an offset on its logit.

    `stack` calibrates the first source that answers, and adds a correction from all that the sources say of the pair.
    """

    def __init__(self, sources: Sequence[str], method: str, frequency: np.ndarray) -> None:
        super().__init__()
        self.channels = {name: SOURCES.get(name).channels for name in sources}
        self.frequency = frequency.astype(np.float32)
        self.log_slope, self.offset = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.correction = None
        if method == "stack":
            inputs = 2 + sum(channels + 2 for channels in self.channels.values())
            last = nn.Linear(HIDDEN, 1, bias=False)
            nn.init.zeros_(last.weight)
            self.correction = nn.Sequential(nn.Linear(inputs, HIDDEN), nn.SiLU(), last)

    def forward(self, features: Tensor) -> Tensor:
        """Logits of [pairs, features]."""
        logits: Tensor = features[:, 0] * self.log_slope.exp() + self.offset
        return logits + self.correction(features / FEATURE_SCALE)[:, 0] if self.correction else logits

    def scores(self, evidence: Mapping[str, Evidence], proteins: int) -> np.ndarray:
        rows, columns = self.candidates(evidence, proteins)
        scores = np.zeros((proteins, len(self.frequency)), np.float32)
        for start in range(0, len(rows), CHUNK):
            pairs = rows[start : start + CHUNK], columns[start : start + CHUNK]
            scores[pairs] = self.pair_scores({name: said.at(*pairs) for name, said in evidence.items()}, pairs[1])
        return scores

    def candidates(self, evidence: Mapping[str, Evidence], proteins: int) -> tuple[np.ndarray, np.ndarray]:
        """Proteins and terms. Each protein's likeliest term is among them."""
        support = np.zeros((proteins, len(self.frequency)), np.float32)
        for said in evidence.values():
            np.maximum(support, said.scores[0], out=support, where=(said.strength > 0)[:, None])
        rows, columns = np.nonzero(support >= support.max(1, keepdims=True).clip(1e-30, CANDIDATE))
        return rows, columns

    @torch.no_grad()
    def pair_scores(self, evidence: Mapping[str, Evidence], columns: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self(self.features(evidence, columns)).sigmoid().numpy()
        return scores

    def features(self, evidence: Mapping[str, Evidence], columns: np.ndarray) -> Tensor:
        """[pairs, features], from evidence `at` those pairs."""
        total, answering = np.zeros((2, len(columns)), np.float32)
        for name in self.channels:
            if name in evidence:
                counts = evidence[name].strength > 0
                if self.correction:
                    counts &= answering == 0
                total += evidence[name].scores[0] * counts
                answering += counts
        # A vote is often exactly 0 or 1, which says less than a network that comes as close.
        features = [_logit(total / np.maximum(answering, 1), 1e-6 if "network" in self.channels else 1e-2)]
        if self.correction:
            features.append(_logit(self.frequency[columns], 1e-4))
            for name, channels in self.channels.items():
                features += _source_features(evidence.get(name), channels, len(columns))
        return torch.stack(features).T


def _source_features(evidence: Evidence | None, channels: int, pairs: int) -> list[Tensor]:
    """A source's scores, its strength, and whether it could be asked. What it did not give is zero."""
    if evidence is None:
        return [torch.zeros(pairs)] * (channels + 2)
    scores = [_logit(channel, 1e-2) for channel in evidence.scores]
    scores += [torch.zeros(pairs)] * (channels - len(scores))
    return [*scores, torch.from_numpy(FEATURE_SCALE * evidence.strength).float(), torch.full((pairs,), FEATURE_SCALE)]


def _logit(shares: np.ndarray, floor: float) -> Tensor:
    return torch.from_numpy(shares).logit(floor)
