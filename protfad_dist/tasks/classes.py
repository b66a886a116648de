"""Flat tasks: the user's own classes, and those of two benchmarks."""

from protfad_dist.tasks.task import Task

CLASS = Task("class", "Class", single_label=None, least_proteins=1)
FOLD = Task("fold", "Fold", single_label=True, least_proteins=1)
REACTION = Task("reaction", "Reaction", single_label=True, least_proteins=1)
