"""Judging a model, or any table of predictions, beside the baselines."""
