"""The training half: one loop, and one objective for each job. It reads only featurized data."""
