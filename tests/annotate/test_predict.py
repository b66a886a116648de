import json
import os
import re
import shutil
import warnings
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from protfad_dist.api import Annotator, Domain, InputError, Protein
from protfad_dist.evidence import homology
from protfad_dist.formats.labels import read_labels
from protfad_dist.formats.predictions import read_predictions
from protfad_dist.formats.terms import accession
from protfad_dist.models.trained import Model
from protfad_dist.serve.app import create_app
from protfad_dist.workflows import predict
from tests.helpers import ROOT, protfad, rows_of


def flags(proteome, *models):
    files = ["--proteins", proteome / "proteins.faa", "--domains", proteome / "interproscan.tsv"]
    return [*(word for model in models for word in ("--model", model)), *files, "--structures", proteome / "structures"]


@pytest.fixture(scope="module")
def annotated(tmp_path_factory, proteome, models):
    out = tmp_path_factory.mktemp("annotated")
    formats = [word for name in ("scores", "pairs", "gaf", "cafa", "kaggle") for word in ("--format", name)]
    assert protfad("predict", *flags(proteome, *models.values()), "--out", out, *formats, "--taxon", 562) == 0
    return out


@pytest.fixture
def store(models):
    import mlflow

    mlflow.set_tracking_uri(uri := f"sqlite:///{models['ec'].parent}/mlflow.db")
    mlflow.set_registry_uri(uri)
    yield uri
    mlflow.set_tracking_uri(None)
    mlflow.set_registry_uri(None)


def scores_of(rows, proteins):
    scores = {(row["protein"], row["term"]): float(row["score"]) for row in rows}
    return {pair: score for pair, score in scores.items() if pair[0] in proteins and pair[1].startswith("GO")}


def records(data, rows):
    return [
        Protein(
            protein["protein"],
            protein["sequence"],
            [
                Domain(accession(e), s, n)
                for e, s, n in zip(protein["entries"], protein["starts"], protein["ends"], strict=True)
            ],
        )
        for protein in data.proteins(rows).to_pylist()
    ]


def test_predict_evaluate_api_server_and_mlflow_agree(annotated, data, proteome, models, store):
    import mlflow

    model, rows = models["go-mf"], data.rows("test")
    proteins = records(data, rows[data.index["structure_residues"].to_numpy()[rows] == 0])
    bodies = [
        {"id": protein.id, "sequence": protein.sequence, "domains": [d._asdict() for d in protein.domains]}
        for protein in proteins
    ]
    ids, annotator = {protein.id for protein in proteins}, Annotator(model)
    assert protfad("evaluate", "--data", data.folder, "--model", model, "--out", "test") == 0
    with TestClient(create_app(annotator), base_url="http://localhost") as client:
        answers = client.post("/predict", json={"proteins": bodies, "all_scores": True}).json()["proteins"]
    others = {
        "evaluate": rows_of("test/predictions.tsv"),
        "records": annotator.annotate(proteins).scores.to_pylist(),
        "files": annotator.annotate_files(
            proteome / "proteins.faa", domains=proteome / "interproscan.tsv"
        ).scores.to_pylist(),
        "server": [score | {"protein": answer["protein"]} for answer in answers for score in answer["scores"]],
        "mlflow": mlflow.pyfunc.load_model(f"runs:/{Model.load(model).card.run_id}/model")
        .predict(bodies)
        .to_dict("records"),
    }
    expected = scores_of(rows_of(annotated / "scores.tsv"), ids)
    assert len(expected) > 20
    for name, table in others.items():
        scores = scores_of(table, ids)
        assert max(abs(scores.get(pair, 0.01) - expected.get(pair, 0.01)) for pair in scores | expected) < 2e-4, name


def test_a_registered_model_gives_the_same_bytes(annotated, proteome, models, store):
    import mlflow

    mlflow.register_model(f"runs:/{Model.load(models['ec']).card.run_id}/model", "enzymes")
    uris = f"runs:/{Model.load(models['go-mf']).card.run_id}/model", "models:/enzymes/1"
    assert (
        protfad("predict", *flags(proteome, *uris), "--out", "out", "--taxon", 562, "--set", f"tracking.uri={store}")
        == 0
    )
    assert Path("out/predictions.tsv").read_bytes() == (annotated / "predictions.tsv").read_bytes()


