"""Whole jobs: each joins one half of the product to Ray, DeepSpeed and MLflow."""
