"""Readers of users' files, by subject. Nothing here needs torch."""
