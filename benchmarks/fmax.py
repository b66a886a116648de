"""Fmax, weighted Fmax and Smin from files: 3,000 corpus proteins, each with scores for a fifth of 5,000 BP terms."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.measure import Timing, timed
from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.arrays import positions
from protfad_dist.common.matrices import incidence
from protfad_dist.common.tsv import write_tsv
from protfad_dist.evaluate.table import table_prediction
from protfad_dist.formats.labels import read_labels
from protfad_dist.formats.obo import read_obo
from protfad_dist.metrics.curves import accretion, curves
from protfad_dist.metrics.truth import levels_over
from protfad_dist.tasks.go import BIOLOGICAL_PROCESS as TASK

UNIT = "proteins"
PROTEINS, TERMS = 3000, 5000


def propagated(labels, ids, hierarchy):
    pairs = positions(labels["protein"], ids), positions(labels["term"], hierarchy.terms)
    return incidence(*pairs, (len(ids), len(hierarchy))) @ hierarchy.ancestors


def prepare(real, scratch):
    (scratch / "go.obo").write_bytes(gzip.decompress((real / "corpus/go-basic.obo.gz").read_bytes()))
    ontology = Ontology(read_obo(scratch / "go.obo"))
    rng = np.random.default_rng(0)
    processes = [
        term for term, space in ontology.namespaces.items() if space == TASK.namespace and ontology.parents[term]
    ]
    hierarchy = TASK.hierarchy(processes, ontology)
    labels = read_labels(real / "corpus/go_experimental.tsv.gz").labels
    labels = labels.filter(pc.field("term").isin(processes)).select(["protein", "term"])
    ids = pc.unique(labels["protein"])
    truth = propagated(labels, ids, hierarchy)
    columns = np.argsort(-truth.sum(0))[:TERMS]
    true = truth[:PROTEINS][:, columns].toarray()
    row, column = np.nonzero(rng.random(true.shape) < np.where(true, 0.7, 0.2))
    scores = ((rng.beta(0.5 + 3 * true[row, column], 5) * 999).astype(int) * 10 + 5) / 10000  # never on a threshold
    terms = pa.array(hierarchy.terms)
    tables = {
        "predictions/tool.tsv": pa.table(
            {"protein": ids.take(row), "term": terms.take(columns[column]), "score": scores}
        ),
        "truth.tsv": labels.filter(pc.field("protein").isin(ids[:PROTEINS])),
        "ia.tsv": pa.table({"term": terms, "weight": accretion(truth, hierarchy)}),
    }
    (scratch / "predictions").mkdir()
    for name, table in tables.items():
        with (scratch / name).open("wb") as stream:
            write_tsv(stream, table, header=False)
    return (scratch,)


def ours(folder):
    import pandas  # noqa: F401  Arrow imports it on first use, and neither side's imports are timed

    def work():
        ontology = Ontology(read_obo(folder / "go.obo"))
        labels = read_labels(folder / "truth.tsv").labels
        ids = pc.unique(labels["protein"])
        terms, scores, *_ = table_prediction(folder / "predictions/tool.tsv", ids, TASK, ontology, [])
        hierarchy = TASK.hierarchy([*terms, *pc.unique(labels["term"]).to_pylist()], ontology)
        passed = levels_over(scores, hierarchy.columns(terms), hierarchy, "cafa")
        truth = propagated(labels, ids, hierarchy)
        ia = csv.read_csv(
            folder / "ia.tsv", csv.ReadOptions(column_names=["term", "weight"]), csv.ParseOptions(delimiter="\t")
        )
        weighted = curves(passed, truth, "cafa", ia["weight"].to_numpy()[positions(hierarchy.terms, ia["term"])])
        return curves(passed, truth, "cafa").fmax() + weighted.fmax() + weighted.smin()

    seconds, total = timed(work)
    return Timing(PROTEINS, seconds, check=float(total))


def baseline(folder):
    from cafaeval.evaluation import cafa_eval

    files = (str(folder / name) for name in ("go.obo", "predictions", "truth.tsv", "ia.tsv"))
    seconds, (table, _) = timed(lambda: cafa_eval(*files, no_orphans=True, n_cpu=0))
    return Timing(PROTEINS, seconds, check=table["f"].max() + table["f_w"].max() + table["s_w"].min())


SIDES = {"ours": ours, "cafaeval": baseline}
