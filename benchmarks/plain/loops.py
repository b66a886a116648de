"""Fmax, priors and neighbours, each as a loop."""

from collections import defaultdict

import numpy as np
from scipy.spatial.distance import cdist


def benchmark_fmax(scores, labels):
    best = 0.0
    for threshold in np.arange(100) / 100:
        precisions = []
        recall = 0.0
        for of_protein, true in zip(scores, labels, strict=True):
            called = of_protein > threshold
            right = np.count_nonzero(called & true)
            precisions += [right / called.sum()] if called.any() else []
            recall += right / max(1, true.sum()) / len(scores)
        if precisions and (precision := np.mean(precisions)) + recall:
            best = max(best, 2 * precision * recall / (precision + recall))
    return best


def priors_by_sets(domains_of, terms_of):
    """Only pairs that occur together are intersected."""
    with_domain, with_term, together = defaultdict(set), defaultdict(set), defaultdict(set)
    for protein, (domains, terms) in enumerate(zip(domains_of, terms_of, strict=True)):
        for domain in domains:
            with_domain[domain].add(protein)
            together[domain].update(terms)
        for term in terms:
            with_term[term].add(protein)
    return {
        (domain, term): len(proteins & with_term[term]) / len(proteins)
        for domain, proteins in with_domain.items()
        for term in together[domain]
    }


def neighbour_scores(queries, vectors, terms_of, terms, k):
    scores = np.zeros((len(queries), terms))
    for row, distances in enumerate(cdist(queries, vectors)):
        nearest = np.argpartition(distances, k - 1)[:k]
        weights = [1 / distance if distance else 1000 for distance in distances[nearest]]
        for neighbour, weight in zip(nearest, weights, strict=True):
            scores[row, terms_of[neighbour]] += weight
        scores[row] /= sum(weights)
    return scores
