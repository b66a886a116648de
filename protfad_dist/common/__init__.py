"""Plumbing that every part needs: arrays, files, messages, threads and plug-ins. It knows nothing of proteins."""
