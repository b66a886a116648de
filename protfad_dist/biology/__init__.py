"""Sequences, ids, ontologies and similarity, whatever file they came from. Nothing here needs torch."""
