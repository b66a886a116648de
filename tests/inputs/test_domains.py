import json
import pickle
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protfad_dist.common.errors import InputError
from protfad_dist.formats.domains import SCHEMA, merge_matches, parse_domains, split_domains
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.terms import accession, entry_number
from protfad_dist.formats.text import files

MD5 = "0123456789abcdef" * 2


def read(path):
    table = pa.concat_tables([SCHEMA.empty_table(), *map(parse_domains, split_domains(path))])
    return [tuple(row.values()) for row in table.to_pylist()]


def matches(path):
    return {(protein, *place) for protein, _, *place in read(path) if place[0]}


def scan_row(protein="P1", start="5", end="90", entry="IPR000123"):
    return (
        "\t".join([protein, MD5.upper(), "99", "Pfam", "PF1", '5" end', start, end, "-", "T", "01-02-2020", entry])
        + "\n"
    )


@pytest.mark.parametrize(
    "name",
    [
        *(f"ips5/{name}.tsv" for name in ("agat", "conekt_hand_edited", "mgnify_genome", "mgnify_goslim")),
        *(f"ips5/{run}/run.tsv" for run in ("ash_5.30", "ecoli_k12", "nucleotide_5.69", "reference_2024")),
        *("ips5/webservice/emboss_001.tsv", "ips6/2025-10/run.tsv", "ips6/alpha_2025-06/run.tsv"),
        "ips6/prerelease_2024_pfam.tsv",
    ],
)
def test_real_scans_equal_a_plain_split(samples, monkeypatch, name):
    monkeypatch.setattr(files, "BLOCK_BYTES", 30_000)
    cells = [line.split("\t") for line in (samples / name).read_text().splitlines() if "sequence_md5" not in line]
    expected = [
        (c[0], c[1].lower(), int(c[11][3:]), int(c[6]), int(c[7])) for c in cells if c[11:12] not in ([], ["-"], [""])
    ]
    rows = read(samples / name)
    assert expected
    assert [row for row in rows if row[2]] == expected
    assert {row[0] for row in rows} == {c[0] for c in cells}


@pytest.mark.parametrize(
    ("tsv", "other"),
    [
        ("ips5/ash_5.30/run.tsv", "ips5/ash_5.30/run.xml"),
        ("ips5/nucleotide_5.69/run.tsv", "ips5/nucleotide_5.69/run.xml"),
        ("ips5/nucleotide_5.69/run.tsv", "ips5/nucleotide_5.69/run.json"),
    ],
)
def test_a_run_gives_the_same_matches_in_every_format(samples, tsv, other):
    assert matches(samples / other) == matches(samples / tsv) != set()


@pytest.mark.parametrize(
    ("scan", "fasta"),
    [
        ("ips5/ash_5.30/run.xml", "ips5/ash_5.30/proteins.fasta"),
        ("ips5/ecoli_k12/run.tsv", "ips5/ecoli_k12/proteins.faa"),
        ("ips5/reference_2024/run.tsv", "ips5/reference_2024/proteins.fasta"),
        ("ips5/webservice/emboss_001.tsv", "ips5/webservice/emboss_001.faa"),
        ("ips6/2025-10/one_record.jsonl", "ips6/2025-10/proteins.faa"),
        ("ips6/alpha_2025-06/run.tsv", "ips6/alpha_2025-06/proteins.faa"),
    ],
)
def test_scans_join_their_input_by_md5(samples, scan, fasta):
    records = pa.Table.from_batches(read_proteins(samples / fasta)).to_pylist()
    assert {row[1] for row in read(samples / scan)} <= {key for r in records for key in [r["md5"], *r["aliases"]]}


def test_real_json_and_version_6_gff(samples):
    path = samples / "ips5/desktop_5.69.json"
    assert matches(path) == {
        (xref["id"], int(match["signature"]["entry"]["accession"][3:]), place["start"], place["end"])
        for result in json.loads(path.read_text())["results"]
        for xref in result["xref"]
        for match in result["matches"]
        for place in match["locations"]
        if match["signature"]["entry"]
    }
    path = samples / "ips6/alpha_2025-06/run.gff3"
    rows = [line.split("\t") for line in path.read_text().splitlines() if "InterPro:IPR" in line]
    assert (
        matches(path) == {(c[0], int(c[8].split("InterPro:IPR")[1][:6]), int(c[3]), int(c[4])) for c in rows} != set()
    )


def test_other_real_sources(samples):
    assert read(samples / "interpro/protein2ipr.dat")[0] == ("A0A000", None, 4839, 41, 381)
    hashed = "019E72422B4EBA0F352981C70C23F123"
    assert read(samples / "interpro/matches_api_batch.json")[0] == (hashed, hashed.lower(), 43519, 6, 107)
    gff = samples / "ips5/klebsormidium_2022_headless.gff3"
    assert read(gff)[0] == ("kfl00063_0090_v1.1", "4a9d57d71a755d8530879de3c58a2545", 1357, 99, 184)
    assert sum(row[2] > 0 for row in read(gff)) == gff.read_text().count("InterPro:IPR")
    yeast = read(samples / "uniprot/yeast_old_columns.xlsx")
    assert (yeast[0], len({row[0] for row in yeast})) == (("P12688", None, 961, 0, 0), 6729)
    assert ("P62258", 308, 0, 0) in matches(samples / "uniprot/P62258.dat")


