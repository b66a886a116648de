import pytest
import torch
import torch.nn.functional as F

from benchmarks.plain.fad import full_info_nce
from protfad_dist.ops import infonce
from protfad_dist.ops.dropout import dropout
from protfad_dist.ops.norm import MaskedNorm

PATHS = pytest.mark.parametrize("path", [MaskedNorm.forward, MaskedNorm._masked], ids=["one CPU", "ranks or GPU"])


@PATHS
def test_norm_equals_batch_norm_of_the_real_rows(path):
    mask = torch.arange(20) % 3 > 0
    x = torch.where(mask[:, None], torch.randn(20, 5).double() + 3, 1e6).requires_grad_()
    ours, stock = MaskedNorm(5).double(), torch.nn.BatchNorm1d(5).double()
    outputs = path(ours, x, mask)[mask], stock(x[mask])
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(output.sin().sum(), x)[0] for output in outputs))
    torch.testing.assert_close((ours.mean, ours.variance), (stock.running_mean, stock.running_var))


@PATHS
@pytest.mark.parametrize("count", [0, 1])
def test_norm_of_one_row_or_none_uses_and_keeps_the_running_statistics(path, count):
    norm, x, mask = MaskedNorm(3), torch.randn(6, 3, requires_grad=True), torch.arange(6) < count
    out = path(norm, x, mask)
    out.sum().backward()
    assert x.grad.isfinite().all()
    torch.testing.assert_close(out[mask], x[mask], atol=1e-4, rtol=0)
    assert (norm.mean.tolist(), norm.variance.tolist()) == ([0] * 3, [1] * 3)


def test_chunked_info_nce_equals_the_full_matrix(monkeypatch):
    monkeypatch.setattr(infonce, "CPU_CHUNK", 100)
    queries, keys = (F.normalize(torch.randn(30, 8).double()).requires_grad_() for _ in range(2))
    temperature, mask = torch.tensor([0.07], dtype=torch.float64, requires_grad=True), torch.arange(30) % 4 > 0
    losses = infonce.info_nce(queries, keys, mask, temperature), full_info_nce(queries[mask], keys[mask], temperature)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, [queries, keys, temperature]) for loss in losses))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_info_nce_stays_finite_at_the_least_temperature_and_without_rows(dtype):
    queries, keys = (F.normalize(torch.randn(9, 8)).requires_grad_() for _ in range(2))
    with torch.autocast("cpu", dtype):
        some, none = (infonce.info_nce(queries, keys, torch.full((9,), on), 0.001) for on in (True, False))
    (some + none).backward()
    assert some.item() == pytest.approx(full_info_nce(queries, keys, 0.001).item(), rel=0.02)
    assert none == 0
    assert queries.grad.isfinite().all()


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    outs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        outs.append(dropout(torch.ones(333, 301), 0.2, True))
    assert (outs[0] == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert outs[0].mean().item() == pytest.approx(1, abs=0.01)
    assert outs[0].equal(outs[1])
    assert not outs[0].equal(outs[2])
