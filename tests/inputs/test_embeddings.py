from fractions import Fraction

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from protfad_dist.common.errors import InputError
from protfad_dist.formats.vectors import read_embeddings

EXPECTED = {"P1": [1.0, 2.0], "P2": [3.0, 4.0]}


def read(path):
    return {
        name: row for names, vectors in read_embeddings(path) for name, row in zip(names, vectors.tolist(), strict=True)
    }


@pytest.mark.parametrize(
    "columns",
    [
        {"protein": ["P1", "P2"], "embedding": [[1.0, 2.0], [3.0, 4.0]]},
        {"note": ["a", "b"], "v": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)), "Entry": ["P1", "sp|P2|X"]},
        {"name": ["P1", "P2"], "0": [1.0, 3.0], "1": [2.0, 4.0]},
    ],
)
def test_parquet(tmp_path, columns):
    pq.write_table(pa.table(columns), tmp_path / "v")
    assert read(tmp_path / "v") == EXPECTED


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([3.0], "'P2' has 1 values, and others have 2"),
        (None, "'P2' has 0"),
        ([3.0, np.inf], "'P2' has NaN or inf"),
        ([3.0, None], "'P2' has NaN"),
    ],
)
def test_bad_vectors_are_named(tmp_path, second, message):
    pq.write_table(pa.table({"protein": ["P1", "P2"], "embedding": [[1.0, 2.0], second]}), tmp_path / "v")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "v")


def test_hdf5_by_protein_or_by_residue(tmp_path):
    with h5py.File(tmp_path / "v", "w") as file:
        file["P1"], file["P2"] = np.float16([1, 2]), np.float32([[2, 3], [4, 5]])
    assert read(tmp_path / "v") == EXPECTED
    with h5py.File(tmp_path / "links", "w") as file:
        file["P1"] = h5py.ExternalLink(tmp_path / "v", "P1")
    with pytest.raises(InputError, match="'P1' is not a vector"):
        read(tmp_path / "links")


def test_fair_esm_files_give_their_last_layer_and_nothing_but_tensors(tmp_path):
    layers = {0: torch.zeros(2), 33: torch.tensor([1.0, 2.0])}
    torch.save({"label": "sp|P1|X words", "mean_representations": layers}, tmp_path / "a.pt")
    torch.save(torch.tensor([3.0, 4.0]), tmp_path / "P2.pt")
    assert read(tmp_path) == EXPECTED
    torch.save({"label": Fraction(1, 2), "mean_representations": layers}, tmp_path / "object.pt")
    with pytest.raises(InputError, match=r"object\.pt: not a file of plain tensors"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [("P1\t1\t2\n", "not embeddings"), ("PAR1 cut", "cannot be read"), (b"\x89HDF cut", "cannot be read")],
)
def test_other_files(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_the_corpus_vectors(real_data):
    shapes = [vectors.shape for _, vectors in read_embeddings(real_data / "corpus/esm2_8m.parquet")]
    assert (sum(rows for rows, _ in shapes), {width for _, width in shapes}) == (40264, {320})
