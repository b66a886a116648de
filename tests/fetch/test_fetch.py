import shlex
from types import SimpleNamespace

import pyarrow as pa
import pytest

from protfad_dist.biology.sequences import md5
from protfad_dist.cli import main
from protfad_dist.fetch import client
from protfad_dist.formats.domains import parse_domains, split_domains
from protfad_dist.formats.proteins.reader import usable_records
from protfad_dist.formats.structures import list_structures, read_chains
from protfad_dist.shards.reader import Data

SEARCH, MATCHES, OBO = "/uniprot/uniprotkb/search", "/matches/matches", "/go/go-basic.obo"
PROTEOME = ("--proteome", "UP000000625")


def busy(status, **headers):
    return lambda *_: (status, {name.replace("_", "-"): value for name, value in headers.items()}, b"")


def cut_off(status, headers, content):
    return status, {**headers, "Content-Length": len(content)}, content[: len(content) // 2]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "raw data"


@pytest.fixture
def fetch(out):
    return lambda *flags: main(["fetch", "--out", str(out), *map(str, flags)])


def sequences(path):
    return [(record["protein"], record["sequence"]) for record in usable_records([path])]


def domains(path):
    return sorted(tuple(row.values()) for row in pa.concat_tables(map(parse_domains, split_domains(path))).to_pylist())


def test_from_nothing_to_the_inputs_of_featurize(server, fetch, out, capsys):
    flags = (*PROTEOME, "--go", "--gaf", "ecoli", "--entries", "--matches", "--structures")
    assert fetch(*flags) == 0
    words = shlex.split(capsys.readouterr().out)
    assert words[4::2] == [
        "--proteins",
        "--ontology",
        "--labels",
        "--entries",
        "--interpro2go",
        "--domains",
        "--structures",
    ]
    assert all((out / path).exists() for path in words[5::2])
    known = {name: sequence for name, sequence in server.proteins.items() if name != "P00007"}
    assert sequences(out / "uniprot.tsv.gz") == list(server.proteins.items())
    assert domains(out / "matches.jsonl") == [(name, md5(seq), 2, 2, len(seq)) for name, seq in known.items()]
    assert sequences(out / "unscanned.fasta") == [("P00007", server.proteins["P00007"])]
    assert {file.names[0]: read_chains(file)[0].sequence for file in list_structures(out / "structures")} == known
    assert "P00007\tnot in AlphaFold DB" in (out / "no_structure.tsv").read_text()

    server.requests.clear()
    assert fetch(*flags) == 0
    assert [request[0] for request in server.requests] == ["/matches/info", "/alphafold/prediction/P00007"]


def test_the_command_that_fetch_prints_trains_on_experimental_labels(server, fetch, out, capsys):
    server.faults["/uniprot/uniprotkb/search"] = [None] * 4 + [
        lambda status, headers, content: (200, headers, content[:-9])
    ]
    assert fetch(*PROTEOME, "--go") == 0
    assert main([*shlex.split(capsys.readouterr().out)[1:], "--esm", "none", "--set", "tracking.enabled=false"]) == 0
    data = Data(out / "data")
    labels = [row for row in data.table("labels").to_pylist() if row["task"] != "annotation"]
    assert [row["term"] for row in labels] == ["GO:0000002"] * len(server.proteins)
    assert set(data.manifest.evidence.values()) == {"experimental"}


def test_a_query_stays_text(server, fetch):
    query = 'gene:"a&size=1#b" OR 100%, é'
    assert fetch("--query", query, "--swissprot") == 0
    assert [request[1]["query"] for request in server.requests] == [f"({query}) AND (reviewed:true)"] * 3


@pytest.mark.parametrize(
    "fault",
    [
        busy(503),
        busy(408),
        cut_off,
        lambda status, headers, content: (200, headers, content + b"Error encountered when streaming data.\n"),
        lambda status, headers, content: (200, headers, content[:-2]),
        lambda *_: (200, {}, b"<html>Maintenance</html>"),
    ],
)
def test_a_bad_page_is_asked_for_again(server, fetch, out, fault):
    server.faults[SEARCH] = [None, fault, fault]
    assert fetch(*PROTEOME) == 0
    assert sequences(out / "uniprot.tsv.gz") == list(server.proteins.items())


def test_retry_after_is_honoured(server, fetch, monkeypatch):
    waits = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=waits.append))
    server.faults[SEARCH] = [busy(429, Retry_After=7), busy(429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT")]
    assert fetch(*PROTEOME) == 0
    assert waits == [7, client.LONGEST_WAIT_SECONDS]


@pytest.mark.parametrize(("release", "requests"), [("1", 1), ("2", 4)])
def test_paging_resumes_unless_the_cursor_has_expired(server, fetch, out, release, requests):
    server.faults[SEARCH] = [None, None, *[busy(500)] * 3]
    assert fetch(*PROTEOME) == 1
    assert not (out / "uniprot.tsv.gz").exists()
    server.release, server.requests = release, []
    assert fetch(*PROTEOME) == 0
    assert (sequences(out / "uniprot.tsv.gz"), len(server.requests)) == (list(server.proteins.items()), requests)


def test_a_short_result_is_not_kept(server, fetch, out, capsys):
    server.faults[SEARCH] = [None, lambda status, headers, content: (status, {**headers, "Link": ""}, content)]
    assert fetch(*PROTEOME) == 1
    assert "6 of 7 entries" in capsys.readouterr().err
    assert not (out / "uniprot.tsv.gz").exists()
    assert fetch(*PROTEOME) == 0
    assert len(sequences(out / "uniprot.tsv.gz")) == 7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--query", "bad_field:1"], "'bad_field' is not a valid search field"),
        (["--query", "nothing"], "no entry for the query"),
        (["--proteome", "ecoli"], "such as UP000000625"),
        (["--gaf", "../x"], "species code"),
        (["--gaf", "NONE"], "status 404"),
        (["--matches"], "need --proteins"),
        ([], "nothing to fetch"),
    ],
)
def test_bad_usage_names_its_cause(fetch, capsys, flags, message):
    assert fetch(*flags) == 2
    assert message in capsys.readouterr().err


