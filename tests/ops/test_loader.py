import os
from itertools import islice

import psutil
import torch

from protfad_dist.compute.device import default_device
from protfad_dist.compute.loader import Loader, tensors_of
from tests.helpers import chains


def make(length):
    return chains([length, 3], [8, 12], static=True), os.getpid()


def test_workers_give_the_same_batches_in_order_and_last_as_long_as_the_loader():
    loader, state = Loader(make, default_device(), workers=2), torch.get_rng_state()
    assert len(list(islice(loader.map(range(50, 90)), 3))) == 3  # an epoch that is left early
    batches, makers = zip(*loader.map(range(1, 20)), strict=True)
    for length, batch in enumerate(batches, 1):
        expected = make(length)[0]
        torch.testing.assert_close(tensors_of(batch), tensors_of(expected), check_device=False)
        assert batch.levels[1].most == expected.levels[1].most
    assert torch.get_rng_state().equal(state)
    workers = [psutil.Process(pid) for pid in set(makers)]
    assert len(workers) == 2
    del loader
    assert not psutil.wait_procs(workers, timeout=10)[1]
