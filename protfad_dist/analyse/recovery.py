"""Can the model give back InterPro2GO pairs that it was never shown?"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

from protfad_dist.common.errors import InputError
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.sections import Section

CUTOFFS = (0.3, 0.5, 0.7, 0.9)


def recovery(pretrained: Pretrained, hidden: sparse.csr_array) -> tuple[dict[str, Any], Section]:
    """Beside the hidden pairs stand the same domains and terms, paired at random, so a common term earns nothing."""
    pairs = hidden.tocoo()
    shuffled = np.random.default_rng(0).permutation(pairs.col)
    wrong = ~hidden[pairs.row, shuffled] if pairs.nnz else np.zeros(0, bool)
    if not wrong.any():
        raise InputError("too few InterPro2GO pairs have both their domain and their term in the training proteins")
    scores = {
        "hidden InterPro2GO pairs": pretrained.probabilities(pairs.row, pairs.col),
        "shuffled pairs": pretrained.probabilities(pairs.row[wrong], shuffled[wrong]),
    }
    is_hidden = np.repeat([True, False], [len(group_scores) for group_scores in scores.values()])
    figures: dict[str, Any] = {
        "pairs": pairs.nnz,
        "auroc": roc_auc_score(is_hidden, np.concatenate(list(scores.values()))),
    }
    figures |= {f"recovered_at_{cutoff}": float((next(iter(scores.values())) >= cutoff).mean()) for cutoff in CUTOFFS}
    rows = [
        [name, f"{len(group_scores):,}", *(f"{(group_scores >= cutoff).mean():.3f}" for cutoff in CUTOFFS)]
        for name, group_scores in scores.items()
    ]
    text = f"The share of pairs whose predicted probability reaches each value. AUROC {figures['auroc']:.3f}."
    return figures, Section("InterPro2GO recovery", text, (["", "pairs", *(f"≥ {c}" for c in CUTOFFS)], rows))
