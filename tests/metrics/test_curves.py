from pathlib import Path

import numpy as np
import pytest
from cafaeval.evaluation import cafa_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import average_precision_score

from benchmarks.plain.loops import benchmark_fmax
from protfad_dist.biology.ontology import Hierarchy, Ontology
from protfad_dist.formats.obo import read_obo
from protfad_dist.metrics.bootstrap import interval
from protfad_dist.metrics.curves import accretion, curves, levels
from protfad_dist.metrics.truth import levels_over
from protfad_dist.tasks.go import BIOLOGICAL_PROCESS


def measure(scores, labels, protocol):
    return curves(levels(scores, protocol), sparse.csr_array(labels > 0), protocol)


def test_benchmark_fmax_equals_the_authors(real_data):
    golden = np.load(real_data / "golden/fmax.npz")
    assert measure(golden["scores"], golden["labels"], "benchmark").fmax() == pytest.approx(golden["fmax"], abs=1e-6)


@given(st.integers(0, 2**32 - 1), st.integers(1, 8), st.integers(1, 8))
def test_the_histogram_equals_a_loop_even_on_the_thresholds(seed, proteins, terms):
    rng = np.random.default_rng(seed)
    scores = rng.integers(101, size=(proteins, terms)) / 100 * (rng.random((proteins, terms)) < 0.7)
    labels = rng.random((proteins, terms)) < 0.4
    assert measure(scores.astype(np.float32), labels, "benchmark").fmax() == pytest.approx(
        benchmark_fmax(scores, labels)
    )


def test_a_score_on_a_threshold_counts_only_for_cafa():
    scores = np.arange(1, 100, dtype=np.float32) / 100
    assert levels(scores, "cafa").tolist() == list(range(1, 100))  # of the thresholds from 0.01
    assert levels(scores, "benchmark").tolist() == list(range(1, 100))  # of those from 0


def test_aupr_equals_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.integers(1, 100, (50, 20)) / 100
    labels = rng.random(scores.shape) < scores
    assert measure(scores, labels, "cafa").aupr() == pytest.approx(
        average_precision_score(labels.ravel(), scores.ravel())
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_cafa_fmax_weighted_fmax_and_smin_equal_cafaeval(real_data, form):
    obo, rng = real_data / "samples/go/go_2013_closed_subset.obo", np.random.default_rng(0)
    ontology = Ontology(read_obo(obo))
    terms = [t for t, space in ontology.namespaces.items() if space == "biological_process" and ontology.parents[t]]
    hierarchy = BIOLOGICAL_PROCESS.hierarchy(terms, ontology)
    given = rng.random((90, len(hierarchy))) < 0.02
    given[np.arange(90), rng.integers(len(hierarchy), size=90)] = True
    truth = sparse.csr_array(given) @ hierarchy.ancestors
    scores = (
        (rng.integers(1, 60, given.shape) + 40 * given + 0.5) / 100 * (rng.random(given.shape) < 0.03 + 0.6 * given)
    )
    scores[:5] = 0  # proteins without predictions count too
    weights = accretion(truth, hierarchy)

    Path("predictions").mkdir()
    lines = [f"P{p}\t{hierarchy.terms[t]}\t{scores[p, t]:.3f}\n" for p, t in np.argwhere(scores)]
    Path("predictions/ours.tsv").write_text("".join(lines))
    Path("truth.tsv").write_text("".join(f"P{p}\t{hierarchy.terms[t]}\n" for p, t in np.argwhere(given)))
    Path("ia.tsv").write_text(
        "".join(f"{term}\t{weight}\n" for term, weight in zip(hierarchy.terms, weights, strict=True))
    )
    theirs, _ = cafa_eval(str(obo), "predictions", "truth.tsv", ia="ia.tsv", no_orphans=True, n_cpu=1)

    passed = levels_over(form(scores[:, ::-1]), np.arange(len(hierarchy))[::-1], hierarchy, "cafa")
    plain, weighted = curves(passed, truth, "cafa"), curves(passed, truth, "cafa", weights)
    assert plain.fmax() == pytest.approx(theirs["f"].max())
    assert weighted.fmax() == pytest.approx(theirs["f_w"].max())
    assert weighted.smin() == pytest.approx(theirs["s_w"].min())


def test_accretion_is_conditional_on_all_parents():
    hierarchy = Hierarchy({"a": [], "b": [], "c": ["a", "b"]})
    labels = sparse.csr_array(np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0]], bool))
    assert accretion(labels, hierarchy).tolist() == [0, 1, 1]


def test_the_bootstrap_interval_of_a_mean_is_the_normal_one():
    values = np.random.default_rng(0).normal(size=400)
    low, high = interval(lambda weights: weights @ values / 400, 400)
    assert (low, high) == pytest.approx((values.mean() - 0.098, values.mean() + 0.098), abs=0.015)
