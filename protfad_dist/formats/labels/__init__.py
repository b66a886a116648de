"""Labels from protein-term tables, UniProt exports, flat files, GAF and GPAD."""

from protfad_dist.formats.labels.reader import SCHEMA, LabelFile, read_labels

__all__ = ["SCHEMA", "LabelFile", "read_labels"]
