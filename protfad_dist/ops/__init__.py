"""Tensor operations that know nothing of proteins, files or models."""
