import numpy as np
import pytest
import webdataset
from torch.utils.data import DataLoader

from protfad_dist.api import InputError, ProteinDataset
from tests.helpers import rows_of


def test_an_example_has_the_proteins_vector_and_its_terms_with_their_ancestors(data, proteome):
    dataset, vectors = ProteinDataset(data.folder, "ec", "test"), data.proteins(data.rows("test")).to_pylist()
    numbers = [(row["protein"], row["term"]) for row in rows_of(proteome / "labels.tsv") if "." in row["term"]]
    assert dataset.terms == ProteinDataset(data.folder, "ec", "train").terms
    assert len(dataset) == len({protein for protein, _ in numbers} & {row["protein"] for row in vectors})
    for example in dataset:
        given = {term for protein, term in numbers if protein == example["protein"]}
        expected = given | {term.rpartition(".")[0] + ".-" for term in given}
        assert {dataset.terms[column] for column in np.flatnonzero(example["labels"])} == expected
        (stored,) = (row["embedding"] for row in vectors if row["protein"] == example["protein"])
        assert example["embedding"].tolist() == stored


def test_workers_of_a_webdataset_give_each_example_once(data):
    dataset = ProteinDataset(data.folder, "go-mf")
    stream = dataset.webdataset().shuffle(50).to_tuple("protein", "labels").batched(16)
    batches = list(webdataset.WebLoader(stream, batch_size=None, num_workers=2))
    streamed = [(name, row.tolist()) for names, labels in batches for name, row in zip(names, labels, strict=True)]
    assert sorted(streamed) == sorted((example["protein"], example["labels"].tolist()) for example in dataset)


def test_a_stock_loader_batches_it(data):
    batch = next(iter(DataLoader(ProteinDataset(data.folder, "go-mf"), batch_size=8)))
    assert (batch["embedding"].shape, batch["labels"].shape) == ((8, 32), (8, 12))


@pytest.mark.parametrize(("options", "cause"), [({"split": "dev"}, "no split"), ({"arrays": ["xyz"]}, "no array")])
def test_what_the_data_lacks_is_named(data, options, cause):
    with pytest.raises(InputError, match=cause):
        ProteinDataset(data.folder, "go-mf", **options)
