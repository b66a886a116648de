from pathlib import Path

import numpy as np
import pytest

from protfad_dist.common import arrays
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.models.trained import Model
from tests.helpers import QUICK, choices, evaluated, featurized, inputs_of, protfad, rows_of, run_id_of, sets, trained


def judged(data, model, task="go-mf", out="out", **options):
    return evaluated(choices(data, model, task=task).settings(), out, **options)


def test_every_test_protein_is_scored_beside_the_baselines(data, models, diamond):
    result = judged(data, models["go-mf"])["splits"]["test"]
    assert {row["protein"] for row in rows_of("out/predictions.tsv")} == set(data.ids(data.rows("test")).to_pylist())
    assert list(result["methods"]) == ["model", "naive", "homology"]
    figures = result["methods"]["model"]
    assert figures["fmax"]["cafa"]["low"] > result["methods"]["naive"]["fmax"]["cafa"]["value"]
    assert sum(group["proteins"] for group in figures["by"]["modalities"].values()) == result["labelled"]
    assert Path("out/report.html").read_text().count("data:image/png") == 3


def test_a_table_scores_as_the_model_that_wrote_it(data, models):
    of_model = judged(data, models["ec"], "ec", baselines=False)
    assert (
        of_model["splits"]["test"]["not_an_enzyme"]["non_enzymes"]
        > of_model["splits"]["test"]["not_an_enzyme"]["enzymes"]
    )
    assert (
        judged(data, None, "ec", "again", predictions=Path("out/predictions.tsv"), baselines=False)["headline"]
        == of_model["headline"]
    )


@pytest.mark.parametrize("task", ["go-mf", "ec"])
def test_figures_are_the_same_when_proteins_are_scored_in_parts(data, models, task, monkeypatch):
    def outcome(name):
        result = judged(data, models[task], task, name)["splits"]["test"]
        figures = [method["fmax"]["cafa"]["value"] for method in result["methods"].values()]
        scores = {(row["protein"], row["term"]): float(row["score"]) for row in rows_of(f"{name}/predictions.tsv")}
        sources = {"blend.sources": ["network", "neighbours"]}
        model = Model.load(trained(data, f"{name}-model", task=task, **sources))
        chosen = {"k": model.tensors["neighbours.k"].item(), "threshold": model.card.threshold}
        return figures, scores, model.card.validation | chosen

    whole = outcome("whole")
    monkeypatch.setattr(arrays, "PART_CELLS", 100)
    for in_parts, expected in zip(outcome("parts"), whole, strict=True):
        assert in_parts == pytest.approx(expected, abs=2e-4)


def test_interpro2go_is_a_baseline(proteome):
    Path("ipr2go").write_text("InterPro:IPR000001 One > GO:synthetic ; GO:9900004\n")
    header = "Entry\tSequence\tInterPro\tGene Ontology IDs\n"
    files = {"proteins": header + "a\tMKVW\tIPR000001;\tGO:9900004\nb\tMKLW\t\tGO:9900005\n"}
    files |= {"splits": "a\ttest\nb\ttest\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    data = featurized(
        "data", Inputs(**{name: name for name in files}, ontology=proteome / "go.obo", interpro2go="ipr2go", esm="none")
    )
    Path("table").write_text("a\tGO:9900005\t0.5\n")
    methods = judged(data, None, predictions=Path("table"))["splits"]["test"]["methods"]
    assert methods["interpro2go"]["fmax"]["cafa"]["value"] == pytest.approx(2 / 3)  # precision 1, recall 1/2


def test_proteins_that_the_model_has_seen_are_refused(proteome, small_esm, models):
    Path("swapped.tsv").write_text(
        (proteome / "splits.tsv").read_text().replace("test", "valid").replace("train", "test")
    )
    data = featurized("data", inputs_of(proteome, small_esm, splits=Path("swapped.tsv")))
    with pytest.raises(InputError, match="has seen the labels of 120"):
        judged(data, models["go-mf"])
    assert evaluated(choices(data, models["go-mf"], leak_held_out=True).settings(), baselines=False)["leaked"]


def test_evaluation_over_time_scores_only_proteins_that_gained_their_first_label(proteome, small_esm):
    lines, late = ["!gaf-version: 2.2"], set()
    for row in rows_of(proteome / "labels.tsv"):
        if row["term"].startswith("GO:99000"):
            day = "20240101" if row["protein"].endswith("3") else "20200101"
            late |= {row["protein"]} if day == "20240101" else set()
            cells = [
                "DB",
                row["protein"],
                "x",
                "enables",
                row["term"],
                "PMID:1",
                "IDA",
                "",
                "F",
                "",
                "",
                "protein",
                "taxon:1",
            ]
            lines.append("\t".join([*cells, day, "DB", "", ""]))
    Path("dated.gaf").write_text("\n".join(lines) + "\n")
    data = featurized("data", inputs_of(proteome, small_esm, labels=Path("dated.gaf"), until="2022-01-01"))
    assert not late & set(data.table("labels")["protein"].to_pylist())
    judged(data, trained(data, "model"), gained=Path("dated.gaf"), baselines=False)
    assert {row["protein"] for row in rows_of("out/predictions.tsv")} == late


