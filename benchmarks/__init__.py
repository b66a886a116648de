"""Each fast path beside its plain form. Run `python -m benchmarks`."""
