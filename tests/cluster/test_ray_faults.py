import json
import shutil
import subprocess
from pathlib import Path

import pytest

from protfad_dist.runtime.ray import share_cores
from protfad_dist.shards.reader import Data
from tests.helpers import all_end, featurized, inputs_of, started, wait_until


def test_a_killed_actor_a_killed_driver_and_a_broken_structure_cost_only_their_own(proteome, small_esm):
    broken = sorted(Path(shutil.copytree(proteome / "structures", "structures")).iterdir())[0]
    broken.write_bytes(b"\x1f\x8b\x08 cut short")
    inputs = inputs_of(proteome, small_esm, shard_size=1, structures=Path("structures").resolve())
    settings = {"data": "data", "inputs": inputs.model_dump(mode="json"), "tracking": {"enabled": False}}
    Path("protfad.yaml").write_text(json.dumps(settings))

    def finished():
        return {file: file.stat().st_mtime_ns for file in Path("data/cache/receipts").glob("*.json")}

    with started("protfad", "featurize") as driver:
        wait_until(finished, pause=0.002)
        family = driver.children(recursive=True)
        agents = [
            process for process in family if "Agent" in process.cmdline()[0]
        ]  # these two end by themselves after a minute
        driver.kill()
        assert all_end(set(family) - set(agents))
        for agent in agents:
            agent.kill()
    kept = finished()

    with started("protfad", "featurize", "--set", "machine.workers=1", stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: len(finished()) > len(kept), pause=0.002)
        next(process for process in driver.children(recursive=True) if process.name().startswith("ray::Worker")).kill()
        assert not Path("data/manifest.json").exists()
        log = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0, log
    assert kept.items() < finished().items()
    data = Data(Path("data"))
    assert data.manifest.digest == featurized("clean", inputs).manifest.digest
    assert sum(broken.name in note for note in data.index["notes"].to_pylist()) == 1


@pytest.mark.parametrize(
    ("nodes", "jobs", "weight_bytes", "cores"),
    [
        ([(16, 100e9)], 16, 3e7, 1),
        ([(16, 100e9)], 4, 3e7, 4),  # few shards still use every core
        ([(16, 11e9)], 16, 2.6e9, 8),  # a laptop holds two copies of ESM-2 650M
        ([(4, 3e9)], 4, 2.6e9, 4),
        ([(64, 500e9), (8, 60e9), (0, 4e9)], 1, 3e7, 8),  # an actor must fit on any node that has cores
        ([(0, 4e9)], 1, 0, 1),
    ],
)
def test_actors_share_the_cores_without_exhausting_memory(nodes, jobs, weight_bytes, cores):
    assert share_cores([{"CPU": cpus, "memory": memory} for cpus, memory in nodes], jobs, weight_bytes) == cores
