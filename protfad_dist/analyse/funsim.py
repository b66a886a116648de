"""Distance between protein vectors against the funSim similarity of their GO terms (Schlicker et al., 2006)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, stats
from scipy.spatial.distance import pdist

from protfad_dist.analyse.vectors import protein_vectors
from protfad_dist.common.errors import InputError
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.figures import panels
from protfad_dist.report.sections import Section
from protfad_dist.shards.labels import Labels
from protfad_dist.shards.reader import Data
from protfad_dist.tasks.go import ASPECTS

PROTEINS = 1000  # drawn from the held-out ones; all their pairs are compared
BINS = 20


def relevance(ancestors: sparse.csr_array, probability: np.ndarray) -> np.ndarray:
    """simRel between terms, from their ancestors [terms, all terms] and each of those terms' probability."""
    information = -np.log(probability)
    of_term = (ancestors * information).max(1).toarray().ravel()  # a term is rarer than its ancestors
    by_ancestor = ancestors.T.tocsr()
    shared = np.zeros((ancestors.shape[0],) * 2)
    worth = information * (1 - probability)
    for ancestor in np.argsort(worth):  # the most informative common ancestor is written last
        below = by_ancestor.indices[by_ancestor.indptr[ancestor] : by_ancestor.indptr[ancestor + 1]]
        shared[np.ix_(below, below)] = worth[ancestor]
    return np.asarray(2 * shared / np.maximum(of_term[:, None] + of_term, 1e-12))


def go_score(labels: sparse.csr_array, similarity: np.ndarray) -> np.ndarray:
    """[proteins, proteins]: the better of the two directions' mean best match between their terms."""
    best = np.maximum.reduceat(similarity[labels.indices], labels.indptr[:-1])  # [proteins, terms]
    directed = labels @ best.T / np.diff(labels.indptr)[:, None]
    return np.asarray(np.maximum(directed, directed.T))


def funsim(data: Data, pretrained: Pretrained, figure: Path) -> tuple[dict[str, Any], Section]:
    rows = data.held_out()
    usable = protein_vectors(pretrained, data.index["entries"].take(rows))[1]
    for task in ASPECTS:
        usable &= Labels(data, task, rows).labelled
    if usable.sum() < 10:
        raise InputError(
            f"{data.folder}: under 10 held-out proteins have known domains and terms in all three ontologies"
        )
    rows = np.sort(np.random.default_rng(0).permutation(rows[usable])[:PROTEINS])
    upper = np.triu_indices(len(rows), 1)
    similarity = 0.0
    for task in ASPECTS:
        labels, training = Labels(data, task, rows), Labels(data, task, data.rows("train"))
        hierarchy = task.hierarchy([*labels.terms, *training.terms], data.ontology)
        probability = (training.propagated(hierarchy).sum(0) + 1) / (training.labelled.sum() + 1)
        score = go_score(labels.given, relevance(hierarchy.ancestors[hierarchy.columns(labels.terms)], probability))[
            upper
        ]
        similarity = similarity + (score / max(score.max(), 1e-12)) ** 2 / len(ASPECTS)
    distance = pdist(protein_vectors(pretrained, data.index["entries"].take(rows))[0], "cityblock")

    mean, edges, _ = stats.binned_statistic(distance, similarity, "mean", BINS)
    low, high = (
        stats.binned_statistic(distance, similarity, partial(np.quantile, q=q), edges)[0] for q in (0.25, 0.75)
    )
    centres = (edges[1:] + edges[:-1]) / 2
    filled = np.histogram(distance, edges)[0] >= 5
    with panels(figure) as (axes,):
        axes.fill_between(centres[filled], low[filled], high[filled], alpha=0.2, label="middle half of the pairs")
        axes.plot(centres[filled], mean[filled], "o-", label="mean")
        axes.set(xlabel="Manhattan distance between protein vectors", ylabel="funSim", ylim=(0, None))
        axes.legend()
    figures = {"pairs": len(distance), "spearman": float(stats.spearmanr(distance, similarity).statistic)}
    text = f"{len(distance):,} pairs of held-out proteins. Spearman correlation {figures['spearman']:.3f}."
    return figures, Section("Distance against funSim", text, figures=[figure])
