"""Featurizes on a private cluster, to which a GPU node is added when the first shard is done."""

import os
import sys
import tempfile
from pathlib import Path

from protfad_dist.config.schema import Inputs, Machine
from protfad_dist.featurize.job import featurize
from protfad_dist.runtime.environment import local_ray_variables, variables
from protfad_dist.runtime.ray import RayPool

NODE = {"object_store_memory": 100 << 20, "include_dashboard": False}


class Growing(RayPool):
    from_gpu = 0

    def map(self, method, jobs):
        for number, result in enumerate(super().map(method, jobs)):
            if number == 0:
                cluster.add_node(num_cpus=0, num_gpus=1, **NODE)
            self.from_gpu += self._gpus is not None and bool(self._gpus._members)
            yield result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as short, variables(local_ray_variables() | {"RAY_TMPDIR": short}):
        from ray.cluster_utils import Cluster

        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, **NODE})
        os.environ["RAY_ADDRESS"] = cluster.address
        try:
            with Growing(Machine()) as pool:
                manifest, _ = featurize(
                    Path("data"), Inputs(proteins=sys.argv[1], esm=sys.argv[2], shard_size=25), pool
                )
        finally:
            cluster.shutdown()
    assert manifest.counts["with_embedding"] == 200
    print(f"shards from the GPU: {pool.from_gpu}")
