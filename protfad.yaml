# The synthetic proteome that `protfad demo` writes. This file is not applied when --data names another folder.
data: work/demo/synthetic
preset: tiny
inputs:
  proteins: work/demo/inputs/proteins.faa
  domains: work/demo/inputs/interproscan.tsv
  structures: work/demo/inputs/structures
  labels: work/demo/inputs/labels.tsv
  splits: work/demo/inputs/splits.tsv
  ontology: work/demo/inputs/go.obo
  entries: work/demo/inputs/entry.list
  interpro2go: work/demo/inputs/interpro2go
  esm: facebook/esm2_t6_8M_UR50D
  text_model: sentence-transformers/all-MiniLM-L6-v2
