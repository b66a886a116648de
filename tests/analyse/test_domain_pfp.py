import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.plain.loops import neighbour_scores
from protfad_dist.analyse import probe
from protfad_dist.analyse.funsim import go_score, relevance
from protfad_dist.biology.ontology import Hierarchy
from protfad_dist.common.errors import InputError
from protfad_dist.evidence.blend import Blender
from protfad_dist.evidence.nearest import Neighbours
from protfad_dist.evidence.panel import Panel, search
from protfad_dist.evidence.source import Session
from protfad_dist.models.trained import Model
from protfad_dist.train.priors import count_priors
from tests.helpers import choices, featurized, inputs_of, pretrained, protfad, sets, trained

FITTED = {"preset": "domain-pfp", "pretrain.epochs": 300, "pretrain.rate": 0.02, "pretrain.propagate": False}


def test_neighbours_equal_the_loop_also_at_distance_zero():
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(3, 1, (300, 16)).astype(np.float32), rng.random((300, 9)) < 0.3
    queries = np.concatenate([vectors[:3], vectors[3:6] + 1e-3, rng.normal(3, 1, (20, 16))], dtype=np.float32)
    ours = Neighbours(vectors, sparse.csr_array(labels))
    expected = neighbour_scores(queries, vectors, [np.flatnonzero(row) for row in labels], 9, 25)
    np.testing.assert_allclose(ours.vote(*ours.nearest(queries, 25)), expected, atol=1e-4)


def test_tied_neighbours_go_to_the_earlier_row_in_any_batch():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(0, 1, (7, 33)).astype(np.float32), (43, 1))
    queries, ours = rng.normal(0, 1, (37, 33)).astype(np.float32), Neighbours(vectors, sparse.csr_array((301, 1)))
    expected = np.square(queries[:, None] - vectors).sum(2).argsort(1, kind="stable")[:, :5]
    for size in (1, 2, 37):
        rows = np.concatenate([ours.nearest(queries[start : start + size], 5)[0] for start in range(0, 37, size)])
        np.testing.assert_array_equal(rows, expected)


def test_hits_and_links_are_weighted_and_the_answering_sources_averaged(data):
    model_ids = data.ids(data.rows("train")).to_pylist()
    first, second, query = model_ids[0], model_ids[1], data.ids(data.rows("valid"))[0].as_py()
    Path("hits").write_text(
        "".join(f"{query}\t{t}\t50\t50\t0\t0\t1\t50\t1\t50\t1e-9\t{b}\n" for t, b in ((first, 300), (second, 100)))
    )
    Path("links").write_text(f"protein1 protein2 combined_score\n1.{second} 1.{query} 900\n")
    chosen = FITTED | {"hits": Path("hits"), "links": Path("links"), "pretrain.epochs": 5}
    model, proteins = Model.load(trained(data, "model", **chosen)), data.proteins(data.rows("valid")[:2])
    assert model.card.sources == ["neighbours", "homology", "interactions"]
    panel = Panel(model, Session(choices(data, **chosen).settings()))
    (found,) = search([panel], proteins)
    evidence = panel.gather(proteins, found)
    labels = panel.sources["homology"].reference.labelled.labels[:2].toarray()
    np.testing.assert_allclose(evidence["homology"].scores[0][0], 0.75 * labels[0] + 0.25 * labels[1])
    np.testing.assert_allclose(evidence["interactions"].scores[0][0], labels[1])

    blender, columns = Blender(model.card.sources, "mean", np.zeros(len(model.terms))), np.arange(len(model.terms))
    for row, answering in ((0, model.card.sources), (1, ["neighbours"])):
        scores = blender.pair_scores(
            {name: said.at(0 * columns + row, columns) for name, said in evidence.items()}, columns
        )
        mean = np.mean([evidence[name].scores[0][row] for name in answering], axis=0)
        np.testing.assert_allclose(scores, mean.clip(0.01, 0.99), atol=1e-5)


