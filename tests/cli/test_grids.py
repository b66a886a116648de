import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.config.variants import parse_grid
from tests.helpers import QUICK, protfad, rows_of, sets


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("train.batch=16, 32", [16, 32]),
        ("network.pooling=mean,attention", ["mean", "attention"]),
        ("train.epochs=4..12/3", [4, 8, 12]),
        ("network.dropout=0..0.3/4", [0, 0.1, 0.2, 0.3]),
        ("train.rate=1e-4..1e-2/3log", [1e-4, 1e-3, 1e-2]),
    ],
)
def test_an_axis_is_a_list_or_a_range(axis, values):
    assert parse_grid([axis]) == {axis.partition("=")[0]: values}


@pytest.mark.parametrize("axis", ["train.rate", "train.rate=", "train.rate=1..2", "train.rate=0..1/3log"])
def test_an_unclear_axis_is_refused(axis):
    with pytest.raises(InputError, match="--grid"):
        parse_grid([axis])


def study(data, *axes):
    grid = [word for axis in axes for word in ("--grid", axis)]
    return protfad("study", "--data", data.folder, "--task", "go-mf", "--seeds", 1, "--out", "out", *grid, *sets(QUICK))


def test_a_grid_trains_every_combination_and_never_looks_at_the_test_split(data):
    assert study(data, "train.epochs=1..2/2", "network.structure=false", "network.pooling=mean,attention") == 0
    rows = rows_of("out/study.tsv")
    assert {(row["train.epochs"], row["network.pooling"]) for row in rows} == {
        (epochs, pooling) for epochs in "12" for pooling in ("mean", "attention")
    }
    assert {row["split"] for row in rows} == {"valid"}
    assert len({row["mean"] for row in rows}) > 1


def test_a_bad_value_anywhere_in_a_grid_stops_it_before_the_first_run(data, tmp_path):
    assert study(data, "train.epochs=1,0") == 2
    assert not (tmp_path / "out").exists()
