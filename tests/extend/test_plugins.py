"""Parts from outside the package reach every process of a job, and only when the user asks for them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from torch import nn

from protfad_dist.api import Annotator, InputError, RunError
from protfad_dist.common.plugins import import_plugins
from protfad_dist.embedders.embedder import EMBEDDERS
from protfad_dist.evidence.source import SOURCES
from protfad_dist.extend import DomainModality, Evidence, NothingToLearn, Source, Task, register
from protfad_dist.modalities.modality import MODALITIES
from protfad_dist.models.trained import Model
from tests.helpers import QUICK, ROOT, featurized, inputs_of, protfad, rows_of, run, sets, trained

PLUGINS = [str(ROOT / "examples" / f"{name}.py") for name in ("source", "embedder", "encoder", "task")]


@pytest.fixture(autouse=True)
def _forget_parts(monkeypatch):
    monkeypatch.setattr("protfad_dist.common.plugins._modules_from_files", {})
    for registry in (SOURCES, MODALITIES, EMBEDDERS):
        monkeypatch.setattr(registry, "_registered", {})


@pytest.fixture(scope="module")
def model_of_plugins(tmp_path_factory, proteome):
    """Featurized on Ray and trained on two ranks, by the commands, with a part of each kind."""
    folder = tmp_path_factory.mktemp("plugins")
    labels = [f"SYN{number:04d}\t2.A.{number % 3}\n" for number in range(1, 201)]
    (folder / "labels.tsv").write_text("protein\tlabel\n" + "".join(labels))
    files = {"proteins": str(proteome / "proteins.faa"), "splits": str(proteome / "splits.tsv"), "labels": "labels.tsv"}
    settings = {
        "plugins": PLUGINS,
        "data": "data",
        "inputs": files | {"esm": "dipeptides", "modalities": "hydropathy"},
        "network": {"modalities": "hydropathy"},
        "blend": {"add": "words"},
    }
    (folder / "protfad.yaml").write_text(json.dumps(settings))
    assert "Ray: up to" in run("protfad", "featurize", cwd=folder)
    flags = ["--model", "model", *sets(QUICK | {"task": "transporter"})]
    run("deepspeed", "--num_gpus", "2", ROOT / "jobs/train.py", *flags, cwd=folder)
    return folder / "model"


def predict_command(model, proteome):
    return ["protfad", "predict", "--model", model, "--proteins", proteome / "proteins.faa", "--out", "out"]


def test_an_installed_plugin_is_found_by_its_entry_point(model_of_plugins, proteome):
    shutil.copytree(ROOT / "examples", "site/my_parts")
    Path("site/my_parts-1.0.dist-info").mkdir()
    Path("site/my_parts-1.0.dist-info/METADATA").write_text("Name: my-parts\nVersion: 1.0\n")
    points = [f"{name} = my_parts.{name}\n" for name in ("source", "embedder", "encoder")]  # the task's is not needed
    Path("site/my_parts-1.0.dist-info/entry_points.txt").write_text("[protfad_dist.plugins]\n" + "".join(points))
    run(*predict_command(model_of_plugins, proteome), env=os.environ | {"PYTHONPATH": "site"})
    assert {row["modalities"] for row in rows_of("out/proteins.tsv")} == {"sequence;hydropathy"}
    calls = rows_of("out/predictions.tsv")
    assert {row["task"] for row in calls} == {"transporter"}
    assert any(row["shares_words_with"] for row in calls)


def test_a_model_folder_cannot_make_us_import_code(model_of_plugins, proteome):
    shutil.copytree(model_of_plugins, "model")
    for name in ("words", "hydropathy", "dipeptides"):
        Path(f"model/{name}.py").write_text(f"open({str(Path('imported').resolve())!r}, 'w')\n")
    card = json.loads(Path("model/model.json").read_text())
    assert "examples" not in json.dumps(card)
    card["plugins"] = card["recipe"]["plugins"] = ["model/words.py"]
    Path("model/model.json").write_text(json.dumps(card))
    refusal = subprocess.run(predict_command("model", proteome), capture_output=True, text=True)
    assert refusal.returncode == 2
    assert "no modality named 'hydropathy'" in refusal.stderr

    Path("model/protfad.yaml").write_text("plugins: words.py\n")
    refusal = subprocess.run(predict_command(".", proteome), capture_output=True, text=True, cwd="model")
    assert (refusal.returncode, Path("imported").exists()) == (2, False)


def test_a_subclass_gives_a_built_in_modality_another_encoder(data):
    class Counting(nn.Module):
        width = 24

        def forward(self, domains):
            counts = domains.position.new_zeros(len(domains.present) + 1, self.width)  # the last row takes the padding
            ones = domains.position.new_ones(domains.entry.shape)
            return counts.index_put((domains.owner, domains.entry), ones, accumulate=True)[:-1]

    @register
    class Counts(DomainModality):
        name = "counts"

        def encoder(self):
            return Counting()

    model = Model.load(trained(data, "model", **{"network.modalities": "counts"}))
    assert list(model.blueprint.modalities) == ["sequence", "domains", "structure"]
    assert isinstance(model.networks[0].domains, Counting)


def load_edited(name, old="", new=""):
    """Each edit is a file of its own, since a process imports a file once."""
    file = Path(f"{name}-{len(list(Path().glob('*.py')))}.py")
    text = (ROOT / "examples" / f"{name}.py").read_text()
    assert old in text
    file.write_text(text.replace(old, new))
    import_plugins([file])


@pytest.mark.parametrize(
    ("name", "edit", "array"),
    [("embedder", (".toarray()", ".toarray() / 2"), "embedding"), ("encoder", ("/ 4.5", "/ 9"), "hydropathy")],
)
def test_features_from_before_an_edit_are_never_mixed_with_later_ones(proteome, name, edit, array):
    load_edited("embedder")
    load_edited("encoder")
    inputs = inputs_of(proteome, "dipeptides", modalities="hydropathy", structures=[])
    data = featurized("data", inputs)
    before = data.proteins(np.arange(1))[array][0].as_py()
    model = trained(data, "model", **{"network.modalities": "hydropathy"})

    load_edited(name, "        return ", "        # A comment changes nothing.\n        return ")
    assert Annotator(model).annotate({"a": "MKVLW"}).proteins["modalities"].to_pylist() == ["sequence;hydropathy"]

    load_edited(name, *edit)
    with pytest.raises(InputError, match=r"has changed|another version"):
        Annotator(model).annotate({"a": "MKVLW"})
    after = featurized("data", inputs).proteins(np.arange(1))[array][0].as_py()
    np.testing.assert_allclose(after, np.array(before) / 2, atol=1e-3)


def test_a_model_from_before_an_edit_does_not_count_as_finished(data):
    load_edited("source")
    trained(data, "model", **{"blend.add": "words"})
    load_edited("source", "(4, 4)", "(3, 3)")
    with pytest.raises(InputError, match="--overwrite"):
        trained(data, "model", **{"blend.add": "words"})


class Constant(Source):
    name = "constant"

    def score(self, proteins, found):
        return Evidence([np.full((len(proteins), len(self.model.terms)), 0.5)], np.ones(len(proteins)))


def test_a_source_that_cannot_serve_is_left_out_with_its_reason(data, monkeypatch):
    @register
    class Empty(Constant):
        name = "empty"

        @classmethod
        def fit(cls, training):
            raise NothingToLearn("no motif was found")

    register(Constant)
    folder = trained(data, "model", **{"blend.add": ["constant", "empty"]})
    card = Model.load(folder).card
    assert card.sources == ["network", "constant"]
    assert any("no motif was found" in note for note in card.notes)
    monkeypatch.setattr(Constant, "missing_here", lambda settings: "the program is not installed")
    with pytest.warns(UserWarning, match="the program is not installed, so the constant source is off"):
        Annotator(folder)


@pytest.mark.parametrize(
    ("scores", "cause"), [(np.zeros((3, 2)), "of shapes"), (np.nan, "not from 0 to 1"), (7.0, "not from 0 to 1")]
)
def test_unusable_evidence_names_its_source(data, scores, cause):
    @register
    class Faulty(Constant):
        def score(self, proteins, found):
            usual = super().score(proteins, found)
            return usual._replace(scores=[scores if np.ndim(scores) else scores * usual.scores[0]])

    with pytest.raises(RunError, match=f"the source constant gave scores .*{cause}"):
        trained(data, "model", **{"blend.add": "constant"})


@pytest.mark.parametrize("name", ["ec", "My Task", "../up"])
def test_a_name_that_is_taken_or_unfit_for_a_file_is_refused(name):
    with pytest.raises(InputError, match="name"):
        register(Task(name))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("plugins=absent.py", "absent.py: no such file"),
        ("plugins=absent.module", "cannot be imported"),
        ("blend.add=wrds", "no source named 'wrds'; there are network"),
        ("network.modalities=absent", "no modality named"),
    ],
)
def test_a_part_that_is_not_there_is_named_before_training(data, setting, cause, capsys):
    assert protfad("train", "--data", data.folder, "--model", "model", *sets(QUICK), "--set", setting) == 2
    assert cause in capsys.readouterr().err
    assert not Path("work/fad").exists()
