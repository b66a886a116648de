import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load

from protfad_dist.common.errors import InputError
from protfad_dist.shards.reader import Data
from protfad_dist.shards.samples import decode_shard, encode_shard, to_table
from protfad_dist.shards.stream import ProteinStream

AWKWARD = ["P1.1", "P1.2", "__meta__", "../up", "a/b", "x" * 300, "%2E", "."]


@given(st.lists(st.text(min_size=1) | st.sampled_from(AWKWARD), unique=True, max_size=8), st.integers(0, 5))
def test_any_ids_and_arrays_come_back_from_a_shard(ids, size):
    samples = [(name, "MKV", {"entries": np.arange(size), "coords": np.ones((n, 3))}) for n, name in enumerate(ids)]
    shard = encode_shard(samples)
    assert to_table(decode_shard(shard)) == to_table(samples)
    assert encode_shard(samples) == shard


def test_stock_webdataset_reads_one_sample_for_each_protein(data):
    Path("awkward.tar").write_bytes(encode_shard((name, "MKV", {}) for name in AWKWARD))
    urls = ["awkward.tar", *(str(data.folder / shard.path) for shard in data.manifest.shards)]
    samples = [load(sample["safetensors"]) for sample in webdataset.WebDataset(urls, shardshuffle=False)]
    assert len(samples) == len(AWKWARD) + 200
    assert samples[-1]["embedding"].shape == (32,)


@pytest.mark.parametrize("damage", [lambda b: b[:10240], lambda b: b[:900] + b"?" + b[901:], None])
def test_a_damaged_shard_is_named(data, damage):
    shard = Path(shutil.copytree(data.folder, "copy")) / data.manifest.shards[1].path
    shard.write_bytes(damage(shard.read_bytes())) if damage else shard.unlink()
    with pytest.raises(InputError, match=shard.name):
        Data(Path("copy")).proteins(data.rows("train"))


def test_a_newer_format_is_refused():
    Path("manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        Data(Path())


@given(size=st.integers(1, 150), memory=st.sampled_from([1e9, 3e5, 1e3]), skip=st.integers(0, 4))
def test_an_epoch_has_each_protein_once_and_resumes_anywhere(data, size, memory, skip):
    rows = data.rows("train")
    stream = ProteinStream(data, rows, memory)
    batches = list(stream.batches(max(size, 8), np.random.default_rng(1)))
    assert sorted(np.concatenate([places for places, _ in batches])) == list(range(len(rows)))
    assert all(len(places) == max(size, 8) for places, _ in batches[:-1])
    assert all(table["protein"].equals(data.ids(rows[places])) for places, table in batches)
    resumed = stream.batches(max(size, 8), np.random.default_rng(1), skip)
    assert [places.tolist() for places, _ in resumed] == [places.tolist() for places, _ in batches[skip:]]
