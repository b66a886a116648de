"""A job touches only the files that it wrote, and replaces them whole."""

import shutil
from pathlib import Path

import pytest

from protfad_dist.common import swap
from protfad_dist.evidence import homology
from protfad_dist.models.trained import Model
from tests.helpers import QUICK, protfad, sets


def names_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.fixture
def predict(models):
    Path("in.faa").write_text(">a\nMKVLAAGIVGLLLAQPSFAW\n")
    return lambda *flags: protfad("predict", "--model", models["go-mf"], "--proteins", "in.faa", "--out", "out", *flags)


@pytest.fixture
def train(data):
    return lambda *flags, **changes: protfad(
        "train", "--data", data.folder, "--model", "model", *sets(QUICK | changes), *flags
    )


def test_a_second_prediction_leaves_nothing_of_the_first(predict):
    assert predict("--format", "gaf", "--format", "scores", "--taxon", 562) == 0
    Path("out/notes.txt").write_text("mine")
    assert predict() == 0
    assert names_in("out") == {"predictions.tsv", "proteins.tsv", "report.html", "notes.txt"}


def test_results_replace_no_file_of_the_user_or_of_another_command(predict, data, models, capsys):
    Path("out").mkdir()
    Path("out/proteins.tsv").write_text("mine")
    assert (predict(), Path("out/proteins.tsv").read_text()) == (2, "mine")
    assert predict("--overwrite") == 0

    calls = Path("out/predictions.tsv").read_text()
    evaluate = ["evaluate", "--data", data.folder, "--model", models["go-mf"], "--out", "out", *sets(QUICK)]
    assert (protfad(*evaluate), Path("out/predictions.tsv").read_text()) == (2, calls)
    assert "is a result of `protfad predict`" in capsys.readouterr().err

    Path("out/predictions.tsv").write_text(calls + "a row that the user added\n")
    assert predict() == 2
    assert "has been changed" in capsys.readouterr().err


def test_overwriting_a_model_removes_all_of_it_and_nothing_else(train, diamond):
    import mlflow

    assert train(**{"blend.sources": ["network", "homology"]}) == 0
    assert "homology.sequences.parquet" in names_in("model")
    mine = {"notes.txt", "checkpoints/mine.safetensors"}
    Path("model/checkpoints").mkdir()
    for name in mine:
        Path("model", name).write_text("mine")
    Path(f"model/.{'0' * 32}.partial").touch()
    assert train("--overwrite", **{"tracking.enabled": True}) == 0
    assert "homology.sequences.parquet" not in names_in("model")
    assert {path.name for path in Path("model").glob(".*")} <= {".lock"}
    uri, run = f"sqlite:///{Path('mlflow.db').resolve()}", Model.load(Path("model")).card.run_id
    logged = mlflow.artifacts.download_artifacts(f"runs:/{run}/model", dst_path="logged", tracking_uri=uri)
    assert names_in("model") - names_in(logged) == mine


@pytest.mark.parametrize(("writes", "epochs"), [(3, 2), (16, 1)])
def test_an_interrupted_overwrite_leaves_a_whole_model(train, monkeypatch, writes, epochs):
    assert train() == 0
    atomic, allowed = swap.atomic, iter(range(writes))

    def interrupted(path):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return atomic(path)

    with monkeypatch.context() as patch:
        patch.setattr(swap, "atomic", interrupted)
        assert train("--overwrite", **{"train.epochs": 1}) == 1
    assert Model.load(Path("model")).card.recipe["train"]["epochs"] == epochs
    assert train("--overwrite", **{"train.epochs": 1}) == 0
    shutil.copytree("model", "visible", ignore=shutil.ignore_patterns(".*"))
    assert Model.load(Path("visible")).card.recipe["train"]["epochs"] == 1


def test_a_model_that_lacked_diamond_is_trained_again_once_it_is_there(train, diamond, monkeypatch, capsys):
    chosen = {"blend.sources": ["network", "homology"]}
    with monkeypatch.context() as patch:
        patch.setattr(homology, "has_diamond", lambda: False)
        assert (train(**chosen), train(**chosen)) == (0, 0)
    assert capsys.readouterr().err.count("already holds") == 1
    assert train(**chosen) == 0
    assert Model.load(Path("model")).card.sources == ["network", "homology"]


@pytest.mark.parametrize("command", [["pretrain"], ["study", "--task", "go-mf", "--variant", "full", "--seeds", 1]])
def test_the_overwrite_that_a_refusal_advises_exists(data, command, capsys):
    def run(width, *flags):
        return protfad(
            *command, "--data", data.folder, "--out", "out", *sets(QUICK | {"pretrain.width": width}), *flags
        )

    assert (run(8), run(12)) == (0, 2)
    assert "--overwrite" in capsys.readouterr().err
    assert run(12, "--overwrite") == 0
