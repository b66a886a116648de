"""A node with a GPU joins a cluster after the job has begun. Ray takes the node's word for its GPU."""

import sys
from pathlib import Path

from tests.helpers import run


def test_a_gpu_that_joins_late_is_used(proteome, small_esm):
    log = run(sys.executable, Path(__file__).with_name("late_gpu.py"), proteome / "proteins.faa", small_esm)
    assert "shards from the GPU: 0" not in log
    assert "the models run on 1 GPUs" in log
