"""A user's own classes, and an ontology other than GO. Neither needs code."""

import json
from collections import Counter
from pathlib import Path

import pytest
from sklearn import metrics

from protfad_dist import api
from protfad_dist.api import Annotator, Domain, Protein
from tests.helpers import QUICK, featurized, inputs_of, protfad, rows_of, trained

LEARNING = {"train.epochs": 30, "train.rate": 0.01}


def families_of(proteome):
    """Each protein with the number, from 1 to 24, of each of its domains."""
    matches = [line.split("\t") for line in (proteome / "interproscan.tsv").read_text().splitlines()]
    return [(match[0], int(match[11][-2:])) for match in matches]


def test_own_classes_are_judged_class_by_class_and_mlflow_has_settings_beside_scores(proteome):
    import mlflow

    classes = {protein: f"kind {family % 3}" for protein, family in families_of(proteome)}
    Path("classes.csv").write_text("protein,class\n" + "".join(f"{name},{kind}\n" for name, kind in classes.items()))
    data = featurized("data", inputs_of(proteome, "none", labels=Path("classes.csv"), structures=[], ontology=None))
    result = api.evaluate("data", trained(data, "model", task="class", **LEARNING), out="test")

    called = {row["protein"]: row["term"] for row in reversed(rows_of("test/predictions.tsv"))}  # the best is first
    pairs = [(classes[protein], kind) for protein, kind in called.items() if protein in classes]
    true, given = zip(*pairs, strict=True)
    figures = result.metrics["splits"]["test"]["methods"]["model"]
    assert figures["macro_f1"]["value"] == pytest.approx(metrics.f1_score(true, given, average="macro"))
    assert figures["mcc"]["value"] == pytest.approx(metrics.matthews_corrcoef(true, given))
    by_class = {row["class"]: float(row["f1"]) for row in rows_of("test/classes.tsv")}
    assert [by_class[kind] for kind in sorted(by_class)] == pytest.approx(metrics.f1_score(true, given, average=None))
    confusion = {(row["true"], row["called"]): int(row["proteins"]) for row in rows_of("test/confusion.tsv")}
    assert confusion == Counter(pairs)
    assert "each class" in Path("test/report.html").read_text()

    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    (run,) = client.search_runs(["1"], "params.`train.rate` = '0.01' and metrics.`test/mcc` > -1")
    assert run.data.metrics["test/macro_f1"] == pytest.approx(figures["macro_f1"]["value"])


def test_any_obo_ontology_is_a_hierarchical_task(proteome):
    parents = {1: None, 2: 1, 3: 1} | {10 + leaf: 2 + leaf % 2 for leaf in range(6)}
    stanzas = [
        f"[Term]\nid: HP:{term:07d}\nname: phenotype {term}\nalt_id: HP:{term + 100:07d}\n"
        + (f"is_a: HP:{parent:07d} ! above\n" if parent else "")
        for term, parent in parents.items()
    ]
    Path("hp.obo").write_text("format-version: 1.2\nontology: hp\n\n" + "\n".join(stanzas))
    merged_ids = [f"{protein}\tHP:{110 + family % 6:07d}\n" for protein, family in families_of(proteome)]
    Path("phenotypes.tsv").write_text("".join(merged_ids))
    files = {"labels": [proteome / "labels.tsv", "phenotypes.tsv"], "ontology": [proteome / "go.obo", "hp.obo"]}
    data = featurized("data", inputs_of(proteome, "none", structures=[], **files))
    assert list(data.manifest.evidence) == ["ec", "go-bp", "go-cc", "go-mf", "hp"]

    model = trained(data, "model", task="hp", **LEARNING, **{"network.domain_table": "learnt"})
    proteins = [Protein(str(family), "MKVLAAGIVG", [Domain(f"IPR{900000 + family}", 1, 9)]) for family in range(1, 25)]
    result = Annotator(model).annotate(proteins)
    calls = {(int(row["protein"]), row["task"], row["term"], row["name"]) for row in result.predictions.to_pylist()}
    leaves = {family: 10 + family % 6 for family in range(1, 25)}
    assert len(calls & {(family, "hp", f"HP:{leaf:07d}", f"phenotype {leaf}") for family, leaf in leaves.items()}) >= 20
    scores = {(row["protein"], int(row["term"][3:])): row["score"] for row in result.scores.to_pylist()}
    assert all(scores[protein, parents[term]] >= score for (protein, term), score in scores.items() if term >= 10)
    assert 1 not in {term for _, term in scores}  # the root says nothing
    assert api.evaluate("data", model, settings=QUICK | {"task": "hp"}).headline["test"] > 0.8

    flags = ["--proteins", proteome / "proteins.faa", "--domains", proteome / "interproscan.tsv", "--out", "out"]
    assert protfad("predict", "--model", model, *flags) == 0
    assert json.loads(Path("model/model.json").read_text())["title"] in Path("out/report.html").read_text()
