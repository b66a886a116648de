"""The plain forms, written as the papers describe them: baselines for the benchmarks, and oracles for the tests."""