def test_query_and_export(data, capfd):
    settings = choices(data, **FITTED).settings()
    folder, priors = pretrained(data, settings), count_priors(data, settings)
    assert all(term.startswith("GO:99000") for term in priors.terms)  # one model for each ontology
    assert protfad("query", *(f"IPR{entry}" for entry in priors.entries), "--fad", folder, "--top", 1) == 0
    rows = [line.split("\t") for line in capfd.readouterr().out.splitlines()[1:]]
    counted = priors.probability.toarray()[range(24), [priors.terms.index(row[1]) for row in rows]]
    assert np.mean(counted == priors.probability.toarray().max(1)) > 0.8
    np.testing.assert_allclose([float(row[2]) for row in rows], counted, atol=0.2)
    assert protfad("query", "IPR000001", "--fad", folder) == 2

    assert protfad("export", "--fad", folder, "--data", data.folder, "--out", "out") == 0
    domains, proteins = (
        np.array(pq.read_table(f"out/{kind}-embeddings.parquet")["embedding"].to_pylist())
        for kind in ("domains", "proteins")
    )
    np.testing.assert_allclose(
        proteins[0], domains[np.array(data.index["entries"][0].as_py()) - 900001].mean(0), atol=1e-6
    )


def test_funsim_follows_schlicker():
    hierarchy, probability = Hierarchy({"a": [], "b": ["a"], "c": ["a"]}), np.array([0.5, 0.25, 0.125])
    similarity = relevance(hierarchy.ancestors, probability)
    assert similarity[1].tolist() == pytest.approx([2 / 3 * 0.5, 0.75, 2 / 5 * 0.5])
    scores = go_score(sparse.csr_array(np.array([[0, 1, 0], [0, 1, 1]], bool)), similarity)
    assert scores[0, 1] == pytest.approx(0.75)  # the better direction


def test_all_analyses_run_and_hidden_pairs_stay_hidden(proteome, small_esm, data):
    priors = count_priors(data, choices(data, **FITTED).settings())
    pairs = zip(priors.entries, priors.probability.argmax(1), strict=True)
    Path("ipr2go").write_text("".join(f"InterPro:IPR{e} x > GO:y ; {priors.terms[t]}\n" for e, t in pairs))
    mapped = featurized("data", inputs_of(proteome, small_esm, interpro2go=Path("ipr2go")))
    hidden = count_priors(mapped, choices(mapped, **FITTED, **{"pretrain.hide_interpro2go": True}).settings())
    assert (hidden.hidden.nnz, (hidden.probability * hidden.hidden).sum()) == (24, 0)

    flags = [
        "--data",
        "data",
        "--task",
        "go-mf",
        "--term",
        "GO:9900001",
        "--out",
        "out",
        *sets(FITTED | {"pretrain.width": 16}),
    ]
    assert protfad("analyse", "recovery", "funsim", "probe", "tsne", *flags) == 0
    results = json.loads(Path("out/analysis.json").read_text())
    assert results["recovery"]["pairs"] == 24
    assert results["funsim"]["spearman"] < 0
    assert results["probe"]["domain embeddings"]["all"] > results["probe"]["ESM-2"]["all"]  # this ESM-2 is random
    assert Path("out/report.html").read_text().count("data:image/png") == 2


def test_the_probe_equals_one_logistic_regression_for_each_term(monkeypatch):
    monkeypatch.setattr(probe, "PROTEINS_AT_ONCE", 64)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5))
    x = (x - x.mean(0)) / x.std(0, ddof=1)
    targets = x[:, :3] + rng.normal(size=(200, 3)) > [0, 1, 2.5]
    expected = [LogisticRegression(tol=1e-8).fit(x, target).predict_proba(x)[:, 1] for target in targets.T]
    np.testing.assert_allclose(probe._logistic(x, targets, [x])[0].T, expected, atol=2e-3)


@pytest.mark.parametrize(("name", "text"), [("hits", "a\tb\t50\t80\n"), ("links", "a\tb\t900\n")])
def test_a_file_about_other_proteins_is_refused_before_any_training(data, name, text):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"^{name}: .* training protein"):
        trained(data, "model", preset="domain-pfp", **{name: Path(name)})
    assert not Path("model/checkpoints").exists()
