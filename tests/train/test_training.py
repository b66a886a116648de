import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from benchmarks.plain.loops import priors_by_sets
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.modalities.signals import RESIDUE_TYPES, sorting_signals
from protfad_dist.models.inference import network_logits
from protfad_dist.models.trained import Model
from protfad_dist.train import calibrate
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.fad import FadObjective
from protfad_dist.train.priors import conditional, count_priors
from protfad_dist.train.stand_ins import with_stand_ins
from protfad_dist.workflows.runs import Launch
from protfad_dist.workflows.train import train
from tests.helpers import choices, featurized, inputs_of, pretrained, rows_of, trained


@pytest.fixture(autouse=True)
def _short_calibration(monkeypatch):
    monkeypatch.setattr(calibrate, "STEPS", 20)


def weights(folder):
    return Model.load(Path(folder)).tensors


def same(first, second):
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


@given(st.integers(0, 2**32 - 1))
def test_priors_equal_set_intersections(seed):
    domains, terms = np.random.default_rng(seed).random((2, 12, 6)) < 0.3
    expected = priors_by_sets(*([np.flatnonzero(row).tolist() for row in matrix] for matrix in (domains, terms)))
    assert dict(conditional(sparse.csr_array(domains), sparse.csr_array(terms)).todok().items()) == pytest.approx(
        expected
    )


def test_validation_pairs_are_never_trained_on_and_negatives_never_occur(data):
    settings = choices(data, **{"pretrain.batch": 100}).settings()
    priors = count_priors(data, settings)
    objective = FadObjective(priors, settings.pretrain, 0)
    held = set(zip(objective.validation.domain.tolist(), objective.validation.term.tolist(), strict=True))
    assert held
    for pairs, distinct, real in (batch for epoch in range(3) for batch in objective.batches(epoch, 0)):
        domain, term, target = (column[pairs.counts].numpy() for column in pairs[:3])
        assert not held & set(zip(domain.tolist(), term.tolist(), strict=True))
        assert (priors.probability.toarray()[domain, term] == target).all()
        assert len(set(distinct[real].tolist())) == real.sum()


@pytest.mark.parametrize(("split", "changes_weights"), [("test", False), ("train", True)])
def test_only_training_and_validation_labels_reach_the_weights(proteome, small_esm, split, changes_weights):
    members = {row["protein"] for row in rows_of(proteome / "splits.tsv") if row["split"] == split}
    labels = [(row["protein"], row["term"]) for row in rows_of(proteome / "labels.tsv")]
    labels = [pair for pair in labels if pair[0] not in members] + [(name, "GO:9900012") for name in sorted(members)]
    Path("other.tsv").write_text("".join(f"{name}\t{term}\n" for name, term in labels))
    for name, file in (("first", proteome / "labels.tsv"), ("second", Path("other.tsv"))):
        data = featurized("data", inputs_of(proteome, small_esm, labels=file))
        trained(data, name, preset="best", work=Path(f"work-{name}"), **{"train.class_weights": True})
    assert same(weights("first"), weights("second")) != changes_weights


def test_embeddings_that_saw_held_out_proteins_are_refused_unless_asked_for(data):
    leaky = pretrained(data, choices(data, leak_held_out=True).settings())
    assert leaky != pretrained(data, choices(data).settings())
    with pytest.raises(InputError, match="counted the labels of 80 validation or test"):
        trained(data, "model", fad=leaky)
    trained(data, "model", fad=leaky, leak_held_out=True)
    assert "LEAKAGE" in Path("model/README.md").read_text()


def stopping_after(steps):
    class Stopping(TorchEngine):
        def step(self, batch):
            if next(budget) >= steps:
                raise KeyboardInterrupt
            return super().step(batch)

    budget = iter(range(10**6))
    return Launch(Stopping)


def test_a_run_resumes_bit_exact_wherever_it_stops(data):
    trained(data, "whole", work=Path("other"))
    resumable = choices(data, Path("resumed"), **{"machine.checkpoint_seconds": 0})
    for steps in (4, 9, 7):  # in pretraining, within the first epoch and within the second
        with pytest.raises(KeyboardInterrupt):
            train(resumable, stopping_after(steps))
    with pytest.raises(InputError, match="checkpoint of a run with other data or settings"):
        train(resumable | {"seed": 1}, Launch())
    train(resumable, stopping_after(6))
    assert same(weights("whole"), weights("resumed"))


def test_a_large_validation_split_is_sampled_and_the_model_says_so(data, monkeypatch):
    monkeypatch.setattr("protfad_dist.train.task_data.VALIDATION_PROTEINS", 25)
    model = Model.load(trained(data, "model"))
    assert model.tables["seen"]["role"].to_pylist().count("validation") == 25
    assert any("a random 25 of its" in note for note in model.card.notes)


def test_a_model_is_replaced_only_on_request(data):
    first = weights(trained(data, "model"))
    train(choices(data, Path("model")), stopping_after(0))  # the same run: nothing to do
    with pytest.raises(InputError, match="--overwrite"):
        trained(data, "model", seed=1)
    assert same(first, weights("model"))
    assert not same(first, weights(train(choices(data, Path("model"), seed=1), Launch(overwrite="other runs"))))


