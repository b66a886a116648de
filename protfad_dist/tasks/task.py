"""The prediction tasks."""

from typing import Literal

TaskName = Literal["go-mf", "go-bp", "go-cc", "ec", "fold", "reaction", "class"]

GO_NAMESPACES = {"go-mf": "molecular_function", "go-bp": "biological_process", "go-cc": "cellular_component"}


def headline_metric(single_label: bool) -> str:
    return "accuracy" if single_label else "fmax"


# How the labels of a task are known. `stated` labels have no evidence codes, and the user vouches for them.
LabelEvidence = Literal["experimental", "stated", "inferred", "unknown"]


def evidence_caveat(task: str, evidence: LabelEvidence) -> str | None:
    """What must stand beside every figure of a task, if its labels could flatter a model that reads domains."""
    if evidence == "experimental" or not (task in GO_NAMESPACES or task == "ec"):
        return None
    if evidence == "stated":
        return f"The {task} labels have no evidence codes; they were stated to be experimental."
    kind = "are of unknown evidence, and may be" if evidence == "unknown" else "are not all experimental: some are"
    return f"The {task} labels {kind} inferred from sequence or domains, which flatters these figures."