def test_calls_are_the_most_specific_terms_above_the_threshold(annotated, models):
    model = Model.load(models["go-mf"])
    parents = dict(zip(model.terms, model.tables["terms"]["parents"].to_pylist(), strict=True))
    ids = [row["protein"] for row in rows_of(annotated / "proteins.tsv")]
    assert ids == [f"SYN{number:04d}" for number in range(1, 201)]
    scores = scores_of(rows_of(annotated / "scores.tsv"), ids)
    assert all(
        scores[protein, parent] >= score for (protein, term), score in scores.items() for parent in parents[term]
    )
    above = {pair for pair, score in scores.items() if score >= model.card.threshold}
    specific = above - {(protein, parent) for protein, term in above for parent in parents[term]}
    assert scores_of(rows_of(annotated / "predictions.tsv"), ids).keys() == specific


def test_non_enzymes_get_no_ec_call(annotated):
    refused = {row["protein"] for row in rows_of(annotated / "proteins.tsv") if "ec: not an enzyme" in row["reason"]}
    assert len(refused) > 20
    assert not refused & {row["protein"] for row in rows_of(annotated / "predictions.tsv") if row["task"] == "ec"}


def test_an_ec_call_carries_the_chance_that_it_holds(annotated, data, models):
    enzyme = {row["protein"]: float(row["enzyme"]) for row in rows_of(annotated / "proteins.tsv")}
    assert protfad("evaluate", "--data", data.folder, "--model", models["ec"], "--out", "test") == 0
    conditional = {(row["protein"], row["term"]): float(row["score"]) for row in rows_of("test/predictions.tsv")}
    shown = [row for row in rows_of(annotated / "scores.tsv") if (row["protein"], row["term"]) in conditional]
    assert any(enzyme[row["protein"]] < 0.8 for row in shown)
    for row in shown:
        expected = conditional[row["protein"], row["term"]] * enzyme[row["protein"]]
        assert float(row["score"]) == pytest.approx(expected, abs=5e-4)
    calls = [row for row in rows_of(annotated / "predictions.tsv") if row["task"] == "ec"]
    assert all(float(row["score"]) <= enzyme[row["protein"]] for row in calls)


def test_hits_of_other_proteins_are_refused(proteome, models, capsys):
    command = ["predict", *flags(proteome, models["go-mf"]), "--hits", "hits.tsv", "--out", "out"]
    Path("hits.tsv").write_text("other\tSYN0003\t100\t900\n")
    assert protfad(*command) == 2
    assert "none of its queries, such as other" in capsys.readouterr().err
    Path("hits.tsv").write_text("lcl|SYN0003\tSYN0003.1\t100\t900\n")
    assert protfad(*command) == 0
    assert "has hits for 1 of the 200" in capsys.readouterr().err
    assert {row["homologue"] for row in rows_of("out/predictions.tsv")} == {"", "SYN0003 (100% identical)"}


def test_thousands_of_domains_take_little_memory_and_more_are_refused(models):
    Path("long.faa").write_text(f">long\n{'MKVLAAGW' * 2000}\n")
    rows = [f"long\tIPR{900001 + number % 24}\t{3 * number + 1}\t{3 * number + 2}\n" for number in range(5001)]
    command = [
        "predict",
        "--model",
        models["go-mf"],
        "--proteins",
        "long.faa",
        "--domains",
        "domains.tsv",
        "--out",
        "out",
    ]
    Path("domains.tsv").write_text("".join(rows))
    assert protfad(*command) == 2
    Path("domains.tsv").write_text("".join(rows[:2500]))
    _, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, "protfad", ["protfad", *map(str, command)]), 0)
    assert status == 0
    assert any(row["domains"] for row in rows_of("out/predictions.tsv"))
    assert usage.ru_maxrss < 1.5e6  # kB


