import subprocess
import sys
from pathlib import Path

import pytest

from protfad_dist.config.sources import choose
from tests.helpers import QUICK, protfad, run, sets, started


def test_the_preset_yields_to_the_file_and_the_file_to_flags(capsys):
    Path("protfad.yaml").write_text("data: here\npreset: paper\ntrain:\n  epochs: 7\n  batch: 9\n")
    settings = choose({"task": "ec", "data": Path("here").resolve()}, ["train.batch=11"]).settings()
    assert (settings.structure.kernel_channels, settings.train.epochs, settings.train.batch) == (32, 7, 11)
    assert "read protfad.yaml" in capsys.readouterr().err
    assert choose({"data": Path("elsewhere")}).settings().preset == "best"
    assert "not applied" in capsys.readouterr().err


def test_paths_in_a_file_are_relative_to_it():
    Path("sub").mkdir()
    Path("sub/own.yaml").write_text("inputs: {proteins: a.faa}\n")
    assert choose({}, config=Path("sub/own.yaml")).settings().inputs.proteins == [Path("sub/a.faa")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train", "--set", "train.epoch=3"], "did you mean 'train.epochs'"),
        (["train", "--set", "train.epochs=-1"], "greater than 0"),
        (["train", "--task", "GO MF"], "task"),
        (["train", "--task", "ec"], "--data"),
        (["train", "--task", "ec", "--data", "nowhere"], "nowhere: is not a folder made by"),
        (["train", "--config", "absent.yaml"], "absent.yaml"),
        (["featurize", "--data", "out", "--proteins", "absent.faa"], "absent.faa: no such file"),
        (["predict", "--model", "absent", "--out", "out"], "absent: is not a folder made by"),
        (["inspect", "--colour"], "--colour"),
    ],
)
def test_bad_usage_gets_one_line_and_status_2(words, cause, capsys):
    assert protfad(*words) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


def test_a_job_that_a_closed_pipe_ends_is_no_success(data):
    """Or a launcher would leave the other ranks waiting for the first."""
    command = ["protfad", "train", "--data", data.folder, "--model", "model", *sets(QUICK)]
    with started(*command, stderr=subprocess.PIPE) as process:
        process.stderr.close()
        assert process.wait(120) == 1
    assert not Path("model/model.json").exists()


def test_inspect_has_a_row_for_each_protein(data, capfd):
    assert protfad("inspect", "--data", data.folder, "--table") == 0
    header, *rows = (line.split("\t") for line in capfd.readouterr().out.splitlines())
    assert header[:6] == ["protein", "length", "domains", "structure_residues", "split", "status"]
    assert (len(rows), rows[0][0], rows[0][2].count("IPR9"), rows[0][4]) == (200, "SYN0001", 2, "test")
    assert protfad("inspect", "--data", data.folder) == 0
    assert "120" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("protfad_dist.cli", {"torch", "pyarrow", "numpy"}),
        ("protfad_dist.train.job, protfad_dist.api", {"ray", "deepspeed", "mlflow", "transformers", "torch_geometric"}),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(modules, absent):
    assert not absent & set(run(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").split())


@pytest.mark.parametrize("task", ["go", "go-nf", "hp"])
def test_a_task_that_the_data_lacks_is_refused_with_those_that_it_has(data, task, capsys):
    assert protfad("train", "--data", data.folder, "--task", task, "--model", "model") == 2
    assert "ec, go-bp, go-cc, go-mf" in capsys.readouterr().err
