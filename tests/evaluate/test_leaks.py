"""Figures that would flatter are refused, or say so."""

import json
import re
from pathlib import Path

import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.formats.proteins.reader import usable_records
from tests.helpers import QUICK, choices, evaluated, featurized, inputs_of, protfad, rows_of, sets, trained

UNKNOWN = "labels are of unknown evidence"


def test_labels_of_unknown_evidence_are_named_wherever_a_figure_is(data, proteome, capsys):
    common = ["--data", data.folder, *sets(QUICK)]
    commands = [
        ["train", *common, "--model", "model"],
        ["evaluate", *common, "--model", "model", "--out", "test"],
        ["study", *common, "--task", "go-mf", "--variant", "full", "--seeds", 1, "--out", "study"],
    ]
    for command in commands:
        assert protfad(*command) == 0
        assert UNKNOWN in capsys.readouterr().err
    assert protfad("predict", "--model", "model", "--proteins", proteome / "proteins.faa", "--out", "out") == 0
    for page in ("model/README.md", "test/report.html", "test/metrics.json", "study/report.html", "out/report.html"):
        assert UNKNOWN in Path(page).read_text(), page
    assert rows_of("study/study.tsv")[0]["label_evidence"] == "unknown"


def test_experimental_labels_need_no_caveat(proteome, small_esm):
    rows = [f"{row['protein']}\t{row['term']}\tIDA\n" for row in rows_of(proteome / "labels.tsv")]
    Path("coded.tsv").write_text("protein\tterm\tevidence\n" + "".join(rows))
    data = featurized("data", inputs_of(proteome, small_esm, labels=Path("coded.tsv"), structures=[]))
    metrics = evaluated(choices(data, trained(data, "model")).settings(), baselines=False)
    assert (metrics["label_evidence"], metrics["notes"]) == ("experimental", [])


@pytest.mark.parametrize("route", ["proteins", "corpus"])
def test_a_current_export_beside_earlier_labels_cannot_be_evaluated_over_time(proteome, small_esm, route):
    labels = [row for row in rows_of(proteome / "labels.tsv") if row["term"].startswith("GO")]
    export = ["Entry\tSequence\tInterPro\tGene Ontology IDs"]
    for record in usable_records([proteome / "proteins.faa"]):
        terms = "; ".join(row["term"] for row in labels if row["protein"] == record["protein"])
        export.append(f"{record['protein']}\t{record['sequence']}\tIPR900001;\t{terms}")
    Path("current.tsv").write_text("\n".join(export) + "\n")
    earlier = [f"{row['protein']}\t{row['term']}\n" for row in labels if not row["protein"].endswith("3")]
    Path("earlier.tsv").write_text("".join(earlier))

    def over_time(name, accepted=False, **changes):
        data = featurized(name, inputs_of(proteome, small_esm, labels=Path("earlier.tsv"), structures=[], **changes))
        settings = choices(data, trained(data, f"{name}-model"), leak_held_out=accepted).settings()
        return evaluated(settings, gained=Path("current.tsv"), baselines=False)

    with pytest.raises(
        InputError, match=f"learnt undated GO terms for 19 of the 19 proteins to score from .*--{route}"
    ):
        over_time("mixed", **{route: Path("current.tsv")})
    assert over_time("mixed", accepted=True, **{route: Path("current.tsv")})["leaked"]
    assert not over_time("apart", proteins=Path("current.tsv"), protein_terms=False)["leaked"]


def test_training_proteins_under_new_ids_are_a_leak(proteome, small_esm, models):
    for name in ("proteins.faa", "labels.tsv", "splits.tsv"):
        Path(name).write_text((proteome / name).read_text().replace("SYN", "NEW"))
    Path("splits.tsv").write_text(re.sub(r"(NEW\d+3)\ttrain", r"\1\ttest", Path("splits.tsv").read_text()))
    renamed = {"proteins": Path("proteins.faa"), "labels": Path("labels.tsv"), "splits": Path("splits.tsv")}
    data = featurized("data", inputs_of(proteome, small_esm, structures=[], **renamed))
    metrics = evaluated(choices(data, models["go-mf"]).settings(), baselines=False)
    groups = metrics["splits"]["test"]["methods"]["model"]["by"]["novelty"]
    assert metrics["leaked"]
    assert groups["a sequence that the model has seen"]["proteins"] >= 18
    assert groups["a new sequence"]["proteins"] >= 36


def test_the_table_that_evaluate_wrote_gives_its_figure_whatever_the_names(proteome, small_esm, capsys):
    classes = ["=SUM(A1)", "+", "-x", "'=quoted", "a, b; c", "007", "7", "EC proteins", "None"]
    odd = {"SYN0001": "#1", "SYN0006": "protein", "SYN0011": "=id", "SYN0016": "!x", "SYN0021": "@a"}
    for name in ("proteins.faa", "splits.tsv"):
        Path(name).write_text(
            re.sub(r"SYN\d+", lambda found: odd.get(found[0], found[0]), (proteome / name).read_text())
        )
    scan = [line.split("\t") for line in (proteome / "interproscan.tsv").read_text().splitlines()]
    first_entry = {cells[0]: int(cells[11][3:]) for cells in reversed(scan)}
    rows = [f"{odd.get(name, name)}\t{classes[entry % len(classes)]}\n" for name, entry in first_entry.items()]
    Path("classes.tsv").write_text("protein\tclass\n" + "".join(rows))
    files = {"proteins": Path("proteins.faa"), "splits": Path("splits.tsv"), "labels": Path("classes.tsv")}
    data = featurized("data", inputs_of(proteome, small_esm, structures=[], **files))
    assert any("cells are read as no label: 'None'" in note for note in data.manifest.notes)
    common = ["evaluate", "--data", "data", *sets(QUICK | {"task": "class"})]
    assert (
        protfad(*common, "--model", trained(data, "model", task="class", **{"train.epochs": 15}), "--out", "one") == 0
    )
    assert protfad(*common, "--predictions", "one/predictions.tsv", "--out", "two") == 0
    one, two = (json.loads(Path(name, "metrics.json").read_text())["headline"] for name in ("one", "two"))
    assert one == two
    assert one["test"] > 0.25
    assert Path("one/predictions.tsv").read_bytes().count(b"\n") == Path("two/predictions.tsv").read_bytes().count(
        b"\n"
    )
