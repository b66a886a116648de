"""Each program in examples/ runs as it stands, in a folder that looks as after `protfad demo`."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from protfad_dist.workflows.synthetic import write_proteome
from tests.helpers import ROOT, rows_of, run


def example(name):
    write_proteome(Path("work/demo/inputs"))
    return run(sys.executable, ROOT / "examples" / f"{name}.py")


def gain_over_naive(folder):
    methods = json.loads(Path(folder, "metrics.json").read_text())["splits"]["test"]["methods"]
    return methods["model"]["fmax"]["cafa"]["value"] - methods["naive"]["fmax"]["cafa"]["value"]


@pytest.mark.parametrize("file", sorted((ROOT / "examples").glob("*.py")), ids=lambda file: file.stem)
def test_each_is_short_and_uses_only_the_public_modules(file):
    lines = file.read_text().splitlines()
    assert len(lines) < 60
    imported = {line.split()[1] for line in lines if line.startswith(("from protfad_dist", "import protfad_dist"))}
    assert imported <= {"protfad_dist", "protfad_dist.extend"}


def test_a_new_source_is_fitted_stored_and_explains_calls(data):
    shutil.copytree(data.folder, "work/demo/synthetic")
    assert "'shares_words_with': 'SYN" in example("source")
    card = json.loads(Path("work/examples/source/model.json").read_text())
    assert card["sources"] == ["network", "words"]
    assert card["validation"]["fmax of words alone"] > 0.55


def test_a_new_embedder_serves_featurize_and_predict():
    assert "'modalities': 'sequence'" in example("embedder")
    assert gain_over_naive("work/results/embedder-test") > 0.15


def test_a_new_modality_is_learnt_from():
    assert "'modalities': 'hydropathy'" in example("encoder")
    assert gain_over_naive("work/results/encoder-test") > 0.05


def test_a_new_hierarchical_task_gets_its_most_specific_term_called():
    assert "[{'term': '2.A.4', 'name': 'carrier'" in example("task")
    assert gain_over_naive("work/results/task-test") > 0.2


def test_the_pipeline_from_python():
    assert "torch.Size([32, 320]) torch.Size([32, 12])" in example("pipeline")
    assert gain_over_naive("work/examples/pipeline/test") > 0.2
    study = rows_of("work/examples/pipeline/study/study.tsv")
    assert [(row["train.rate"], row["split"]) for row in study] == [("0.001", "valid"), ("0.01", "valid")]
    assert len(rows_of("work/examples/pipeline/annotated/proteins.tsv")) == 400
