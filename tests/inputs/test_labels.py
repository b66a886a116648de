from datetime import date

import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.formats.labels import read_labels

GPAD_1 = "UniProtKB\tP1\t{}enables\tGO:000000{}\tPMID:1\tECO:0000314\t\t\t20200101\tUs\t\t\n"
GPAD_2 = "P1\t{}\tRO:0002327\tGO:000000{}\tPMID:1\tECO:0000314\t\t\t2020-01-01\tUs\t\t\n"


def pairs(path):
    return {(row["protein"], row["term"]) for row in read_labels(path).labels.to_pylist()}


@pytest.mark.parametrize("name", ["goa_yeast_2.1", "human_with_NOT_2.1", "mgi_2.2", "qualifiers_2.2"])
def test_real_gaf_equals_a_plain_split(samples, name):
    path = samples / "go" / f"{name}.gaf"
    rows = [line.split("\t") for line in path.read_text().splitlines() if line and line[0] != "!"]
    kept = [row for row in rows if "NOT" not in row[3] and row[6] != "ND"]
    latest_first = sorted(kept, key=lambda row: row[13], reverse=True)
    expected = {(row[1], row[4], row[6]): date.fromisoformat(row[13]) for row in latest_first}
    file = read_labels(path)
    assert {(row["protein"], row["term"], row["evidence"]): row["date"] for row in file.labels.to_pylist()} == expected
    assert set(file.proteins.to_pylist()) == {row[1] for row in rows}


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
        "Gene stable ID\tProtein stable ID\tGO term accession\nG1\tP1\tGO:0000001\nG1\tP1\tGO:0000002\nG2\tP2\t\n"
        "G3\t\tGO:0000003\n",
        "## emapper-2.1\n#query\tseed_ortholog\tGOs\tEC\nP1\t511145.b1\tGO:0000001,GO:0000002\t-\n## 1 queries\n",
        "GO:0000001\tP1\nGO:0000002\tP1\n",
        "P1\tGO:0000001\tsome name\nP1\tGO:0000002\tanother name\n",
        "P1\tGO:0000001\t\nP1\tGO:0000003\tNOT\nP1\tGO:0000002\t\n",
        "who\twhat\thow\nP1\tGO:0000001\tIDA\nP1\tGO:0000002\tIMP\nP1\tGO:0000003\tND\n",
        "protein\tterm\tnegated\nP1\tGO:0000001\tFalse\nP1\tGO:0000002\t\nP1\tGO:0000003\tTrue\n",
        "protein\tterm\twith\nP1\tGO:0000001\tGO:0000003\nP1\tGO:0000002\t\n",
        "!gpad-version: 2.0\n" + "".join(GPAD_2.format(*row) for row in [("", 1), ("", 2), ("NOT", 3)]),
        "!gpa-version: 1.1\n" + "".join(GPAD_1.format(*row) for row in [("", 1), ("", 2), ("NOT|", 3)]),
    ],
)
def test_spellings_of_a_go_table(write, content):
    assert pairs(write(content)) == {("P1", "GO:0000001"), ("P1", "GO:0000002")}


def test_among_terms_other_words_are_counted_and_are_no_class(write):
    file = read_labels(write("A\tEC:3.2.2.9\nA\t3.2.2\nB\tGO:0000001\nC\tno_hit\nD\t\nE\tpending\nF\t[]\n"))
    assert {tuple(row.values())[:3] for row in file.labels.to_pylist()} == {
        ("A", "3.2.2.9", "ec"),
        ("A", "3.2.2.-", "ec"),
        ("B", "GO:0000001", "go"),
    }
    assert file.proteins.to_pylist() == list("ABCDEF")
    assert file.notes == ["input: 3 cells are read as no label: 'no_hit', 'pending', '[]'"]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["K00001;K00002", "K00003"], ["K00001", "K00002", "K00003"]),
        (["HP:0000001, HP:0000002"], ["HP:0000001", "HP:0000002"]),
        (["nucleus|membrane", "nucleus"], ["membrane", "nucleus"]),
        (["barrel, type 1", "barrel, type 2", "Unknown", "None"], ["barrel, type 1", "barrel, type 2"]),
    ],
)
def test_a_cell_lists_classes_if_its_column_shows_it(write, cells, classes):
    file = write("protein\tlabel\n" + "".join(f"p{number}\t{cell}\n" for number, cell in enumerate(cells)))
    assert sorted({term for _, term in pairs(file)}) == classes


@pytest.mark.parametrize("header", ["", "who\twhat\thow\n", "protein\tterm\tcode\n"])
def test_evidence_codes_are_known_by_their_form(write, header):
    file = read_labels(write(header + "A\tGO:0000001\tida\nB\tGO:0000002\tECO:0000501\n"))
    assert file.labels["evidence"].to_pylist() == ["IDA", "IEA"]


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
    assert [(row["term"], row["kind"]) for row in read_labels(write(content)).labels.to_pylist()] == [(label, "class")]


@pytest.mark.parametrize(
    "cell", ["2021-03-25", "20210325", "25/03/2021", "3/25/21", "25.3.2021", "25 Mar 2021", "2021-03-25 00:00:00"]
)
def test_dates_with_one_reading(write, cell):
    file = read_labels(write(f"protein;term;date\nA;GO:0000001;{cell}\n"))
    assert file.labels["date"].to_pylist() == [date(2021, 3, 25)]


def test_other_rows_settle_the_order_of_a_date_and_an_unused_date_stops_nothing(write):
    unclear = "protein,term,date\nA,GO:0000001,01/02/2024\n"
    assert read_labels(write(unclear)).labels["date"].to_pylist() == [None]
    settled = read_labels(write(unclear + "B,GO:0000001,25/02/2024\n"), needs_dates=True)
    assert settled.labels["date"].to_pylist() == [date(2024, 2, 1), date(2024, 2, 25)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("protein,term,date\nA,GO:0000001,01/02/2024\n", "line 2: '01/02/2024' can be read as more than one date"),
        ("A\tGO:0000001\nB\tGO:5515\n", "line 2: 'GO:5515' has a GO id without its seven digits"),
        ("Entry\tEC number\nA\t1.2.x\n", "line 2: '1.2.x' is not a list of EC numbers"),
        ("A\tGO:0000001\nB GO:0000002\n", "line 2: .* is the separator the same"),
        ("protein,GO:0000001,GO:0000002\nA,0,1\n", "no column named term"),
        ("A\tGO:0000001\tIC\tGO:0000002\n", "ambiguous: .*3 has evidence codes, such as 'IC'.* Add a header"),
        ("A\tGO:0000001\tyes\nB\tGO:0000002\tno\n", "3 has numbers or flags"),
        ("A\tgeneA\tGO:0000001\n", "2 has text, such as 'geneA'"),
        (f"A\t{'0f' * 16}\n", "2 has checksums"),
        (f"A\t{'0f' * 16}\t60\tPfam\tPF00069\tx\t5\t50\t1E-9\tT\t01-01-2026\n", "is InterProScan output"),
        ("Entry\tGO\nA\t5829\nB\tcytosol\n", "the GO column holds no id"),
        ("A\nB\n", "one column only"),
        (">A\nMKV\n", "no labels found"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(content), needs_dates=True)


def test_flat_files_give_evidence_codes(samples):
    path = samples / "uniprot/P62258.dat"
    assert len(pairs(path)) == path.read_text().count("DR   GO;") == 45
    assert read_labels(path).labels["evidence"].to_pylist().count("IDA") == path.read_text().count("; IDA:") > 0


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
