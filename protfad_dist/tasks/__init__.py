"""What can be predicted. Each task has its labels, hierarchy, metric and wording in one class."""
