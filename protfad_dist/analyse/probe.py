"""Linear probes: how much of a protein's function can be read straight off its vector?"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from protfad_dist.analyse.vectors import protein_vectors
from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.arrays import ragged
from protfad_dist.common.errors import InputError
from protfad_dist.evaluate.judge import FREQUENCY_BINS
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.sections import Section
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.train.task_data import TaskData

DEPTH = {"shallow (1 or 2)": (1, 3), "middle (3 or 4)": (3, 5), "specific (5 or more)": (5, 2**62)}
ITERATIONS = 100
PROTEINS_AT_ONCE = 512


def probe(data: Data, pretrained: Pretrained, task_data: TaskData) -> tuple[dict[str, Any], Section]:
    """Fitted on training proteins, with the threshold from validation, and judged on test proteins."""
    if data.manifest.embedder is None:
        raise InputError(f"{data.folder}: has no sequence vectors to compare with")
    task = task_data.task
    tests = [split for split in data.splits if split.startswith("test")]
    vectors: dict[str, list[np.ndarray]] = {"domain embeddings": [], "ESM-2": []}
    targets = []
    for splits in (["train"], ["valid"], tests):
        rows = data.rows(*splits)
        rows = rows[Labels(data, task, rows).labelled & np.asarray(data.index["embedded"])[rows]]
        if not len(rows):
            raise InputError(
                f"{data.folder}: the probe needs training, validation and test proteins with {task.name} labels"
            )
        targets.append(task_data.matrix(Labels(data, task, rows)).toarray())
        vectors["domain embeddings"].append(protein_vectors(pretrained, data.index["entries"].take(rows))[0])
        vectors["ESM-2"].append(ragged(data.proteins(rows, ["embedding"])["embedding"])[0].reshape(len(rows), -1))

    counts = targets[0].sum(0)
    depth = _depths(task.hierarchy(task_data.terms, data.ontology), task_data.terms)
    groups = {"all": counts >= 0}
    groups |= {
        f"training proteins: {name}": (counts >= low) & (counts < high) for name, (low, high) in FREQUENCY_BINS.items()
    }
    groups |= {f"depth: {name}": (depth >= low) & (depth < high) for name, (low, high) in DEPTH.items()}
    groups = {name: terms for name, terms in groups.items() if targets[2][:, terms].any()}
    figures = {}
    for name, (training, *others) in vectors.items():
        valid, test = _logistic(training, targets[0], others)
        threshold = max(np.arange(1, 10) / 10, key=lambda cut: _weighted_f1(targets[1], valid >= cut))
        figures[name] = {
            group: _weighted_f1(targets[2][:, terms], test[:, terms] >= threshold) for group, terms in groups.items()
        }
    lines = [
        [group, f"{terms.sum():,}", *(f"{of_method[group]:.3f}" for of_method in figures.values())]
        for group, terms in groups.items()
    ]
    text = "Test F1 of one logistic regression for each term, weighted by the terms' test proteins."
    return figures, Section(f"Linear probe on {task.name}", text, (["terms", "number", *figures], lines))


def _weighted_f1(truth: np.ndarray, called: np.ndarray) -> float:
    support = truth.sum(0)
    return float(np.average(2 * (truth & called).sum(0) / np.maximum(support + called.sum(0), 1), weights=support))


def _depths(hierarchy: Hierarchy, terms: list[str]) -> np.ndarray:
    """Steps to the root, by the shortest way."""
    depth: list[int] = []
    for parents in hierarchy.parents:
        depth.append(1 + min((depth[parent] for parent in parents), default=0))
    return np.array(depth)[hierarchy.columns(terms)]


def _logistic(vectors: np.ndarray, targets: np.ndarray, others: list[np.ndarray]) -> list[np.ndarray]:
    """All terms at once, on standardised vectors, with the usual unit L2 penalty."""
    x, y = torch.tensor(vectors).float(), torch.tensor(targets).float()
    mean = x.mean(0)
    spread = x.std(0) + 1e-6
    x = (x - mean) / spread
    weight = torch.zeros(x.shape[1], y.shape[1])
    bias = y.mean(0).logit(1e-6)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")
    # The terms are independent problems, so each can be scaled to a like curvature, which speeds up the rare ones.
    scale = 1 / (y.sum(0) + 10)

    def loss() -> torch.Tensor:
        """A few proteins at a time, so that their logits stay in the cache."""
        totals = weight.square().sum(0).double() / 2
        of_weight = weight.clone()
        of_bias = torch.zeros_like(bias)
        for rows, wanted in zip(x.split(PROTEINS_AT_ONCE), y.split(PROTEINS_AT_ONCE), strict=True):
            logits = torch.addmm(bias, rows, weight)
            totals -= F.logsigmoid(-logits).addcmul_(logits, wanted).sum(0)
            errors = logits.sigmoid_().sub_(wanted)
            of_weight.addmm_(rows.T, errors)
            of_bias += errors.sum(0)
        weight.grad, bias.grad = of_weight * scale, of_bias * scale
        return (totals * scale).sum()

    optimizer.step(loss)
    return [((torch.tensor(vectors).float() - mean) / spread @ weight + bias).sigmoid().numpy() for vectors in others]
