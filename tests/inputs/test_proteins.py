import hashlib

import pyarrow as pa
import pytest
from Bio import SeqIO, SwissProt
from hypothesis import given
from hypothesis import strategies as st

from protfad_dist.common.errors import InputError
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.formats.proteins.records import SCHEMA, Record, to_batch


def read(path):
    return pa.Table.from_batches(read_proteins(path), SCHEMA).to_pylist()


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("../benchmark/nrPDB-EC_test_sequences.fasta", 151, None),
        ("crlf.fasta", 3, "gi|2781234|pdb|1JLY|B"),
        ("duplicate_ids_mgnify.faa", 104, None),
        ("globins_lowercase_space_after_gt.fasta", 630, "BAHG_VITSP"),
        ("long_header.fasta", 3, "A0B5N6"),
        ("mixed_case.fasta", 12, "P00193"),
        ("prodigal_trailing_star.faa", 145, None),
        ("redundant_and_duplicate_ids.fasta", 8, "Q97R95"),
        ("selenocysteine_ecoli.faa", 3, None),
    ],
)
def test_real_fasta_equals_biopython(samples, name, count, first):
    records, oracle = read(samples / "fasta" / name), list(SeqIO.parse(samples / "fasta" / name, "fasta"))
    assert len(records) == count
    assert [record["sequence"] for record in records] == [str(other.seq).upper().rstrip("*") for other in oracle]
    assert records[0]["protein"] == (first or oracle[0].id)
    assert sum("final * removed" in record["repairs"] for record in records) == (58 if "prodigal" in name else 0)


def test_every_letter(samples):
    (record,) = read(samples / "fasta/all_letters_UOBZJ.fasta")
    assert record["sequence"] == "ABCDEFGHIXKLMNOPQRSTUVWXYZXABCDEFGHIXKLMNOPQRSTUVWXYZ"
    assert len(record["repairs"]) == 4


def test_headers(write):
    text = ">sp|P12345-2|AATM_RABIT Aminotransferase OX=9986 GN=X\nMKV\n>gi|4959044|gb|AAD34209.1|AF069992_1\nMK\n>\nMV"
    uniprot, ncbi, nameless = read(write(text))
    assert (uniprot["protein"], uniprot["taxon"]) == ("P12345-2", 9986)
    assert uniprot["aliases"] == ["sp|P12345-2|AATM_RABIT", "AATM_RABIT"]
    assert uniprot["description"] == "Aminotransferase OX=9986 GN=X"
    assert ncbi["aliases"] == ["AAD34209.1", "gi_4959044_gb_AAD34209.1_AF069992_1"]
    assert (nameless["protein"], len(nameless["repairs"])) == ("line_5", 1)


def test_aliases_hold_each_form_that_a_scan_may_have_seen():
    (record,) = to_batch([Record("p", "MK*JV*")]).to_pylist()
    assert (record["sequence"], record["md5"]) == ("MKXXV", md5("MKXXV"))
    assert {md5(form) for form in ("MKJV", "MKXJVX", "MK*JV", "MKXJV", "MKXV")} <= set(record["aliases"])


def test_a_bad_record_is_kept_with_its_problem(write):
    titin = "MKVL" * 9000
    text = f">empty\n>odd\nMK@V\n>ß\nMKß\n>dna\nATGGCGTACGTTAGC\n>huge\n{titin * 3}\n"
    text += f">titin\n{titin}\n>silk\n{'GAGAGT' * 9}"
    *bad, long, silk = read(write(text))
    for record, cause in zip(bad, ["empty", "'@'", "'ß'", "DNA", "108,000 residues"], strict=True):
        assert cause in record["problem"]
        assert record["sequence"] == ""
    assert (long["sequence"], silk["problem"]) == (titin, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [("ips5/nucleotide_5.69/input.fna", "'Bob' is DNA or RNA"), ("uniprot/yeast_old_columns.xlsx", "no sequences")],
)
def test_real_files_without_proteins(samples, name, message):
    with pytest.raises(InputError, match=message):
        read(samples / name)


def test_residues_above_the_first_header_are_not_dropped(write):
    with pytest.raises(InputError, match="line 1: residues come before"):
        read(write("MKVL" * 15 + "\n>b\nMKV\n"))


@given(st.lists(st.text("DEFHIKLMPQRSVWY", min_size=1), min_size=1, max_size=20), st.integers(1, 70), st.booleans())
def test_wrapping_case_and_line_ends_change_nothing(tmp_path_factory, sequences, width, lower):
    lines = []
    for number, sequence in enumerate(sequences):
        text = sequence.lower() if lower else sequence
        lines += [f">p.{number} x", *(text[at : at + width] for at in range(0, len(text), width)), ""]
    path = tmp_path_factory.getbasetemp() / "wrapped"
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert [(r["protein"], r["sequence"]) for r in read(path)] == [(f"p.{n}", s) for n, s in enumerate(sequences)]


@pytest.mark.parametrize("name", ["F2CXE6_trembl.dat", "P62258.dat", "multi_entry_old.dat"])
def test_flat_files_equal_biopython(samples, name):
    with (samples / "uniprot" / name).open() as stream:
        oracle = list(SwissProt.parse(stream))
    for record, other in zip(read(samples / "uniprot" / name), oracle, strict=True):
        assert [record["protein"], *record["aliases"]] == [*other.accessions, other.entry_name]
        assert (record["sequence"], record["taxon"]) == (other.sequence, int(other.taxonomy_id[0]))
        assert record["domains"] == [int(link[1][3:]) for link in other.cross_references if link[0] == "InterPro"]
        go = [link[1] for link in other.cross_references if link[0] == "GO"]
        assert [term for term in record["terms"] if term.startswith("GO:")] == go
        assert len(record["terms"]) - len(go) == other.description.count("EC=")


def test_a_flat_file_cut_short(samples, write):
    with pytest.raises(InputError, match="cut short"):
        read(write((samples / "uniprot/P62258.dat").read_bytes()[:-100]))


def test_a_real_export(samples):
    records = read(samples / "uniprot/rest_search_new_columns.tsv")
    actin = records[0]
    assert (len(records), actin["protein"], len(actin["sequence"]), actin["aliases"]) == (
        24,
        "Q6QAQ1",
        375,
        ["ACTB_PIG"],
    )
    assert 4000 in actin["domains"]


def test_an_export_with_old_headers(write):
    header = "Entry\tOrganism ID\tCross-reference (InterPro)\tEC number\tGene ontology (molecular function)\tSequence\n"
    good, odd = read(
        write(header + "P1\t9606\tIPR000001;IPR000020;\t1.1.1.n2; 3.2.-.-\tx [GO:0000001]\tMKV\nP2\t\t\t\tGO:12\tMV")
    )
    assert (good["taxon"], good["domains"], good["terms"]) == (9606, [1, 20], ["GO:0000001", "1.1.1.n2", "3.2.-.-"])
    assert (odd["taxon"], odd["terms"]) == (None, [])
    assert "'GO:12'" in odd["repairs"][0]
