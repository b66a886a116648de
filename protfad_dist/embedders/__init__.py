"""Language models that turn a sequence into a vector."""
