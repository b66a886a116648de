import shutil
from pathlib import Path

import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import exclusive
from protfad_dist.featurize.job import featurize
from protfad_dist.featurize.pool import LocalPool
from tests.helpers import inputs_of


@pytest.fixture
def again(proteome, small_esm):
    shutil.copytree(proteome, "in")
    return lambda pool=None, **changes: featurize(
        Path("out"), inputs_of(Path("in"), small_esm, **changes), pool or LocalPool()
    )


def edit(name, change):
    path = Path("in") / name
    path.write_text(change(path.read_text()))


def test_only_what_changed_is_redone_and_esm_never_twice(again):
    first, built = again()
    assert (built.written, built.computed_residues) == (4, first.counts["residues"])
    assert again() == (first, None)

    edit("labels.tsv", lambda text: text.rsplit("\n", 2)[0])
    edit("splits.tsv", lambda text: text.replace("SYN0001\ttest", "SYN0001\ttrain"))
    second, built = again()
    assert (built.written, second.shards) == (0, first.shards)
    assert second.digest != first.digest

    edit("interproscan.tsv", lambda text: text.split("\n", 1)[1])
    built = again()[1]
    assert (built.written, built.computed_residues) == (1, 0)

    edit("proteins.faa", lambda text: text + ">new\nMKVLAAGW\n>same\nMKVLAAGW\n")
    manifest, built = again(shard_size=30)
    assert (built.written, built.computed_residues) == (8, 8)
    assert sorted(Path("out/shards").iterdir()) == [Path("out") / shard.path for shard in manifest.shards]


def test_a_rerun_repairs_a_damaged_shard(again):
    first, _ = again()
    (Path("out") / first.shards[2].path).write_bytes(b"cut")
    second, built = again()
    assert (second.digest, built.written, built.computed_residues) == (first.digest, 1, 0)


def test_an_interrupted_run_keeps_its_shards_and_ends_as_a_clean_one(again):
    class Interrupted(LocalPool):
        def map(self, method, jobs):
            for number, result in enumerate(super().map(method, jobs)):
                if method == "shard" and number == 1:
                    raise KeyboardInterrupt
                yield result

    with pytest.raises(KeyboardInterrupt):
        again(Interrupted())
    resumed, built = again()
    shutil.rmtree("out")
    assert (built.written, resumed.digest) == (2, again()[0].digest)


def test_bad_input_and_a_second_writer_leave_the_data_whole(again):
    first, _ = again()
    with exclusive(Path("out")), pytest.raises(InputError, match="another job"):
        again()
    Path("other.tsv").write_text("protein\tterm\nQ1\tGO:9900001\n")
    with pytest.raises(InputError, match=r"other\.tsv.*Q1.*SYN0001"):
        again(labels=Path("other.tsv"))
    assert again() == (first, None)
