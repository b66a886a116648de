"""What any release stored must open, whole, in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from protfad_dist.models.pretrained import Pretrained
from protfad_dist.models.trained import Model
from protfad_dist.shards.reader import Data
from tests.formats.write import scores
from tests.helpers import protfad

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("release-*")), ids=lambda folder: folder.name
)


def test_shards(stored):
    (data := Data(stored / "data")).verify()
    proteins = data.proteins(np.arange(60)).to_pylist()
    assert [len(protein["sequence"]) for protein in proteins] == data.index["length"].to_pylist()
    assert [len(protein["residues"]) for protein in proteins] == data.index["structure_residues"].to_pylist()
    assert [sorted(set(protein["entries"])) for protein in proteins] == data.index["entries"].to_pylist()
    assert {len(protein["embedding"]) for protein in proteins} == {16}


def test_embeddings(stored):
    assert Pretrained.load(stored / "embeddings").table.equal(Model.load(stored / "model").tensors["neighbours.table"])


def test_a_model_gives_the_scores_that_it_gave(stored):
    np.testing.assert_allclose(scores(stored), json.loads((stored / "scores.json").read_text()), atol=2e-3)


def test_a_checkpoint_resumes_to_the_model_of_an_unbroken_run(stored, capsys):
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    assert protfad("train", "--model", "interrupted") == 0
    assert "resuming at step 7" in capsys.readouterr().err
    resumed, unbroken = (Model.load(Path(name)).card.history for name in ("interrupted", "model"))
    assert resumed[0] == unbroken[0] | {"proteins_per_second": resumed[0]["proteins_per_second"]}
    assert resumed[-1]["loss"] == pytest.approx(unbroken[-1]["loss"], rel=0.05)  # another device draws other noise
