"""Each ablation changes the model in the way that its name says."""

from functools import cache

import pyarrow as pa
import pytest
import torch

from protfad_dist.config.variants import VARIANTS
from protfad_dist.modalities.modality import MODALITIES
from protfad_dist.models.contrast import DomainContrast
from protfad_dist.models.inference import network_logits
from protfad_dist.models.trained import Model
from protfad_dist.shards.samples import emptied
from tests.helpers import trained


@pytest.fixture(scope="module")
def variant(data, tmp_path_factory):
    work = tmp_path_factory.mktemp("variants")
    short = {"train.max_steps": 3, "pretrain.epochs": 2, "work": work}
    return cache(lambda name: Model.load(trained(data, work / name, **short | VARIANTS[name])))


def ignores(model, proteins, changed):
    """Whether the network gives the same for `changed` proteins."""
    network = model.networks[0]
    return torch.allclose(network_logits(network, proteins), network_logits(network, changed), atol=1e-6)


def without(proteins, modalities):
    return emptied(proteins, [array for name in modalities for array in MODALITIES.get(name).reads])


def with_each(proteins, change, *columns):
    for name in columns:
        values = pa.array(map(change, proteins[name].to_pylist()), proteins[name].type)
        proteins = proteins.set_column(proteins.column_names.index(name), name, values)
    return proteins


def shifted(proteins):
    return with_each(proteins, lambda places: [place + 9 for place in places], "starts", "ends")


def first_domain_doubled(proteins):
    return with_each(proteins, lambda values: values[:1] + values, "entries", "starts", "ends")


def shape_of(model, name):
    return tuple(getattr(model.tensors.get(f"network.0.domains.{name}"), "shape", ()))


def losses(history):
    return {name.removeprefix("loss_"): value for name, value in history[0].items() if name.startswith("loss_")}


# What holds of each variant's model and proteins, and not of the full model.
EFFECTS = {
    **{
        f"no-{name}": lambda model, proteins, name=name: ignores(model, proteins, without(proteins, [name]))
        for name in ("sequence", "domains", "structure")
    },
    "domains-only": lambda model, proteins: ignores(model, proteins, without(proteins, ["sequence", "structure"])),
    "no-pretraining": lambda model, _: (
        not model.card.pretraining_history and model.networks[0].domains.table.requires_grad
    ),
    "binary-domains": lambda model, proteins: ignores(model, proteins, first_domain_doubled(proteins)),
    "priors-only": lambda model, _: losses(model.card.pretraining_history).keys() == {"prior"},
    "text-only": lambda model, _: losses(model.card.pretraining_history).keys() == {"text"},
    "mean-pooling": lambda model, _: not shape_of(model, "attention.qkv.weight"),
    "residual-attention": lambda model, _: (
        shape_of(model, "attention.qkv.weight") and not shape_of(model, "attention.norm.weight")
    ),
    "no-contrast": lambda model, _: losses(model.card.history).keys() == {"task"},
    # InfoNCE starts near the logarithm of the batch size, and the joint loss is below 1.5 at its worst.
    "infonce": lambda model, _: (
        losses(model.card.history)["contrast_sequence"] > 2 * model.card.recipe["contrast"]["weight"]
    ),
    "leaked": lambda model, proteins: proteins["protein"][0] in model.tables["seen"]["protein"],
    "position-none": lambda model, proteins: (
        ignores(model, proteins, shifted(proteins)) and not shape_of(model, "position.unknown")
    ),
    "position-bert": lambda model, proteins: (
        ignores(model, proteins, shifted(proteins)) and shape_of(model, "position.vectors")
    ),
    "position-field": lambda model, _: shape_of(model, "position.vectors") == (1, 16),
    "position-mlp": lambda model, _: shape_of(model, "position.mlp.0.weight") == (16, 1),
    "width-256": lambda model, _: shape_of(model, "table")[1] == 256 and model.card.pretraining_history,
    "width-256-learnt": lambda model, _: shape_of(model, "table")[1] == 256 and not model.card.pretraining_history,
}


@pytest.mark.parametrize("name", EFFECTS)
def test_each_ablation_has_its_own_effect(variant, data, name):
    proteins = data.proteins(data.rows("test"))
    assert EFFECTS[name](variant(name), proteins)
    assert not EFFECTS[name](variant("full"), proteins)


def test_the_papers_views_reach_the_batches(data, monkeypatch):
    cropped = []
    joint = DomainContrast._joint
    monkeypatch.setattr(
        DomainContrast, "_joint", lambda *given: cropped.append(given[-1].cropped.any()) or joint(*given)
    )
    for name in ("full", "crop-views"):
        cropped.clear()
        trained(data, name, **VARIANTS[name], **{"train.max_steps": 2})
        assert any(cropped) == (name == "crop-views")


def test_every_ablation_is_tested():
    untested = VARIANTS.keys() - EFFECTS.keys() - {"full", "crop-views", "position-box"}
    assert all(name.startswith("width-") for name in untested)
