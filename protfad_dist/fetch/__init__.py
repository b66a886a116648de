"""Downloads from UniProt, InterPro, GO and AlphaFold DB, in the forms that `featurize` reads."""
