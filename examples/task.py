"""A new hierarchical task: numbers of the Transporter Classification, such as 2.A.1.1, which lies under 2.A.1.

After `protfad demo`, run this file. With the commands: --set plugins=examples/task.py --task transporter
"""

import re
from pathlib import Path

from protfad_dist import api
from protfad_dist.extend import Task, register

CLASSES = {"1": "channel or pore", "2": "carrier", "3": "primary active transporter"}


class TransporterTask(Task):
    is_flat = False

    def terms_for(self, label, ontology):
        return [label] if re.fullmatch(r"\d\.[A-Z](\.\d+){0,3}", label) else []

    def parents(self, term, ontology):
        return [term.rpartition(".")[0]] if "." in term else []

    def term_name(self, term, ontology):
        return CLASSES.get(term[0], "transporter")


register(TransporterTask("transporter", "Transporter class"))


def write_made_up_labels(path):
    """The synthetic proteins transport nothing, so each of their domains stands in for a family."""
    matches = [line.split("\t") for line in Path("work/demo/inputs/interproscan.tsv").read_text().splitlines()]
    families = {(match[0], int(match[11][-2:])) for match in matches}
    rows = [f"{protein}\t{1 + family % 3}.A.{family}\n" for protein, family in sorted(families)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("protein\tlabel\n" + "".join(rows))
    return path


if __name__ == "__main__":
    data = api.featurize(
        "work/examples/transporter-data",
        proteins="work/demo/inputs/proteins.faa",
        domains="work/demo/inputs/interproscan.tsv",
        labels=write_made_up_labels(Path("work/examples/transporters.tsv")),
        splits="work/demo/inputs/splits.tsv",
        esm="none",
    )
    model = api.train(data, "transporter", model="work/examples/task", preset="tiny")
    print(api.evaluate(data, model).headline)
    protein = api.Protein("mine", "MKVLAAGIVGLLLAQPSFAWTNKEDRLHEYG", [api.Domain("IPR900004", 2, 30)])
    print(api.Annotator(model).annotate([protein]).predictions.select(["term", "name", "score"]).to_pylist())
