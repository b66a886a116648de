import json
import shutil
import subprocess
from pathlib import Path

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
        agents = [own for own in family if "Agent" in own.cmdline()[0]]  # these two end by themselves after a minute
        driver.kill()
        assert all_end(set(family) - set(agents))
        for agent in agents:
            agent.kill()
    kept = finished()

    with started("protfad", "featurize", "--set", "machine.workers=1", stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: len(finished()) > len(kept), pause=0.002)
        next(own for own in driver.children(recursive=True) if own.name().startswith("ray::Worker")).kill()
        assert not Path("data/manifest.json").exists()
        log = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0, log
    assert kept.items() < finished().items()
    data = Data(Path("data"))
    assert data.manifest.digest == featurized("clean", inputs).manifest.digest
    assert sum(broken.name in note for note in data.index["notes"].to_pylist()) == 1
