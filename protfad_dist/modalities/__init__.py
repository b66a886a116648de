"""The kinds of input that a network reads, each with its encoder."""
