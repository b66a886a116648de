"""Class by class: precision, recall and F1, their macro average, Matthews' correlation, and the confusion matrix."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from protfad_dist.metrics.curves import ratio


@dataclass(frozen=True)
class ClassCalls:
    """The classes that proteins have, and those that they are given. `weights` below are [resamples, proteins]."""

    true: sparse.csr_array  # [proteins, classes], boolean
    called: sparse.csr_array

    def __len__(self) -> int:
        return int(self.true.shape[0])

    def __getitem__(self, proteins: np.ndarray) -> "ClassCalls":
        return ClassCalls(self.true[proteins], self.called[proteins])

    @classmethod
    def joined(cls, parts: list["ClassCalls"]) -> "ClassCalls":
        return cls(sparse.vstack([part.true for part in parts]), sparse.vstack([part.called for part in parts]))

    def counts(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class: the proteins that have it, those that are given it, and those that are rightly given it."""
        each = np.ones(len(self)) if weights is None else weights
        return each @ self.true, each @ self.called, each @ self.true.multiply(self.called)

    def accuracy(self, weights: np.ndarray | None = None) -> np.ndarray:
        """For one label to a protein."""
        return np.asarray(self.counts(weights)[2].sum(-1) / len(self))

    def macro_f1(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The mean over the classes that some protein has or is given."""
        true, called, right = self.counts(weights)
        return ratio(ratio(2 * right, true + called).sum(-1), (true + called > 0).sum(-1))

    def mcc(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Gorodkin's form for many classes, for one label to a protein. No call at all counts as a further class."""
        true, called, right = self.counts(weights)
        total = len(self)
        uncalled = len(self) - called.sum(-1)
        covariance = right.sum(-1) * total - (true * called).sum(-1)
        spread = (total**2 - (true**2).sum(-1)) * (total**2 - (called**2).sum(-1) - uncalled**2)
        return ratio(covariance, np.sqrt(spread))

    def mean_mcc(self, weights: np.ndarray | None = None) -> np.ndarray:
        """For several labels to a protein: the mean of each class's own, over the classes that `macro_f1` counts."""
        true, called, right = self.counts(weights)
        spread = true * called * (len(self) - true) * (len(self) - called)
        each = ratio(right * len(self) - true * called, np.sqrt(spread))
        return ratio(each.sum(-1), (true + called > 0).sum(-1))

    def confusion(self) -> sparse.coo_array:
        """[true class, called class]: the number of proteins."""
        return (self.true.T.astype(np.int64) @ self.called.astype(np.int64)).tocoo()
