import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.plain.cdconv import EdgewiseEncoder
from protfad_dist.config.schema import Structure
from protfad_dist.modalities.cdconv import StructureEncoder
from protfad_dist.ops import edges
from protfad_dist.ops.convolution import point_convolution
from protfad_dist.ops.edges import describe_edges
from protfad_dist.ops.geometry import Nodes, build_levels, chain_frames, radius_neighbours
from tests.helpers import chains

SETTINGS = Structure(radii=[8, 12, 16], channels=[8, 16, 16], kernel_channels=3, residue_width=8, dropout=0)


@pytest.fixture(params=["as on a CPU", "as on a GPU"])
def static(request, monkeypatch):
    if request.param == "as on a GPU":
        monkeypatch.setattr(edges, "_sorted", edges._spread)
    return request.param == "as on a GPU"


def test_frames_merging_and_convolution_equal_the_authors(real_data, static):
    golden = np.load(real_data / "golden/cdconv.npz")
    position, owner = golden["level0_pos"], golden["level0_protein"]
    frames = chain_frames(position, np.bincount(owner))
    np.testing.assert_allclose(frames, golden["level0_frames"], atol=1e-5)
    levels = build_levels(Nodes(position, golden["level0_frames"], golden["level0_index"], owner), 3, [8, 12], static)
    for number, (level, radius) in enumerate(zip(levels, [8, 12], strict=True)):
        x, matrix, bias, weight, out, position = (
            torch.tensor(golden[f"level{number}_{k}"]) for k in ("x", "A", "a", "W", "out", "pos")
        )
        x = torch.cat([x, x.new_ones(len(level.owner) - len(x), x.shape[1])])
        ours = point_convolution(
            x, level, describe_edges(level, radius, 15), torch.cat([matrix, bias[:, None]], 1), weight
        )
        torch.testing.assert_close(level.position[level.real], position)
        torch.testing.assert_close(ours[level.real], out)


def test_outputs_gradients_and_statistics_equal_the_edgewise_form(static):
    lengths = [61, 1, 2, 3, 40]
    ours, plain = StructureEncoder(SETTINGS).double(), EdgewiseEncoder(SETTINGS).double()
    plain.load_state_dict(ours.state_dict())
    batch = chains(lengths, SETTINGS.radii, static, float)
    assert batch.levels[0].real.all() != static
    outputs = ours(batch), plain(chains(lengths, SETTINGS.radii, False, float))
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.sin().sum().backward()
    torch.testing.assert_close(*({name: p.grad for name, p in encoder.named_parameters()} for encoder in (ours, plain)))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@given(st.lists(st.integers(0, 30), min_size=1, max_size=4), st.integers(1, 6))
def test_neighbours_are_exactly_the_closer_nodes_of_the_same_chain(lengths, radius):
    owner = np.repeat(np.arange(len(lengths)), lengths)
    position = np.random.default_rng(radius).integers(0, 6, (len(owner), 3)).astype(np.float32)  # ties at the radius
    counts, neighbours = radius_neighbours(position, owner, radius)
    close = (np.linalg.norm(position[:, None] - position, axis=2) < radius) & (owner[:, None] == owner)
    assert counts.tolist() == close.sum(1).tolist()
    assert neighbours.tolist() == close.nonzero()[1].tolist()
