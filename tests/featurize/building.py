"""Small data folders from the text of their input files."""

import hashlib
from pathlib import Path

from protfad_dist.config.schema import Inputs
from protfad_dist.report.data import protein_table
from tests.helpers import featurized

A, B, C = "MKVLAAGIVGLLLAQPSFAWWHH", "MSTNPKPQRKTKRNTNRRPQDVK", "MDEYICCHHWLFEDMPPRYYEKW"


def build(esm="none", settings=None, **files):
    """A string is the content of the file for that input."""
    for name, content in files.items():
        if isinstance(content, str):
            files[name] = saved(name, content)
    return featurized("out", Inputs(esm=esm, text_model="none", **files, **settings or {}))


def saved(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def by_id(data):
    return {row["protein"]: row for row in protein_table(data).to_pylist()}


def labels_in(data, task):
    return {(row["protein"], row["term"]) for row in data.table("labels").to_pylist() if row["task"] == task}


def notes_of(data):
    return "\n".join(data.manifest.notes)


def scan_row(name, sequence, entry, start=2, end=9):
    md5 = hashlib.md5(sequence.encode()).hexdigest()
    return f"{name}\t{md5}\t{len(sequence)}\tPfam\tPF00001\t-\t{start}\t{end}\t1E-5\tT\t01-01-2025\tIPR{entry:06d}\t-\n"
