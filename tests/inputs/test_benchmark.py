from collections import Counter

import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.formats.benchmark import read_annotations, read_benchmark, read_identity_bins


@pytest.mark.parametrize(
    ("name", "task", "classes", "splits", "missing"),
    [
        ("ec", "ec", 538, {"train": 567, "valid": 61, "test": 56}, 18517),
        ("func", "reaction", 384, {"train": 1214, "valid": 142, "test": 250}, 35822),
        (
            "fold",
            "fold",
            1195,
            {"train": 1280, "valid": 93, "test_fold": 74, "test_superfamily": 141, "test_family": 129},
            14575,
        ),
    ],
)
def test_real_layouts(benchmarks, name, task, classes, splits, missing):
    benchmark = read_benchmark(benchmarks / name)
    assert (benchmark.name, len(benchmark.vocabulary[task]), len(benchmark.missing)) == (name, classes, missing)
    assert Counter(benchmark.splits["split"].to_pylist()) == splits
    proteins = set(benchmark.splits["protein"].to_pylist())
    assert proteins == set(benchmark.labels["protein"].to_pylist()) == {file.names[0] for file in benchmark.structures}
    assert set(benchmark.labels["term"].to_pylist()) <= set(benchmark.vocabulary[task])


@pytest.mark.parametrize(
    ("name", "counts"),
    [("GO_2019.06.18", [1717, 1937, 2199, 2733, 3416]), ("EC_2020.04", [720, 902, 1117, 1476, 1919])],
)
def test_official_identity_bins(samples, name, counts):
    bins = read_identity_bins(samples / f"benchmark/nrPDB-{name}_test.csv")
    assert Counter(cutoff for _, cutoff in bins) == dict(zip([30, 40, 50, 70, 95], counts, strict=True))


def test_official_ec_labels(samples):
    vocabulary, listed = read_annotations(samples / "benchmark/nrPDB-EC_2020.04_annot.tsv")
    assert (len(vocabulary["ec"]), vocabulary["ec"][0], len(listed)) == (538, "1.4.3.-", 1919)


def test_the_go_layout(write):
    top = "".join(
        f"### GO-terms ({aspect})\nGO:{n}\tGO:{n + 1}\n### GO-names ({aspect})\none\ttwo\n"
        for n, aspect in ((1, "molecular_function"), (3, "biological_process"), (5, "cellular_component"))
    )
    rows = "### PDB-chain\tMF\tBP\tCC\n1ABC-A\tGO:1,GO:2\t\tGO:6\n1ABC-a\t\tGO:3\t\n9ZZZ-A\tGO:1\t\t\n"
    write(top + rows, "nrPDB-GO_2019.06.18_annot.tsv")
    folder = write("PDB-chain,<30%,<95%\n1ABC-a,1,0\n9ZZZ-A,1,1\n", "nrPDB-GO_2019.06.18_test.csv").parent
    write(">1ABC-A\nMKV\n", "train.fasta")
    write(">1ABC-a\nMKW\n", "test.fasta")
    with pytest.raises(InputError, match=r"needs one valid\.fasta"):
        read_benchmark(folder)
    write(">2ABC-A\nMKY\n", "valid.fasta")
    benchmark = read_benchmark(folder)
    assert [tuple(row.values()) for row in benchmark.labels.to_pylist()] == [
        ("1ABC-A", "go-mf", "GO:1"),
        ("1ABC-A", "go-mf", "GO:2"),
        ("1ABC-A", "go-cc", "GO:6"),
        ("1ABC-a", "go-bp", "GO:3"),
    ]
    assert (benchmark.identity.to_pylist(), benchmark.missing) == ([{"protein": "1ABC-a", "cutoff": 30}], ["9ZZZ-A"])


def test_another_folder(tmp_path):
    with pytest.raises(InputError, match="not the folder of a benchmark"):
        read_benchmark(tmp_path)
