"""Trained models: their folder, their sources of evidence, and the scores that they give."""
