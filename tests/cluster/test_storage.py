"""Object storage and a full disk."""

import os
from pathlib import Path

import pytest
import s3fs

from protfad_dist.common import storage
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.featurize.job import featurize
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.shards.reader import Data
from tests.cluster.services import S3_KEYS, seaweed
from tests.helpers import QUICK, free_ports, inputs_of, listens, protfad, run, sets, wait_until


@pytest.fixture
def s3(weed, tmp_path, monkeypatch):
    """A server with the bucket `proteins`."""
    ports = free_ports(8)
    for name, value in (
        S3_KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}", "AWS_MAX_ATTEMPTS": "1"}
    ).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 0.2)
    s3fs.S3FileSystem.clear_instance_cache()
    with seaweed(weed, tmp_path / "s3", ports) as server:
        wait_until(lambda: listens(ports[0]))
        s3fs.S3FileSystem().mkdir("proteins")
        yield server


def test_a_bucket_has_one_writer_is_repaired_and_outlasts_a_drop_out(s3, proteome, small_esm, monkeypatch):
    uri, inputs = "s3://proteins/data", inputs_of(proteome, small_esm)
    first, store = featurize(uri, inputs, LocalPool())[0], storage.open_store(uri)
    with store.exclusive(), pytest.raises(InputError, match="another job"):
        featurize(uri, inputs, LocalPool())

    store.write(".lock", b"of a job that was killed")
    store.write(first.shards[1].path, b"cut")
    with pytest.raises(InputError, match=f"{uri}/{first.shards[1].path}"):
        Data(uri).verify()
    built = featurize(uri, inputs, LocalPool())[1]
    assert (built.written, built.computed_residues) == (1, 0)

    class Dropping(LocalPool):
        def map(self, method, jobs):
            for result in super().map(method, jobs):
                if method == "shard":
                    s3fs.S3FileSystem.clear_instance_cache()
                    patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
                yield result

    with monkeypatch.context() as patch, pytest.raises(RunError, match=f"{uri}/.*the storage failed"):
        featurize(uri, inputs_of(proteome, small_esm, shard_size=16), Dropping())
    s3fs.S3FileSystem.clear_instance_cache()
    assert Data(uri).manifest == first
    assert protfad("inspect", "--data", uri) == 0

    s3.kill()
    with pytest.raises(RunError, match="the storage failed"):  # and not "is missing", which would blame the data
        Data(uri)


@pytest.fixture
def disk(root, tmp_path):
    (folder := tmp_path / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder)
    yield folder
    run("umount", "--lazy", folder)


def fill(disk, leaving):
    space = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - leaving))


def test_a_full_disk_is_named_and_earlier_data_stays_whole(disk, proteome, small_esm, capsys):
    first = featurize(disk / "data", inputs_of(proteome, small_esm), LocalPool())[0]
    fill(disk, 100_000)
    with pytest.raises(RunError, match=r"disk/data/shards/.*No space left"):
        featurize(disk / "data", inputs_of(proteome, small_esm, shard_size=16), LocalPool())
    Data(disk / "data").verify()
    assert Data(disk / "data").manifest == first

    (disk / "filler").unlink()
    fill(disk, 50_000)
    train = ["train", "--data", disk / "data", "--model", disk / "model", *sets(QUICK)]
    assert protfad(*train) == 1
    assert "checkpoint.safetensors: cannot be written: No space left" in capsys.readouterr().err
    assert not list(Path(disk).rglob("*.partial"))
    (disk / "filler").unlink()
    assert protfad(*train) == 0
