"""Intervals from resampling proteins."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000
CHUNK_CELLS = 1 << 23


def interval(metric: Callable[[np.ndarray], np.ndarray], proteins: int) -> tuple[float, float]:
    """The central 95%. `metric` takes how often each resample holds each protein, [resamples, proteins].

    The seed is fixed, so that methods are compared on the same resamples.
    """
    rng = np.random.default_rng(0)
    values = []
    step = max(1, CHUNK_CELLS // proteins)
    for start in range(0, RESAMPLES, step):
        count = min(step, RESAMPLES - start)
        drawn = rng.integers(proteins, size=(count, proteins)) + np.arange(count)[:, None] * proteins
        values.append(metric(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)))
    low, high = np.quantile(np.concatenate(values), [0.025, 0.975])
    return float(low), float(high)
