"""A new source of evidence: the terms of the training protein that shares the most four-letter words.

After `protfad demo`, run this file. With the commands: --set plugins=examples/source.py --set blend.add=words
"""

from functools import cached_property

from sklearn.feature_extraction.text import HashingVectorizer

from protfad_dist import api
from protfad_dist.extend import Evidence, Source, register

WORDS = HashingVectorizer(analyzer="char", ngram_range=(4, 4), binary=True, alternate_sign=False)


@register
class SharedWords(Source):
    name = "words"
    explanation = "shares_words_with"  # a column of predictions.tsv

    @classmethod
    def missing_in(cls, training):
        return "there are fewer than ten training proteins" if len(training.rows) < 10 else None

    @classmethod
    def fit(cls, training):
        """The model's folder keeps what this gives, and `self.stored` gives it back."""
        return {"proteins": training.proteins(["protein", "sequence"]), "labels": training.labels.toarray()}

    def score(self, proteins, found):
        closest, cosine = self.closest(proteins)
        labels = self.stored["labels"].numpy()[closest]
        return Evidence(scores=[labels * cosine[:, None]], strength=cosine)

    def explain(self, proteins, found, rows, columns):
        closest, _ = self.closest(proteins)
        return self.stored["proteins"]["protein"].take(closest[rows]).to_pylist()

    def closest(self, proteins):
        cosines = (WORDS.transform(proteins["sequence"].to_pylist()) @ self.training_words.T).toarray()
        return cosines.argmax(1), cosines.max(1).clip(0, 1)

    @cached_property
    def training_words(self):
        return WORDS.transform(self.stored["proteins"]["sequence"].to_pylist())


if __name__ == "__main__":
    settings = {"blend.add": "words", "blend.method": "stack"}
    model = api.train("work/demo/synthetic", "go-mf", model="work/examples/source", preset="tiny", settings=settings)
    print(model.validation)
    calls = api.Annotator(model).annotate_files("work/demo/inputs/proteins.faa").predictions
    print(calls.select(["protein", "term", "score", "shares_words_with"]).slice(0, 3).to_pylist())