@pytest.mark.parametrize("sequence", ["", "ACGTACGTACGTACGT", "M" * 100_001, "MK\ud800"])
def test_the_api_gives_a_row_to_a_lone_unusable_protein(models, sequence):
    result = Annotator(models["go-mf"]).annotate({"a": sequence})
    assert (result.proteins["status"].to_pylist(), len(result.predictions)) == (["rejected"], 0)
    assert result.proteins["reason"][0].as_py()


def test_a_domains_gain_is_what_rescoring_gives(data, models, monkeypatch):
    annotator = Annotator(models["go-mf"])
    candidates = [candidate for candidate in records(data, data.rows("test")) if len(candidate.domains) == 3]
    call = next(row for row in annotator.annotate(candidates).predictions.to_pylist() if row["domains"])
    protein = next(candidate for candidate in candidates if candidate.id == call["protein"])
    entry, start, end, gain = re.match(r"(\w+) (\d+)-(\d+) \(\+(.*?)\)", call["domains"]).groups()
    domain = Domain(entry, int(start), int(end))
    cases = {"all": protein.domains, "rest": set(protein.domains) - {domain}, "alone": [domain], "none": []}
    score = {}
    for name, domains in cases.items():
        if name == "alone":  # it and the next go without homologues
            monkeypatch.setattr(homology, "has_diamond", lambda: False)
            with warnings.catch_warnings(action="ignore"):
                annotator = Annotator(models["go-mf"])
        result = annotator.annotate([Protein(name, protein.sequence, list(domains))])
        score[name] = scores_of(result.scores.to_pylist(), cases).get((name, call["term"]), 0)
    assert domain in protein.domains
    assert float(gain) == pytest.approx((score["all"] - score["rest"] + score["alone"] - score["none"]) / 2, abs=0.02)


def test_a_homologue_is_named_and_its_absence_is_announced(diamond, data, models, monkeypatch):
    known = max(records(data, data.rows("train")), key=lambda protein: len(protein.sequence))
    calls = Annotator(models["go-mf"]).annotate([known._replace(id="query")]).predictions
    assert f"{known.id} (100% identical)" in calls["homologue"].to_pylist()
    monkeypatch.setattr(homology, "has_diamond", lambda: False)
    with pytest.warns(UserWarning, match="DIAMOND is not installed.*from 0.* to 0"):
        assert set(Annotator(models["go-mf"]).annotate([known]).predictions["homologue"].to_pylist()) == {""}


def test_other_formats(annotated):
    calls = scores_of(
        rows_of(annotated / "predictions.tsv"), {row["protein"] for row in rows_of(annotated / "proteins.tsv")}
    )
    for name in ("gene2go.tsv", "annotations.gaf"):
        assert {
            (row["protein"], row["term"]) for row in read_labels(annotated / name).labels.to_pylist()
        } == calls.keys()
    cafa = (annotated / "ProtFAD_1_562_go.txt").read_text().splitlines()
    assert (cafa[0], cafa[-1]) == ("AUTHOR ProtFAD", "END")
    assert all(re.fullmatch(r"\w+\tGO:\d{7}\t[01]\.\d\d", line) for line in cafa[3:-1])
    assert len(read_predictions(annotated / "submission.tsv")) == len(cafa) - 4


def test_unusable_proteins_keep_their_row_and_text_stays_text(models):
    Path("in.faa").write_text('>empty\n>bare =HYPERLINK("x")\nMKVLAAGIVGLLLAQPSFAW\n')
    assert protfad("predict", "--model", models["go-mf"], "--proteins", "in.faa", "--esm", "none", "--out", "out") == 0
    empty, bare = rows_of("out/proteins.tsv")
    assert (empty["status"], bare["status"], bare["reason"]) == (
        "rejected",
        "no call",
        "go-mf: no input that the model can use",
    )
    assert bare["description"].startswith("'=")
    assert rows_of("out/predictions.tsv") == []


