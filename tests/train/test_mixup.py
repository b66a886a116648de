import torch

from protfad_dist.train.mixup import mixer


def test_rows_blend_within_their_kind_and_alike_in_every_tensor():
    torch.manual_seed(0)
    kinds, values = torch.randint(3, (200,)), torch.randn(200, 4)
    mix = mixer(kinds)
    shares = mix(torch.eye(200))
    torch.testing.assert_close(shares.sum(1), torch.ones(200))
    torch.testing.assert_close(mix(values), shares @ values)
    assert not shares[kinds[:, None] != kinds].any()
    assert shares.diag().min() >= 0.5
    assert 0.78 < shares.diag().mean() < 0.86  # 1/2 + 1/pi
