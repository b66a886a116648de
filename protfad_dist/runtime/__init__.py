"""The only importers of Ray, DeepSpeed and MLflow."""