@pytest.mark.parametrize(
    ("name", "task", "terms", "tested"),
    [
        ("ec", "ec", 538, {"test": 56}),
        ("func", "reaction", 384, {"test": 250}),
        ("fold", "fold", 1195, {"test_family": 129, "test_fold": 74, "test_superfamily": 141}),
    ],
)
def test_benchmarks_keep_their_splits_and_vocabularies(benchmarks, name, task, terms, tested):
    data = featurized(
        "data", Inputs(benchmark=benchmarks / name, domains=list((benchmarks / name).glob("domains.tsv")), esm="none")
    )
    metrics = judged(data, trained(data, "model", task=task, **{"train.max_steps": 2}), task, baselines=False)
    assert len(data.manifest.vocabulary[task]) == terms
    assert {split: result["proteins"] for split, result in metrics["splits"].items()} == tested
    assert any("have no record" in note for note in metrics["notes"])
    if name == "ec":
        assert metrics["protocol"] == "benchmark"
        assert metrics["splits"]["test"]["methods"]["model"]["by"]["identity"]["<95%"]["proteins"] == 56


@pytest.mark.parametrize("with_ontology", [False, True])
def test_the_go_benchmark_layout_is_judged_on_its_labels_as_they_stand(data, proteome, with_ontology):
    Path("go/coordinates").mkdir(parents=True)
    for split in data.splits:
        proteins = data.proteins(data.rows(split)).to_pylist()
        Path(f"go/{split}.fasta").write_text(
            "".join(f">{protein['protein']}\n{protein['sequence']}\n" for protein in proteins)
        )
        for protein in (protein for protein in proteins if protein["coords"]):
            np.save(f"go/coordinates/{protein['protein']}.npy", np.reshape(protein["coords"], (-1, 3)))
    labels, lines = {tuple(row.values()) for row in rows_of(proteome / "labels.tsv")}, []
    aspects = [[f"GO:9900{aspect}{number:02d}" for number in range(4, 13)] for aspect in range(3)]
    for name, terms in zip(("molecular_function", "biological_process", "cellular_component"), aspects, strict=True):
        lines += [f"### GO-terms ({name})", "\t".join(terms), f"### GO-names ({name})", "\t".join(terms)]
    lines.append(
        "### PDB-chain\tGO-terms (molecular_function)\tGO-terms (biological_process)\tGO-terms (cellular_component)"
    )
    for name in data.index["protein"].to_pylist():
        lines.append("\t".join([name, *(",".join(t for t in terms if (name, t) in labels) for terms in aspects)]))
    Path("go/nrPDB-GO_2019.06.18_annot.tsv").write_text("\n".join(lines) + "\n")
    bins = "".join(f"{name},0,0,1,1,1\n" for name in data.ids(data.rows("test")).to_pylist())
    Path("go/nrPDB-GO_2019.06.18_test.csv").write_text("PDB-chain,<30%,<40%,<50%,<70%,<95%\n" + bins)

    ontology = proteome / "go.obo" if with_ontology else None
    benchmark = featurized(
        "data", Inputs(benchmark="go", domains=proteome / "interproscan.tsv", ontology=ontology, esm="none")
    )
    model = trained(benchmark, "model", task="go-cc", preset="best", **{"train.epochs": 8})
    methods = judged(benchmark, model, "go-cc")["splits"]["test"]["methods"]
    assert benchmark.manifest.is_whole_benchmark
    assert set(methods["model"]["fmax"]) == ({"benchmark", "expanded", "cafa"} if with_ontology else {"benchmark"})
    assert methods["model"]["fmax"]["benchmark"]["proteins"] == 40
    assert methods["model"]["fmax"]["benchmark"]["value"] > methods["naive"]["fmax"]["benchmark"]["value"] + 0.15


def test_a_study_nests_its_runs_resumes_and_marks_leakage(data, capsys):
    import mlflow

    chosen = sets(QUICK | {"tracking.enabled": True, "train.max_steps": 2})
    command = [
        "study",
        "--data",
        data.folder,
        "--task",
        "go-mf",
        "--out",
        "study",
        *chosen,
        "--seeds",
        2,
        "--variant",
        "pretrain.width=8",
    ]
    assert protfad(*command) == 0
    assert protfad(*command, "--variant", "pretrain.width=12 leak_held_out=true") == 0
    printed = capsys.readouterr()
    assert printed.err.count("already holds this model") == 2
    assert "(LEAKAGE)" in printed.out
    rows = rows_of("study/study.tsv")
    assert [(row["leaked"], len(row["by_seed"].split())) for row in rows] == [("false", 2), ("true", 2)]
    assert Path("study/dimensions.png").exists()
    parent = run_id_of(Path("study/study.json"))
    nested = f"tags.mlflow.parentRunId = '{parent}' and tags.job = 'train'"
    assert len(mlflow.search_runs(experiment_names=["protfad"], filter_string=nested)) == 4
