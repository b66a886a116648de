"""The whole pipeline on a synthetic proteome, by the commands that a user would type."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from protfad_dist.common.console import say
from protfad_dist.common.errors import RunError
from protfad_dist.workflows.synthetic import write_proteome

ESM = "facebook/esm2_t6_8M_UR50D"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def demo(folder: Path) -> None:
    inputs, data, model = folder / "inputs", folder / "synthetic", folder / "go-mf"
    say(f"Writing a synthetic proteome to {inputs}. Its proteins, domains and functions are made up.")
    write_proteome(inputs)
    proteins = {
        "proteins": inputs / "proteins.faa",
        "domains": inputs / "interproscan.tsv",
        "structures": inputs / "structures",
    }
    tables = {"labels": "labels.tsv", "splits": "splits.tsv", "ontology": "go.obo", "entries": "entry.list"}
    tables |= {"interpro2go": "interpro2go"}
    _run(
        "featurize",
        {
            "data": data,
            **proteins,
            **{flag: inputs / name for flag, name in tables.items()},
            "esm": ESM,
            "text-model": TEXT_MODEL,
        },
    )
    _run("train", {"data": data, "task": "go-mf", "model": model, "preset": "tiny"}, deepspeed=True)
    _run("evaluate", {"data": data, "model": model, "out": folder / "go-mf-test"})
    _run("predict", {"model": model, **proteins, "out": folder / "annotated"})
    say("\nDone. The scores are on synthetic data, and say nothing about real proteins.")
    say(f"Open {folder}/go-mf-test/report.html and {folder}/annotated/report.html")


def _run(command: str, flags: dict[str, object], deepspeed: bool = False) -> None:
    words = [command, *(word for flag, value in flags.items() for word in (f"--{flag}", str(value)))]
    say(f"\n$ protfad {shlex.join(words)}")
    # One rank of DeepSpeed needs only these; its launcher would import torch twice more.
    ranks = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"} if deepspeed else {}
    if subprocess.run([sys.executable, "-m", "protfad_dist", *words], env=os.environ | ranks).returncode:
        raise RunError(f"the demo stopped at `{command}`")
