"""The data half: input files are planned into work units, and each unit becomes one shard."""
