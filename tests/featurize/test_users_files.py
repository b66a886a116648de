"""Files as pipelines and people leave them."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest
from xopen import xopen

from protfad_dist.common.errors import InputError
from protfad_dist.formats.structures import list_structures, read_chains
from protfad_dist.shards.reader import Data
from tests.featurize.building import A, B, C, build, by_id, labels_in, notes_of, saved, scan_row
from tests.helpers import protfad

GENBANK = f"""LOCUS       contig                    24 bp    DNA     linear   BCT 01-JAN-2026
FEATURES             Location/Qualifiers
     source          1..24
                     /db_xref="taxon:562"
     CDS             1..9
                     /locus_tag="tag1"
                     /protein_id="WP_000000001.1"
                     /product="a kinase"
                     /translation="{A}"
     CDS             complement(13..24)
                     /locus_tag="tag2"
     CDS             10..12
                     /locus_tag="tag3"
                     /pseudo
ORIGIN
        1 atgaaataaa aattaccatt tcat
//
"""


def domains_by_id(data):
    return {name: row["domains"] for name, row in by_id(data).items()}


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
def test_compression_is_told_by_content(compression):
    with xopen("input.txt", "w", format=compression, threads=0) as stream:
        stream.write(f">a\n{A}\n>b\n{B}\n")
    assert list(by_id(build(proteins=Path("input.txt")))) == ["a", "b"]
    assert list(by_id(build(proteins=saved(f"unpacked.{compression}", f">c\n{C}\n")))) == ["c"]
    with pytest.raises(InputError, match="cannot be read"):
        build(proteins=saved("cut", Path("input.txt").read_bytes()[:-12]))


def test_a_zip_archive_is_called_one():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("data/protein.faa", f">a\n{A}\n")
    with pytest.raises(InputError, match=r"is a zip archive; unpack it.*data/protein\.faa"):
        build(proteins=saved("dataset.zip", content.getvalue()))


def test_genbank_gives_each_coding_sequence_a_row():
    data = build(proteins=GENBANK, domains="Entry\tInterPro\ntag1\tIPR000001\n")
    rows = {row["protein"]: row for row in data.index.to_pylist()}
    assert {name: row["length"] for name, row in rows.items()} == {"WP_000000001.1": len(A), "tag2": 3, "tag3": 0}
    first = rows["WP_000000001.1"]
    assert (first["entries"], first["taxon"], first["description"]) == ([1], 562, "a kinase")
    assert data.sequences(data.index["length"].to_numpy().nonzero()[0])["sequence"].to_pylist() == [A, "MKW"]
    assert "pseudogene" in rows["tag3"]["notes"]


@pytest.mark.parametrize("proteins", [["bins"], ["bins/one.faa", "bins/two.faa"], ["bins/*.faa"]])
def test_each_genome_gets_the_domains_of_its_own_table(proteins, capsys):
    saved("bins/one.faa", f">g1\n{A}\n")
    saved("bins/one.gbk", GENBANK)
    saved("bins/two.faa", f">g1\n{B}\n>g2\n{C}\n")
    tables = [saved(f"{name}.domains.tsv", f"g1\tIPR00000{number}\n") for number, name in enumerate(["two", "one"], 1)]
    quiet = ["--esm", "none", "--set", "tracking.enabled=false"]
    assert protfad("featurize", "--data", "out", "--proteins", *proteins, "--domains", *tables, *quiet) == 0
    assert [(name, row["domains"], row["file"]) for name, row in by_id(Data("out")).items()] == [
        ("g1", "IPR000002", "one.faa"),
        ("g1_2", "IPR000001", "two.faa"),
        ("g2", "", "two.faa"),
    ]
    assert "1 proteins have the id of an earlier, different sequence" in capsys.readouterr().err


def test_an_id_that_several_proteins_have_joins_none_of_them():
    data = build(
        proteins=f">g1\n{A}\n>g1\n{B}\n>g2\n{C}\n",
        domains="g1\tIPR000001\ng2\tIPR000002\n",
        labels="g1\tkinase\ng2\tpore\n",
    )
    assert domains_by_id(data) == {"g1": "", "g1_2": "", "g2": "IPR000002"}
    assert labels_in(data, "class") == {("g2", "pore")}
    assert notes_of(data).count("such as 'g1', belong to several proteins") == 2
    assert "domains not used: several proteins have this id" in by_id(data)["g1_2"]["notes"]


@pytest.mark.parametrize(
    ("ours", "theirs", "joins"),
    [
        ("ENSP00000000001.4", "ENSP00000000001", True),
        ("NP_000001", "NP_000001.2", True),
        ("NP_000001.1", "ref|NP_000001.2|", True),
        ("P12345", "UniProtKB:P12345", True),
        ("gnl|lab|tag1", "tag1", True),
        ("x1 gene:ENSG1.1 transcript:ENST1.1", "ENST1", True),
        ("AT1G01010.1", "AT1G01010.2", False),  # isoforms
        ("eco:b0001", "sen:b0001", False),
        (f"t1.1\n{C}\n>t1.2", "t1", False),
    ],
)
def test_ids_join_across_a_version_or_a_prefix_where_that_is_safe(ours, theirs, joins):
    data = build(proteins=f">other\n{B}\n>{ours}\n{A}\n", labels=f"other\tpore\n{theirs}\tkinase\n")
    assert ("kinase" in {term for _, term in labels_in(data, "class")}) == joins
    assert (theirs in notes_of(data)) != joins


def test_a_row_of_no_protein_is_counted():
    data = build(proteins=f">a\n{A}\n", labels="5S rRNA\tGO:0000001\na\tGO:0000002\n")
    assert labels_in(data, "go") == {("a", "GO:0000002")}
    assert "1 of its 2 ids name no input protein, such as '5S rRNA'" in notes_of(data)


@pytest.mark.parametrize("text", ["Sequence unavailable", "No peptide sequence found", "N/A", "None"])
def test_words_in_place_of_a_sequence_are_no_protein(text):
    row = by_id(build(proteins=f">a\n{A}\n>b\n{text}\n"))["b"]
    assert (row["status"], row["notes"]) == ("rejected", f"the record has no sequence, only the words {text!r}")


def test_a_dot_is_a_stop_except_in_an_alignment():
    data = build(proteins=f">stop\n{A}.{B}.\n>aligned\n{A}..{C}--\n", domains=scan_row("x", f"{A}X{B}", 1))
    assert [(row["length"], row["domains"]) for row in by_id(data).values()] == [(47, "IPR000001"), (46, "")]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (f">a\n{A}>b\n{B}\n", ["a", "b"]),  # `cat` of a file without a last line end
        (f">a\n{A}\n>b\n>b\nACGTACGTACGTACGT\n>c\n{C}\n", ["a", "b", "b_2", "c"]),
        (f"protein\tsequence\nprotein\t{A}\n#7\t{B}\n# a remark\nprotein\tsequence\n", ["protein", "#7"]),
        (f'id\tsequence\tnote\na\t{A}\t"wide\nb\t{B}\t\nc\t{C}\tpore of 5"\n', ["a", "b", "c"]),
    ],
)
def test_no_record_vanishes(content, ids):
    assert list(by_id(build(proteins=content))) == ids


def test_ids_in_another_encoding_stay_distinct():
    data = build(proteins=saved("latin.faa", f">gène\n{A}\n>gêne\n{B}\n".encode("latin-1")))
    assert list(by_id(data)) == [r"g\xe8ne", r"g\xeane"]
    assert "not UTF-8" in notes_of(data)


def test_scans_without_interpro_entries_say_what_to_run():
    fasta = "".join(f">p{number}\n{A}{'W' * number}\n" for number in range(5))
    rows = [scan_row(f"p{number}", A + "W" * number, 1).rsplit("\t", 2)[0] + "\n" for number in range(5)]
    with pytest.raises(InputError, match=r"no InterPro column.*InterPro lookup"):
        build(proteins=fasta, domains="".join(rows))
    assert "gives InterPro entries to 0 of 5" in notes_of(build(proteins=fasta, domains=rows[0]))
    with pytest.raises(InputError, match=r"HMMER.*Pfam.*Run InterProScan"):
        build(proteins=fasta, domains="# target name        accession   tlen query name\nPkinase PF00069.28 264 p1\n")


def test_structures_join_by_their_folder_or_their_sequence(proteome):
    files = list_structures(proteome / "structures")[:3]
    sequences = [read_chains(file)[0].sequence for file in files]
    names = ["one/ranked_0.pdb", "two_a_kinase_unrelaxed_rank_001_alphafold2_ptm_model_3_seed_000.pdb", "job7.pdb"]
    Path("models/one").mkdir(parents=True)
    for file, name in zip([*files, files[0]], [*names, "one/ranked_1.pdb"], strict=True):
        shutil.copy(file.path, f"models/{name}")
    fasta = ">one\n{}\n>two a kinase\n{}\n>three\n{}\n".format(*sequences)
    data = build(proteins=fasta, structures=Path("models"))
    assert [row["structure_residues"] for row in by_id(data).values()] == list(map(len, sequences))
    assert "2 of 4 files in models are joined by their sequence" in notes_of(data)
    alone = by_id(build(structures=Path("models/one")))
    assert [(name, row["notes"]) for name, row in alone.items()] == [("one", "")]
