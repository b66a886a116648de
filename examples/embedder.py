"""A new embedder: how often each pair of neighbouring residues occurs.

After `protfad demo`, run this file. With the commands: --set plugins=examples/embedder.py --esm dipeptides
"""

from itertools import product

from sklearn.feature_extraction.text import TfidfVectorizer

from protfad_dist import api
from protfad_dist.extend import Embedder, register

PAIRS = ["".join(pair) for pair in product("acdefghiklmnpqrstvwy", repeat=2)]


@register
class Dipeptides(Embedder):
    name = "dipeptides"

    def load(self):
        """Each of Ray's actors calls this once. A language model would read its weights here."""
        self.counter = TfidfVectorizer(analyzer="char", ngram_range=(2, 2), vocabulary=PAIRS, use_idf=False).fit([""])

    def embed(self, sequences):
        return self.counter.transform(sequences).toarray()


if __name__ == "__main__":
    inputs = "work/demo/inputs"
    data = api.featurize(
        "work/examples/dipeptide-data",
        proteins=f"{inputs}/proteins.faa",
        labels=f"{inputs}/labels.tsv",
        splits=f"{inputs}/splits.tsv",
        ontology=f"{inputs}/go.obo",
        esm="dipeptides",
    )
    model = api.train(data, "go-mf", model="work/examples/embedder", preset="tiny")
    print(api.evaluate(data, model).headline)
    print(api.Annotator(model).annotate({"mine": "MKVLAAGIVGLLLAQPSFAWTNKEDRLHEYG"}).proteins.to_pylist())