def test_a_loss_that_is_not_finite_stops_the_run(data):
    with pytest.raises(RunError, match="not finite"):
        trained(data, "model", **{"train.rate": 1e30, "train.optimizer": "sgd"})
    assert not Path("model/model.json").exists()


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_follows_float32(data, precision):
    quiet = {"network.attention_dropout": 0, "train.epochs": 1}
    curves = [
        Model.load(trained(data, kind, **quiet, **{"machine.precision": kind})).card.history
        for kind in ("float32", precision)
    ]
    assert curves[1][0]["loss"] == pytest.approx(curves[0][0]["loss"], rel=0.03)


def test_a_missing_or_unseen_taxon_is_guessed(proteome, small_esm):
    rows = [line.split("\t") for line in (proteome / "interproscan.tsv").read_text().splitlines()]
    human = {row[0] for row in rows if int(row[4][-2:]) <= 8}  # the organism shows in the domains
    text = (proteome / "proteins.faa").read_text()
    Path("two.faa").write_text(
        re.sub(r">(\w+).*", lambda header: f"{header[0]} OX={9606 if header[1] in human else 562}", text)
    )
    data = featurized("data", inputs_of(proteome, small_esm, proteins=Path("two.faa"), structures=[]))
    model = Model.load(trained(data, "model", **{"network.taxon": True, "train.epochs": 30, "train.rate": 0.01}))
    assert model.card.shape.taxa == (562, 9606)
    assert "fmax without taxon" in model.card.validation
    proteins = data.proteins(data.rows("train"))

    def logits(taxa):
        changed = proteins.set_column(
            proteins.column_names.index("taxon"), "taxon", pa.array(taxa, proteins["taxon"].type)
        )
        return network_logits(model.networks[0], changed)

    true = proteins["taxon"].to_pylist()
    missing, wrong = logits([[]] * len(true)), logits([[562 + 9606 - taxon] for (taxon,) in true])
    assert missing.equal(logits([[4932]] * len(true)))
    assert ((missing - logits(true)).norm(dim=1) < (missing - wrong).norm(dim=1)).float().mean() > 0.8


def test_own_classes_without_go_or_text_get_a_learnt_table(proteome):
    first = {
        line.split("\t")[0]: line.split("\t")[4] for line in (proteome / "interproscan.tsv").read_text().splitlines()
    }
    Path("classes.tsv").write_text(
        "protein,class\n" + "".join(f"{k},kind {int(v[-1]) % 2}\n" for k, v in first.items())
    )
    data = featurized("data", inputs_of(proteome, "none", labels=Path("classes.tsv"), structures=[], ontology=None))
    model = Model.load(trained(data, "model", task="class", **{"train.epochs": 30, "train.rate": 0.01}))
    assert (model.terms, model.card.single_label, model.card.network.domain_table) == (
        ["kind 0", "kind 1"],
        True,
        "learnt",
    )
    assert model.card.validation["accuracy as given"] > 0.65
    assert len(model.card.notes) == 3  # the table, and the two modalities that are off


def test_a_damaged_or_newer_model_is_refused(models):
    folder = Path(shutil.copytree(models["ec"], "copy"))
    (folder / "weights.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"weights\.safetensors: is truncated"):
        Model.load(folder)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        Model.load(folder)


def test_the_paper_preset_has_the_published_sizes():
    from protfad_dist.config.sources import Choices
    from protfad_dist.modalities.modality import Blueprint, Shape
    from protfad_dist.models.protfad import ProtFAD

    settings = Choices({"preset": "paper", "task": "go-cc"}).settings()
    with torch.device("meta"):
        network = ProtFAD(Blueprint(Shape(320, 1280, 31929, 768, True), settings.network, settings.structure, None))
    assert network.structure.blocks[-1].convolution.weight.shape == (24 * 1024, 1024)
    assert 95e6 < sum(parameter.numel() for parameter in network.parameters()) < 115e6
    assert (settings.pretrain.batch, settings.train.batch, settings.train.milestones) == (16384, 64, [300, 400])


def test_an_unseen_domain_gets_the_row_of_an_ancestor_or_a_namesake():
    names = [f"family{number} domain" for number in range(200)] + ["family7 domain, type 2", "other", "another"]
    entries = pa.table({"entry": np.arange(1, 204, dtype=np.int32), "name": names, "parent": [0] * 201 + [5, 202]})
    known = pa.table({"entry": entries["entry"][:200], "row": np.arange(200, dtype=np.int32)})
    assert with_stand_ins(known, entries, "parent")[200:].to_pydict() == {"entry": [202, 203], "row": [4, 4]}
    assert with_stand_ins(known, entries, "name")[200:].to_pydict() == {"entry": [201], "row": [7]}


def test_sorting_signals_are_a_proteins_own_and_see_its_ends():
    sequences = ["MKKLLLLLALLAVSA" + "DEST" * 30 + "KDEL", "M", "", "MSEDEE" + "KRKRKR" + "ILV" * 9]

    def signals(chosen):
        residues = RESIDUE_TYPES[np.frombuffer("".join(chosen).encode(), np.uint8)]
        return sorting_signals(residues, np.array([len(sequence) for sequence in chosen]))

    together = signals(sequences)
    np.testing.assert_array_equal(together, np.concatenate([signals([sequence]) for sequence in sequences]))
    signal_peptide, tail_anchor, nuclear = together[:, [1, 3, 7]].T
    assert signal_peptide[0] > 3 > tail_anchor[0]
    assert (tail_anchor[3] > 4, nuclear[3]) == (True, 1)
    assert together[0, -80:].reshape(4, 20).argmax(1).tolist() == RESIDUE_TYPES[list(b"LEDK")].tolist()
