"""The papers' analyses of domain embeddings. Each returns its figures, and a section for the report."""
