"""What can be predicted. Each task has its labels, hierarchy, metric and wording in one class."""

from protfad_dist.tasks.obo import OntologyTask
from protfad_dist.tasks.task import TASKS, LabelEvidence, Metric, Task

__all__ = ["TASKS", "LabelEvidence", "Metric", "OntologyTask", "Task", "task_named"]


def task_named(name: str) -> Task:
    """A built-in or registered task. Any other name is that of an ontology, by the prefix of its ids: `hp` for HP."""
    return TASKS.find(name) or OntologyTask(name, name.upper(), prefix=name)