def test_jsonl_has_an_envelope_on_each_line(samples, write):
    line = (samples / "ips6/2025-10/one_record.jsonl").read_text().strip()
    found = matches(write(f"{line}\n{line.replace('A0A009H451', 'B')}\n", "scan.gz"))
    assert found == {
        (f"tr|{n}|{n}_9GAMM", 6528, *span) for n in ("A0A009H451", "B") for span in ((153, 264), (155, 267))
    }


def test_the_api_tells_unknown_from_empty(write):
    results = [{"md5": "A" * 32, "found": False, "matches": []}, {"md5": "B" * 32, "found": True, "matches": []}]
    assert read(write(json.dumps({"results": results}))) == [("B" * 32, "b" * 32, 0, 0, 0)]


def test_version_6_xml(write):
    match = '<match><signature ac="PF1"><entry ac="IPR000007"/></signature><locations><location start="2" end="9"/>'
    protein = f'<protein><sequence md5="{MD5.upper()}">M</sequence><xref id="a"/><xref id="b"/><matches>{match}'
    text = f"<results>{protein}</locations></match></matches></protein></results>"
    assert read(write(text)) == [("a", MD5, 7, 2, 9), ("b", MD5, 7, 2, 9)]


def test_gff_of_nucleotide_runs_counts_residues(write):
    five = f"""##gff-version 3
        c provided_by_user nucleic_acid 1 366 . + . md5={"f" * 32};ID=c
        c getorf ORF 1 366 . + . md5={"f" * 32};ID=orf_c_1_366
        c getorf polypeptide 1 122 . + . md5={MD5};ID=pep_c_1_366
        c Pfam protein_match 4 30 . + . Name=PF1;Dbxref="InterPro:IPR000007","KEGG:1"
        ##FASTA"""
    six = """##gff-version 3.1.26
        ##sequence-region c 1 400
        c esl-translate CDS 11 310 . + 0 ID=c_orf2
        c InterPro-N polypeptide_domain 20 100 . + 0 Name=x;Parent=c_orf2;Dbxref=InterPro:IPR000007;Dbxref=Pfam:PF1
        ##sequence-region empty 1 40
        ##FASTA"""
    five, six = ("\n".join("\t".join(line.split()) for line in text.splitlines()) for text in (five, six))
    assert ("pep_c_1_366", MD5, 7, 4, 30) in read(write(five))
    assert (matches(write(six)), read(write(six))[-1]) == ({("c_orf2", 7, 4, 30)}, ("empty", None, 0, 0, 0))


def test_proteins_without_entries_are_seen_once(write):
    text = scan_row("A", entry="-") * 2 + scan_row("B", "5.0") + scan_row("A", entry="NULL")
    assert read(write(text)) == [("B", MD5, 123, 5, 90), ("A", MD5, 0, 0, 0)]
    assert read(write("")) == []


def test_own_tables(write):
    assert read(write("Protein,Start,End,InterPro\nA,3,9,IPR000001\nB,,,ipr000002\n")) == [
        ("A", None, 1, 3, 9),
        ("B", None, 2, 0, 0),
    ]
    assert matches(write("A\tIPR000001;IPR000002;\nB\t\n")) == {("A", 1, 0, 0), ("A", 2, 0, 0)}


def test_chunks_travel_and_know_their_lines(write, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    chunks = [pickle.loads(pickle.dumps(chunk)) for chunk in split_domains(write(scan_row() * 100 + scan_row(end="x")))]
    assert sum(len(parse_domains(chunk)) for chunk in chunks[:-1]) == chunks[-1].line - 1 > 80
    with pytest.raises(InputError, match="line 101: 'x' is not a position"):
        parse_domains(chunks[-1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (scan_row() + scan_row()[:50], "line 2: .* cut short"),
        (scan_row() + scan_row(entry="IPR0001"), "line 2: 'IPR0001' is not an InterPro accession"),
        (scan_row(start="91"), "line 1: .* starts after its end"),
        ("A\tIPR000001\tx\tPF1\tn/a\t9\nA\tIPR000001\tx\tPF1\t1\t9\n", "line 1: the match has no start"),
        (">P1\nMKV\n", "no InterPro matches found"),
        ('{"results": [{"md5": "a", "matches": [', "cut short"),
        ('{"error": "busy"}', "no 'matches' field"),
        ('{"results": [' + " " * 70_000 + "[" * 50_000, "nested more than"),
        ("<results><protein>", "cut short"),
        ("<html><body/></html>", "XML, but not InterProScan"),
        ("<results>" + "<a>" * 5000, "broken"),
        ("##gff-version 3\nc\tx\tgene\t1\t9\t.\t+\t.\tID=g\n", "line 2: this is a genome annotation"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused_with_their_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_accessions():
    assert (accession(123), entry_number("IPR000123")) == ("IPR000123", 123)


def plain_merge(rows):
    groups = defaultdict(list)
    for owner, entry, start, end in sorted(row for row in rows if row[1]):
        spans = groups[owner, entry]
        if start and spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        elif start:
            spans.append([start, end])
    merged = [(*key, *span) for key, spans in groups.items() for span in spans or [(0, 0)]]
    return sorted(merged, key=lambda row: (row[0], not row[2], row[2], row[3], row[1]))


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (2, 3, 12, 4)]), max_size=40), st.sampled_from([1, 2**59]))
def test_merging_equals_a_plain_loop(drawn, spread):
    rows = [(owner * spread, entry, start, start and start + length) for owner, entry, start, length in drawn]
    merged = merge_matches(*np.array(rows, np.int64).reshape(-1, 4).T)
    assert list(zip(*(column.tolist() for column in merged), strict=True)) == plain_merge(rows)
