"""Typed settings, their presets, and the order in which sources override each other."""
