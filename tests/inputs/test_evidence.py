"""Tables that other tools make: SIFTS, STRING links, homology hits and predictions."""

import pyarrow as pa
import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.formats.hits import read_hits
from protfad_dist.formats.links import Links
from protfad_dist.formats.predictions import read_predictions
from protfad_dist.formats.sifts import read_sifts
from protfad_dist.formats.text import files

LINKS = "protein1 protein2 neighborhood combined_score\n4932.YA.1 4932.YB 0 900\n4932.YA.1 4932.YC 5 150\n"
ALIASES = "#string_protein_id\talias\tsource\n4932.YA.1\tP00001\tAC\n"
ALIASES += "4932.YA.1\tP00002\tAC\n4932.YB\tQ00003\tAC\n4932.YB\ta b\tx\n"


def rows(table):
    return sorted(tuple(row.values()) for row in table.to_pylist())


def test_sifts(samples, write):
    path = samples / "sifts/pdb_chain_uniprot.tsv"
    assert rows(read_sifts(path)) == sorted({tuple(line.split("\t")[:3]) for line in path.read_text().splitlines()[2:]})
    assert rows(read_sifts(write("PDB,CHAIN,SP_PRIMARY\n1E10,NA,P1\n"))) == [("1e10", "NA", "P1")]


def partners(links, aliases, training, proteins):
    found = Links(links, aliases, pa.chunked_array([training])).of(pa.array(proteins, pa.string()))
    return [(a, b, round(score, 6)) for a, b, score in rows(found)]


@pytest.mark.parametrize("block_bytes", [1 << 20, 40])
def test_links(write, monkeypatch, block_bytes):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    links, aliases = write(LINKS), write(ALIASES, "aliases")
    assert partners(links, None, ["YB", "4932.YC"], ["YA.1"]) == [("YA.1", "4932.YC", 0.15), ("YA.1", "YB", 0.9)]
    assert partners(links, None, ["YA.1"], ["YA.1", "YC", "new"]) == [("YC", "YA.1", 0.15)]
    assert partners(links, aliases, ["Q00003"], ["P00001", "P00002"]) == [
        ("P00001", "Q00003", 0.9),
        ("P00002", "Q00003", 0.9),
    ]
    assert partners(links, None, ["YB"], []) == []
    assert partners(write("a\tb\t0.5\nb\ta\t0.25\n", "own"), None, ["a", "b"], ["b"]) == [("b", "a", 0.5)]
    with pytest.raises(InputError, match=r"such as P00001; its ids look like 4932\.YA\.1.*link_aliases"):
        partners(links, None, ["P00001"], [])
    with pytest.raises(InputError, match="links no training protein"):
        partners(write("protein1 protein2 combined_score\n", "empty"), None, ["P00001"], [])


@pytest.mark.parametrize(
    "content",
    [
        "q\tsp|P1|X\t50.0\t9\t1\t0\t1\t9\t1\t9\t1e-9\t80.5\n",
        "q\tP1\t0.500\t9\t1\t0\t1\t9\t1\t9\t1e-9\t80.5\textra\n",
        "q\tP1\t50\t80.5\n",
        "bitscore;qseqid;sseqid;pident\n80,5;q;P1;50,0\n",
        "# BLASTP\n# Fields: query id, subject id, evalue, bit score, % identity\n# 1 hits\nq\tP1\t0\t80.5\t50\n",
    ],
)
def test_hits(write, content):
    assert rows(read_hits(write(content))) == [("q", "P1", 0.5, 80.5)]


def test_hits_in_unknown_columns_are_not_guessed(write):
    assert len(read_hits(write(""))) == 0
    with pytest.raises(InputError, match="5 columns and no header"):
        read_hits(write("q\tt\t50\t1e-9\t80\n"))


@pytest.mark.parametrize(
    "content",
    [
        "T1\tGO:0000001\t0.5\nT2 GO:0000002  1\n",
        "AUTHOR us\nMODEL 1\nKEYWORDS homolog, de novo prediction.\nT1 GO:0000001 0.50\nT2 GO:0000002 1.00\nEND\n",
        "protein\tname\tterm\tscore\nT1\ttwo words\tGO:0000001\t5e-1\nT2\t\tGO:0000002\t1\n",
        "### made by a tool\nProtein,GO_term/EC_number,Score\nT1,GO:0000001,0.5\nT2,GO:0000002,1\n",
        "T1;GO:0000001;0,5\nT2;go:0000002;1\n",
    ],
)
def test_predictions(write, content):
    assert rows(read_predictions(write(content))) == [("T1", "GO:0000001", 0.5), ("T2", "GO:0000002", 1.0)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("T1\tGO:0000001\t0.5\nT1\tGO:0000002\t55\n", "line 2: '55.0' is not a score from 0 to 1"),
        ("T1\tGO:0000001\tnan\n", "line 1: 'nan' is not a score"),
        ("T1,GO:0000001,0,5\n", "decimal comma"),
        ("AUTHOR us\nMODEL 1\nT1 GO:0000001 0.50\nMODEL 2\nEND\n", "2 MODEL sections"),
    ],
)
def test_bad_predictions(write, content, message):
    with pytest.raises(InputError, match=message):
        read_predictions(write(content))


def test_real_predictions(samples):
    cafa = read_predictions(samples / "cafa/ateam_1_9606_go.txt")
    assert (len(cafa), rows(cafa[:1])) == (43, [("T96060020120", "GO:0008270", pytest.approx(0.8))])
    example = read_predictions(samples / "cafa/cafaeval/predictions/pred_1.tsv")
    assert (len(example), rows(example[:1])) == (504, [("T_33", "IDPO:00501", pytest.approx(0.06))])
