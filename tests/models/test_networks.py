import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.spatial.transform import Rotation

from protfad_dist.config.schema import Contrast, Network, Pretraining, Structure
from protfad_dist.modalities.batches import Augment, Draws, collate
from protfad_dist.modalities.modality import Blueprint, Shape
from protfad_dist.models.contrast import DomainContrast
from protfad_dist.models.fad import PriorModel
from protfad_dist.models.protfad import ProtFAD
from protfad_dist.shards.samples import to_table


def blueprint(**changes):
    structure = Structure(radii=[8, 12], channels=[8, 16], kernel_channels=3, residue_width=8, dropout=0)
    settings = Network(width=16, heads=2, dropout=0, attention_dropout=0, **changes)
    domains = pa.table({"entry": np.arange(1, 11), "row": np.arange(10)})
    return Blueprint(Shape(5, 8, 10, 8, True), settings, structure, domains)


def protein(seed, length=70, domains=3):
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.integers(1, length - 5, domains))
    arrays = {"embedding": rng.normal(size=8), "coords": np.cumsum(rng.normal(0, 2.2, (length, 3)), axis=0)}
    arrays |= {
        "residues": np.arange(length),
        "entries": rng.integers(1, 11, domains),
        "starts": starts,
        "ends": starts + 5,
    }
    return f"P{seed}", "".join(rng.choice(list("ACDEFGHIK"), length)), arrays


def changed(sample, **arrays):
    return sample[0], sample[1], sample[2] | arrays


def network(**changes):
    torch.manual_seed(0)
    model = ProtFAD(blueprint(**changes))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def logits(model, *samples, **options):
    return model(collate(to_table(samples), model.blueprint, **options))


def test_rotation_and_translation_change_nothing_but_a_mirror_does():
    model, sample = network(), protein(0)
    coords = sample[2]["coords"]
    moved = changed(sample, coords=Rotation.random(random_state=1).apply(coords) + np.array([30, -50, 7]))
    torch.testing.assert_close(logits(model, moved), logits(model, sample), atol=1e-4, rtol=0)
    assert (logits(model, changed(sample, coords=-coords)) - logits(model, sample)).abs().max() > 1e-4


@pytest.mark.parametrize(
    "changes",
    [{}, {"pooling": "residual-attention", "position": "bert"}, {"domain_table": "binary"}, {"position": "mlp"}],
    ids=str,
)
def test_a_protein_scores_the_same_in_any_batch(changes):
    model = network(**changes)
    samples = [protein(0), ("bare", "MK", {}), protein(1, 400, 300), protein(2, 8, 1), protein(3, domains=0)]
    alone = torch.cat([logits(model, sample) for sample in samples])
    torch.testing.assert_close(logits(model, *samples, size=8, static=True)[:5], alone, atol=1e-4, rtol=0)


def test_padding_changes_neither_training_outputs_nor_statistics():
    samples, plain, padded = [protein(seed) for seed in range(6)], network().train(), network().train()
    expected = logits(plain, *samples)
    torch.testing.assert_close(logits(padded, *samples, size=11, static=True)[:6], expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(padded.state_dict(), plain.state_dict())


def test_a_missing_modality_stays_out_of_its_statistics():
    samples, plain, mixed = [protein(seed) for seed in range(6)], network().train(), network().train()
    logits(plain, *samples)
    logits(mixed, *samples, ("sequence only", "MKV", {"embedding": np.ones(8)}))
    differing = {
        name for name, value in plain.state_dict().items() if not value.allclose(mixed.state_dict()[name], atol=1e-5)
    }
    assert differing
    assert all("sequence" in name or "hidden_norm" in name for name in differing)


def test_domains_and_their_places_change_the_prediction():
    model, sample = network(), protein(0)
    others = [
        changed(sample, entries=sample[2]["entries"] % 10 + 1),
        changed(sample, starts=np.zeros(3, int), ends=np.zeros(3, int)),
    ]
    for other in others:
        assert (logits(model, other) - logits(model, sample)).abs().max() > 1e-3


def test_the_papers_views_split_the_domains_and_crop_the_rest():
    places = {"entries": np.array([1, 2, 3]), "starts": np.array([35, 40, 66]), "ends": np.array([50, 60, 70])}
    sample = changed(protein(0), blocks=np.repeat([32.0, 64.0, 18.0], 8), **places)
    batch = collate(
        to_table([sample]), blueprint(), Augment(Draws({"cut between views": np.array([0.9])}), crop="views")
    )
    domains, level = batch.inputs["domains"], batch.inputs["structure"].levels[0]
    assert [domains.entry[domains.owner == row].tolist() for row in range(3)] == [[0, 1, 2], [0, 1], [2]]
    assert batch.inputs["sequence"].values[1].tolist() == [2] * 8  # the second block alone
    assert level.sequence_index[level.owner == 1].tolist() == list(range(34, 60))


def test_the_joint_loss_is_the_published_formula():
    contrast, batch = DomainContrast(2, Contrast()), collate(to_table([protein(0), protein(1, domains=1)]), blueprint())
    m, d1, d2 = (torch.tensor([vector] * 2) for vector in ([1.0, 0], [0.6, 0.8], [0.8, 0.6]))
    assert contrast._joint(m, d1, d2, batch).tolist() == pytest.approx([-0.6 + 0.5 * (-0.6 + 0.8 + 0.1), -0.6])


def test_shuffling_the_text_partners_raises_the_info_nce():
    torch.manual_seed(0)
    model, text = PriorModel(40, 3, 12, Pretraining(width=16)), torch.randn(40, 12)
    rows, mask, optimizer = (
        torch.arange(40),
        torch.ones(40, dtype=torch.bool),
        torch.optim.Adam(model.parameters(), 0.01),
    )
    for _ in range(30):
        optimizer.zero_grad()
        model.text_loss(rows, text, mask).backward()
        optimizer.step()
        model.constrain()
    assert model.text_loss(rows, text.roll(1, 0), mask) > model.text_loss(rows, text, mask) + 2
    assert model.domains.norm(dim=1).max() <= 1 + 1e-6
