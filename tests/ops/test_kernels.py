"""Each kernel against its stock form: on the GPU if there is one, and else in Triton's interpreter."""

import pytest
import torch
import torch.nn.functional as F

from protfad_dist.compute.device import default_device, move
from protfad_dist.ops import infonce, kernels, rows
from protfad_dist.ops.attention import packed_attention
from protfad_dist.ops.convolution import point_convolution
from protfad_dist.ops.edges import describe_edges
from protfad_dist.ops.norm import MaskedNorm
from tests.helpers import chains

pytest.importorskip("triton")
DEVICE = default_device()
TOLERANCE = {torch.float32: 1e-5, torch.float16: 3e-3} | ({torch.bfloat16: 2e-2} if DEVICE.type == "cuda" else {})
DTYPES = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)


@pytest.fixture
def agree(monkeypatch):
    """Runs a function both ways, and compares its outputs and the gradients of its inputs."""

    def compare(function, *shapes, dtype):
        results = []
        for fused in (True, False):
            monkeypatch.setattr(kernels, "usable", lambda device, fused=fused: fused)
            torch.manual_seed(0)
            inputs = [torch.randn(shape).to(DEVICE).requires_grad_() for shape in shapes]
            with torch.autocast(DEVICE.type, dtype, enabled=dtype != torch.float32):
                first, *more = function(*inputs)
            if first.requires_grad:
                more += torch.autograd.grad((first * torch.randn(first.shape).to(DEVICE)).sum(), inputs)
            results.append([result.detach().double() for result in (first, *more)])
        for ours, stock in zip(*results, strict=True):
            assert (ours - stock).norm() <= TOLERANCE[dtype] * stock.norm()

    return compare


@DTYPES
@pytest.mark.parametrize(("kernel_channels", "width"), [(3, 5), (24, 200)])
def test_convolution(agree, monkeypatch, dtype, kernel_channels, width):
    monkeypatch.setattr("protfad_dist.ops.geometry.LEAST_STEP", 1)
    level = move(chains([25, 1, 9], [40], static=True).levels[0], DEVICE)
    assert level.most > 16  # more than one tile of edges
    assert not level.real.all()

    def convolve(x, kernel, weight):
        return [point_convolution(x, level, describe_edges(level, 40, 5), kernel, weight)]

    agree(convolve, (len(level.real), width), (5, 8, kernel_channels), (kernel_channels * width, 7), dtype=dtype)


@DTYPES
@pytest.mark.parametrize(("count", "slope"), [(70, 1.0), (70, 0.1), (70, 0.0), (2, 0.1), (0, 1.0)])
def test_norm(agree, monkeypatch, dtype, count, slope):
    monkeypatch.setattr("protfad_dist.ops.kernels.norm.SUMMING_PROGRAMS", 4)
    mask = (torch.randperm(101) < count).to(DEVICE)

    def normalise(x, weight, bias):
        norm = MaskedNorm(130).to(DEVICE)
        norm.mean += 0.5
        x = torch.where(mask[:, None], x + 2, 1e4).to(dtype)
        out = torch.func.functional_call(norm, {"weight": weight, "bias": bias}, (x, mask, slope))
        return out * mask[:, None], norm.mean, norm.variance

    agree(normalise, (101, 130), 130, 130, dtype=dtype)


def test_the_norms_dropout_drops_its_share_anew_and_the_gradient_follows(monkeypatch):
    monkeypatch.setattr(kernels, "usable", lambda device: True)
    norm, mask = MaskedNorm(200).to(DEVICE), torch.ones(300, dtype=torch.bool, device=DEVICE)
    x = torch.randn(300, 200, device=DEVICE, requires_grad=True)
    out, again = (norm(x, mask, 0.1, 0.2) for _ in range(2))
    kept = out != 0
    assert kept.float().mean().item() == pytest.approx(0.8, abs=0.01)
    for other in (again != 0, kept.roll(32, 0), kept.roll(1, 1), kept.roll(128, 1)):
        assert (kept & other).float().mean().item() == pytest.approx(0.64, abs=0.01)
    expected = F.leaky_relu(F.batch_norm(x, None, None, training=True), 0.1) * kept / 0.8
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(*(torch.autograd.grad(result.sin().sum(), x)[0] for result in (out, expected)))


@DTYPES
def test_unit_rows_and_info_nce(agree, monkeypatch, dtype):
    monkeypatch.setattr(infonce, "CPU_CHUNK", 1000)
    mask = torch.arange(50, device=DEVICE) % 4 > 0

    def loss(queries, keys):
        return [infonce.info_nce(rows.unit_rows(queries, torch.float32), rows.unit_rows(keys, dtype), mask, 0.2)]

    agree(loss, (50, 24), (50, 24), dtype=dtype)


def test_softmax_over_several_tiles(agree):
    partners, mask = torch.tensor([0, 8999, 4096], device=DEVICE), torch.tensor([True, True, False], device=DEVICE)
    agree(lambda logits: rows.softmax_error(9 * logits.detach(), partners, mask), (3, 9000), dtype=torch.float32)


@DTYPES
@pytest.mark.parametrize("head", [16, 24])
@torch.no_grad()
def test_the_steps_that_work_in_place(agree, dtype, head):
    def steps(x, update, weight, bias, angles):
        normed = rows.add_and_norm(x, update.to(dtype), weight, bias, dtype).view(5, 6, head)
        rows.rotate(normed[:, :4], torch.polar(torch.ones_like(angles), angles))
        rows.shorten_rows(short := angles / 3)
        return normed, x.detach(), short

    agree(steps, (5, 6 * head), (5, 6 * head), 6 * head, 6 * head, (5, head // 2), dtype=dtype)


@DTYPES
@pytest.mark.parametrize("head", [16, 24])
@torch.no_grad()
def test_attention(agree, dtype, head):
    def attend(qkv, angles):
        return [packed_attention([150, 1, 64, 9], torch.polar(torch.ones_like(angles), angles), dtype)(qkv.to(dtype))]

    agree(attend, (224, 6, head), (224, head // 2), dtype=dtype)
