import pytest
import torch

from protfad_dist.ops import avx
from protfad_dist.ops.attention import packed_attention
from protfad_dist.ops.linear import frozen_linear

pytestmark = pytest.mark.skipif(not avx.usable(torch.device("cpu"), torch.bfloat16), reason="no AVX-512 bfloat16")
LENGTHS = [1024, 1, 2, 15, 16, 17, 63, 9]


def inputs(width, scale=1.5):
    torch.manual_seed(0)
    angles = 9 * torch.randn(sum(LENGTHS), width // 2)
    return (scale * torch.randn(sum(LENGTHS), 9, width)).bfloat16(), torch.polar(torch.ones_like(angles), angles)


@pytest.mark.parametrize("width", [2, 16, 24, 32, 64, 128])
def test_each_sequences_attention_follows_float32(width):
    qkv, rotations = inputs(width)
    ours, exact = (packed_attention(LENGTHS, rotations, given.dtype)(given) for given in (qkv, qkv.float()))
    for result, expected in zip(ours.split(LENGTHS), exact.split(LENGTHS), strict=True):
        assert (result - expected).norm() < 1e-2 * expected.norm()


def test_a_weight_follows_the_exponential_of_its_score():
    """Each query sees its own score and a score of zero. The values are one and zero, so it gets the sigmoid."""
    scores = torch.linspace(-12, 12, 4000).bfloat16()
    qkv = torch.zeros(len(scores), 2, 3, 16, dtype=torch.bfloat16)
    qkv[:, 0, 0, 0], qkv[:, 0, 1, 0], qkv[:, 0, 2, 0] = scores, 4, 1
    rotations = torch.ones(2 * len(scores), 8, dtype=torch.complex64)
    ours = packed_attention([2] * len(scores), rotations, qkv.dtype)(qkv.flatten(0, 1))[::2, 0]
    torch.testing.assert_close(ours.float(), scores.float().sigmoid(), atol=0, rtol=0.011)  # with the result's rounding


def test_huge_scores_do_not_overflow():
    qkv, rotations = inputs(16, scale=1000)
    ours, exact = (packed_attention(LENGTHS, rotations**0, given.dtype)(given) for given in (qkv, qkv.float()))
    assert (ours - exact).norm() < 1e-2 * exact.norm()


def test_attention_depends_on_neither_threads_nor_neighbours():
    (qkv, rotations), threads = inputs(16), torch.get_num_threads()
    alone = packed_attention([9], rotations[-9:], qkv.dtype)(qkv[-9:])
    results = []
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        results.append(packed_attention(LENGTHS, rotations, qkv.dtype)(qkv))
    assert results[0].equal(results[1])
    assert results[1][-9:].equal(alone)


def test_a_sequence_that_would_overrun_the_stack_is_refused():
    qkv, rotations = inputs(16)
    with pytest.raises(ValueError, match="up to 1024"):
        packed_attention([len(qkv)], rotations, qkv.dtype)(qkv)


@pytest.mark.parametrize("gelu", [False, True])
def test_packed_weights_follow_float32(gelu):
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape).bfloat16() for shape in ((33, 40), (70, 40), 70))
    exact = frozen_linear(weight.float(), bias.float(), gelu)(x.float())
    assert (frozen_linear(weight, bias, gelu)(x) - exact).norm() < 4e-3 * exact.norm()
