"""Readers of biological files, and plain functions over what they hold. Nothing here needs torch."""
