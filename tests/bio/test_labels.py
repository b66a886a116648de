from datetime import date

import pytest

from protfad_dist.bio.labels import read_labels
from protfad_dist.errors import InputError


def pairs(path, evidence=None):
    return {(row["protein"], row["term"]) for row in read_labels(path, evidence).to_pylist()}


@pytest.mark.parametrize("name", ["goa_yeast_2.1", "human_with_NOT_2.1", "mgi_2.2", "qualifiers_2.2"])
@pytest.mark.parametrize("evidence", [None, ["IDA", "IMP"]])
def test_real_gaf_equals_a_plain_split(samples, name, evidence):
    path = samples / "go" / f"{name}.gaf"
    rows = [line.split("\t") for line in path.read_text().splitlines() if line and line[0] != "!"]
    kept = [row for row in rows if "NOT" not in row[3] and row[6] != "ND" and row[6] in (evidence or [row[6]])]
    expected = {(row[1], None): None for row in rows if row[1] not in {other[1] for other in kept}}
    for row in sorted(kept, key=lambda row: row[13], reverse=True):
        expected[row[1], row[4]] = date.fromisoformat(row[13])
    assert {(row["protein"], row["term"]): row["date"] for row in read_labels(path, evidence).to_pylist()} == expected


@pytest.mark.parametrize(
    "content",
    [
        "EntryID\tterm\taspect\nP1\tGO:0000001\tBPO\nP1\tGO:0000002\tCCO\n",
        "P1 GO:0000001\nP1  go:0000002\nP1 GO:0000001\n",
        "P1,GO:0000001,GO:0000002\n",
        "P1;GO:0000001,GO:0000002\n",
        'gene_product,what\nP1,"GO:0000001; GO_0000002"\n',
        "Entry\tGene Ontology (GO)\nP1\tthing 1.2.3.4 [GO:0000001]; other [GO:0000002]\n",
        "Entry\tGene Ontology (molecular function)\tGO CC\nP1\t[GO:0000001]\t[GO:0000002]\n",
        "GENE PRODUCT ID\tQUALIFIER\tGO TERM\nP1\tenables\tGO:0000001\nP1\t\tGO:0000002\nP1\tNOT|enables\tGO:0000003\n",
    ],
)
def test_spellings_of_a_go_table(write, content):
    assert pairs(write(content)) == {("P1", "GO:0000001"), ("P1", "GO:0000002")}


def test_kinds_are_told_by_form(write):
    table = read_labels(write("A\tEC:3.2.2.9\nA\t3.2.2\nB\tGO:0000001\nC\tTIM barrel, type 2\nD\t\nB\tNA\n"))
    assert {tuple(row.values())[:3] for row in table.to_pylist()} == {
        ("A", "3.2.2.9", "ec"),
        ("A", "3.2.2.-", "ec"),
        ("B", "GO:0000001", "go"),
        ("C", "TIM barrel, type 2", "class"),
        ("D", None, None),
    }


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("id,class\nA,1.10.8.10\n", "1.10.8.10"),
        ("A\t1.10\n", "1.10"),
        ("A\t007\n", "007"),
        ("A1\tfamily\n", "family"),
        ("A TIM barrel\n", "TIM barrel"),
    ],
)
def test_own_classes_stay_verbatim(write, content, label):
    assert [(row["term"], row["kind"]) for row in read_labels(write(content)).to_pylist()] == [(label, "class")]


@pytest.mark.parametrize(
    "cell", ["2021-03-25", "20210325", "25/03/2021", "3/25/21", "25.3.2021", "25 Mar 2021", "2021-03-25 00:00:00"]
)
def test_dates_with_one_reading(write, cell):
    assert read_labels(write(f"protein;term;date\nA;GO:0000001;{cell}\n"))["date"].to_pylist() == [date(2021, 3, 25)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("protein,term,date\nA,GO:0000001,01/02/2024\n", "line 2: '01/02/2024' can be read as more than one date"),
        ("A\tGO:0000001\nB\tGO:5515\n", "line 2: 'GO:5515' has a GO id without its seven digits"),
        ("Entry\tEC number\nA\t1.2.x\n", "line 2: '1.2.x' is not a list of EC numbers"),
        ("A\tGO:0000001\nB GO:0000002\n", "line 2: .* is the separator the same"),
        ("protein,GO:0000001,GO:0000002\nA,0,1\n", "no column named term"),
        ("A\nB\n", "one column only"),
        (">A\nMKV\n", "no labels found"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(content))


def test_flat_files_are_filtered_by_evidence(samples):
    path = samples / "uniprot/P62258.dat"
    assert len(pairs(path)) == path.read_text().count("DR   GO;") == 45
    assert len(pairs(path, ["ida"])) == path.read_text().count("; IDA:") > 0


def test_real_tables(real_data, samples):
    assert {term for protein, term in pairs(real_data / "ecoli/uniprot.tsv.gz") if protein == "A5A616"} == {
        "GO:0005886",
        "GO:0010350",
        "GO:0010960",
    }
    assert len(pairs(samples / "cafa/cafaeval/ground_truth.tsv")) == 180
    assert len({protein for protein, _ in pairs(samples / "benchmark/nrPDB-EC_2020.04_annot.tsv")}) == 1919
    with pytest.raises(InputError, match="no Gene Ontology or EC number column"):
        read_labels(samples / "uniprot/yeast_old_columns.xlsx")
