import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from protfad_dist.metrics.classes import ClassCalls

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # scikit-learn's, of classes without a protein
SEEDS = st.integers(0, 2**32 - 1)


def one_hot(classes):
    return sparse.csr_array(classes[:, None] == np.arange(8))


@given(SEEDS)
def test_one_label_to_a_protein_equals_scikit_learn_also_when_resampled(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(6, size=40)
    called = np.where(rng.random(40) < 0.6, true, rng.integers(7, size=40))
    calls, drawn = ClassCalls(one_hot(true), one_hot(called)), rng.integers(40, size=40)
    weights = np.stack([np.ones(40), np.bincount(drawn, minlength=40)])
    samples = [(true, called), (true[drawn], called[drawn])]
    assert calls.macro_f1(weights) == pytest.approx([metrics.f1_score(*pair, average="macro") for pair in samples])
    assert calls.mcc(weights) == pytest.approx([metrics.matthews_corrcoef(*pair) for pair in samples])
    np.testing.assert_array_equal(calls.confusion().toarray(), metrics.confusion_matrix(true, called, labels=range(8)))


def test_a_protein_without_a_call_counts_as_wrong():
    true, called = np.array([0, 0, 1, 1, 2]), np.array([0, -1, 1, 2, -1])
    calls = ClassCalls(one_hot(true), one_hot(called))
    assert calls.accuracy() == pytest.approx(0.4)
    assert calls.mcc() == pytest.approx(metrics.matthews_corrcoef(true, called))


@given(SEEDS)
def test_several_labels_to_a_protein_equal_scikit_learn(seed):
    true, called = np.random.default_rng(seed).random((2, 40, 5)) < 0.4
    calls = ClassCalls(sparse.csr_array(true), sparse.csr_array(called))
    assert calls.macro_f1() == pytest.approx(metrics.f1_score(true, called, average="macro"))
    assert calls.mean_mcc() == pytest.approx(np.mean(list(map(metrics.matthews_corrcoef, true.T, called.T))))