def test_a_folder_holds_one_query(fetch, capsys):
    assert (fetch(*PROTEOME), fetch("--swissprot")) == (0, 2)
    assert "another query" in capsys.readouterr().err


@pytest.mark.parametrize("changed", [False, True])
def test_a_download_resumes_unless_the_file_has_changed(server, fetch, out, changed):
    server.faults[OBO] = [cut_off, busy(500), busy(500)]
    assert fetch("--go") == 1
    half = len(server.files[OBO]) // 2
    if changed:
        server.files[OBO] = b"data-version: new\n" + server.files[OBO]
    assert fetch("--go") == 0
    assert server.requests[-1][2]["Range"] == f"bytes={half}-"
    assert (out / "go-basic.obo").read_bytes() == server.files[OBO]


def test_an_error_page_is_not_kept_as_a_release_file(server, fetch, out, capsys):
    server.files[OBO] = b"<html>Moved</html>"
    assert fetch("--go") == 1
    assert "not the expected file" in capsys.readouterr().err
    assert not list(out.glob("*go-basic*"))


def test_only_hashes_and_accessions_leave_and_only_when_asked(server, fetch, tmp_path):
    fasta = tmp_path / "own.faa"
    fasta.write_text(">../secret_gene\nMKWKWKWK\n>P00001\nMKW\n>copy\nmkw*\n")
    assert fetch("--proteins", fasta, "--go") == 0
    assert [request[0] for request in server.requests] == [OBO]
    assert fetch("--proteins", fasta, "--matches", "--structures") == 0
    assert server.asked(MATCHES)[0][3] == {"md5": [md5("MKWKWKWK").upper(), md5("MKW").upper()]}
    assert not any(word in str(server.requests) for word in ("secret", "copy", "MKW"))


def test_own_proteins_get_the_command_that_annotates_them(fetch, out, tmp_path, capsys):
    (fasta := tmp_path / "own.faa").write_text(">mine\nMKW\n")
    assert fetch("--proteins", fasta, "--matches") == 0
    words = shlex.split(capsys.readouterr().out)
    assert (words[1], words[-4:]) == ("predict", ["--proteins", str(fasta), "--domains", str(out / "matches.jsonl")])


def test_matches_go_in_hundreds_and_resume(server, fetch, out, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "CONNECTIONS", 1)
    server.proteins = {f"Q{number:05}": "MK" + "W" * number for number in range(1, 151)}
    fasta = tmp_path / "own.faa"
    fasta.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in server.proteins.items()))
    server.faults[MATCHES] = [None, *[lambda *reply: (200, {}, {"results": reply[2]["results"][1:]})] * 3]
    assert fetch("--proteins", fasta, "--matches") == 1
    assert not (out / "matches.jsonl").exists()
    with (out / ".matches.jsonl.journal").open("a") as journal:
        journal.write('{"release": "1", "md')
    assert fetch("--proteins", fasta, "--matches") == 0
    assert len(domains(out / "matches.jsonl")) == 150
    server.release = "2"
    assert fetch("--proteins", fasta, "--matches") == 0
    assert [len(request[3]["md5"]) for request in server.asked(MATCHES)] == [100, 50, 50, 50, 50, 100, 50]


def test_a_model_that_is_an_error_page_is_asked_for_again(server, fetch, out):
    server.faults["/alphafold/files/P00001"] = [lambda *_: (200, {}, b"<html>Busy</html>")]
    assert fetch(*PROTEOME, "--structures") == 0
    assert read_chains(*list_structures(out / "structures/P00001.pdb.gz"))[0].sequence == "MKW"