def test_an_input_is_never_overwritten(models):
    Path("proteins.tsv").write_text(text := "Entry\tSequence\na\tMKVLW\n")
    assert protfad("predict", "--model", models["ec"], "--proteins", "proteins.tsv", "--out", ".") == 2
    assert Path("proteins.tsv").read_text() == text


def test_an_interrupted_prediction_resumes(annotated, proteome, models, monkeypatch):
    command = ["predict", *flags(proteome, *models.values()), "--out", "out", "--taxon", 562]
    with monkeypatch.context() as patch:
        patch.setattr(predict.PredictionJob, "_write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert protfad(*command) == 1
    for name in ("protfad_dist.featurize.worker.Worker.shard", "protfad_dist.workflows.predictor.Predictor.score"):
        monkeypatch.setattr(name, lambda *_: pytest.fail("finished work was redone"))
    monkeypatch.setattr(predict, "ROWS_PER_WRITE", 37)
    assert protfad(*command) == 0
    assert Path("out/predictions.tsv").read_bytes() == (annotated / "predictions.tsv").read_bytes()


def test_vectors_of_another_model_are_refused(models):
    with pytest.raises(InputError, match="a: 'PF00069' is not an InterPro accession"):
        Annotator(models["go-mf"]).annotate([Protein("a", "MKVLW", [Domain("PF00069")])])
    with pytest.raises(InputError, match="not valid Unicode"):
        Annotator(models["go-mf"]).annotate({"\ud800": "MKVLW"})
    with pytest.raises(InputError, match="width 3"):
        Annotator(models["go-mf"]).annotate([Protein("a", "MKVLW", embedding=[1, 2, 3])])
    with pytest.raises(InputError, match="cosine with its mean vector"):
        Annotator(models["go-mf"]).annotate([Protein("a", "MKVLW", embedding=[1] * 32)])
    with pytest.raises(InputError, match="was trained on those of"):
        Annotator(models["go-mf"], esm="facebook/esm2_t6_8M_UR50D").annotate({"a": "MKVLW"})


def test_the_example_in_the_docs_runs(models, proteome):
    shutil.copytree(models["go-mf"], "work/demo/go-mf")
    shutil.copytree(proteome, "work/demo/inputs")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1], scope)
    assert len(scope["proteome"].proteins) == 200
    assert scope["one"].proteins["modalities"].to_pylist() == ["sequence;domains"]


def test_the_report_is_searchable_in_a_browser_and_loads_nothing(chromium, annotated, models):
    from playwright.sync_api import sync_playwright

    markup = "</script><img/src=x/onerror=document.title=1>"
    Path("in.faa").write_text(f">{markup} {markup}\nMKVLAAGIVGLLLAQPSFAW\n")
    assert protfad("predict", "--model", models["ec"], "--proteins", "in.faa", "--out", "out") == 0
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto((annotated / "report.html").as_uri())
        assert page.inner_text("#count") == "1 to 25 of 200"
        page.click("#next")
        assert page.locator("h3").first.inner_text() == "SYN0026"
        page.fill("#search", "syn0003")
        assert page.locator(".diagram div").count() == 3
        calls = [row["term"] for row in rows_of(annotated / "predictions.tsv") if row["protein"] == "SYN0003"]
        assert re.findall(r"GO:\d+|\d\.99\.1\.[\d-]", page.inner_text("article")) == calls
        page.goto(Path("out/report.html").resolve().as_uri())
        assert (page.inner_text("h3"), page.title()) == (markup, "Protein annotations")
    assert len(events) == 2, events


def test_a_model_folder_holds_no_pickle_and_has_scores_for_each_combination(models):
    assert {path.suffix for path in models["go-mf"].iterdir()} == {
        "",
        ".json",
        ".md",
        ".parquet",
        ".safetensors",
        ".txt",
        ".yaml",
    }
    validation = json.loads((models["go-mf"] / "model.json").read_text())["validation"]
    assert sum(name.endswith("only") for name in validation) == 6
