"""Tensor operations. Each has a stock form, and most have a kernel below it."""
