"""The whole pipeline from Python. After `protfad demo`, run this file."""

from torch.utils.data import DataLoader

from protfad_dist import api

INPUTS, OUT = "work/demo/inputs", "work/examples/pipeline"

if __name__ == "__main__":
    proteins = {"proteins": f"{INPUTS}/proteins.faa", "domains": f"{INPUTS}/interproscan.tsv"}
    data = api.featurize(
        f"{OUT}/data",
        **proteins,
        labels=f"{INPUTS}/labels.tsv",
        splits=f"{INPUTS}/splits.tsv",
        ontology=f"{INPUTS}/go.obo",
        esm="facebook/esm2_t6_8M_UR50D",
    )
    print(data.counts)

    # The domain embeddings, and a model on them.
    embeddings = api.pretrain(data, settings={"preset": "tiny"})
    settings = {"preset": "tiny", "fad": embeddings}
    model = api.train(data, "go-mf", model=f"{OUT}/model", settings=settings)
    print(model.validation)

    # Settings are chosen on validation, and the test split is judged once.
    study = api.study(data, "go-mf", grid={"train.rate": [1e-3, 1e-2]}, seeds=1, out=f"{OUT}/study", settings=settings)
    print(study.table.select(["variant", "split", "mean"]).to_pylist())
    print(api.evaluate(data, model, out=f"{OUT}/test").headline)

    print(api.predict(model, **proteins, out=f"{OUT}/annotated").statuses)

    # The same shards, with their labels, in a training loop of one's own.
    batch = next(iter(DataLoader(api.ProteinDataset(data, "go-mf", "train"), batch_size=32, shuffle=True)))
    print(batch["embedding"].shape, batch["labels"].shape)
