import gzip
import io
import pickle
import random
import tarfile
from pathlib import PurePath

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protfad_dist.common.errors import InputError
from protfad_dist.formats.structures import list_structures, listing, place, read_chains
from protfad_dist.formats.structures.names import file_names

COLABFOLD = "cf_test_a_unrelaxed_rank_001_alphafold2_multimer_v3_model_1_seed_000.pdb.gz"


def residues(length, seed=0):
    return "".join(random.Random(seed).choices("ACDEFGHIKLMNPQRSTVWY", k=length))


def pdb(sequence, positions=None, chain="A", y=0.0):
    """A straight chain, in which x / 3.8 is the position of a residue."""
    names = gemmi.expand_one_letter_sequence(sequence, gemmi.ResidueKind.AA)
    return "".join(
        f"ATOM  {at:5}  CA  {names[at]} {chain}{at + 1:4}    {3.8 * at:8.3f}{y:8.3f}   0.000  1.00  0.00           C\n"
        for at in positions or range(len(sequence))
    )


@pytest.mark.parametrize(
    ("name", "lengths", "start"),
    [
        ("1A8O.cif", [70], "MDIRQGPKEPFR"),
        ("1A8O_mse_waters.pdb", [70], "MDIRQGPKEPFR"),
        ("1BJP.cif.gz", [62, 62, 58, 60, 62], "PIAQIHILEGRS"),
        ("1GBT.cif.gz", [223], "IVGGYTCGANTV"),
        ("1LCD.cif.gz", [51], "MKPVTLYDVAEY"),
        ("1LCD.pdb.gz", [51], "MKPVTLYDVAEY"),
        ("1S3P-A_headerless.pdb", [109], "SMTDLLSAEDIK"),
        ("1lzh.pdb.gz", [129, 129], "KVFGRCELAAAM"),
        ("1orc.pdb", [64], "QRITLKDYAMRF"),
        ("3JQH.cif", [23], "PEKSKLQEIYQE"),
        ("AF-Q6QAQ1-F1-model_v4.pdb", [375], "MDDDIAALVVDN"),
        ("Q8IWZ4.pdb.gz", [224], "MSRRIIVGTLQR"),
        (COLABFOLD, [648, 923, 393], "MEHIQGAWKTIS"),
        ("d1asha_.ent.gz", [147], "ANKTRELCMKSL"),
        ("pdb1gdr.ent", [105], "MRLFGYARVSTS"),
    ],
)
def test_real_chains(samples, name, lengths, start):
    chains = read_chains(*list_structures(samples / "structure" / name))
    assert [chain.coords.shape for chain in chains] == [(length, 3) for length in lengths]
    assert chains[0].sequence.startswith(start)
    assert np.median(np.linalg.norm(np.diff(chains[0].coords, axis=0), axis=1)) == pytest.approx(3.8, abs=0.05)


@pytest.mark.parametrize(("name", "chain"), [("1BJP.cif.gz", "C"), ("3JQH.cif", "A"), ("1GBT.cif.gz", "A")])
def test_residues_land_where_the_entry_numbers_them(samples, name, chain):
    structure = gemmi.read_structure(str(samples / "structure" / name))
    polymer = structure[0][chain].get_polymer()
    sequence = gemmi.one_letter_code([item.split(",")[0] for item in structure.get_entity_of(polymer).full_sequence])
    placed = place(list_structures(samples / "structure" / name), f"{name[:4]}-{chain}", sequence)
    assert placed.index.tolist() == [residue.label_seq - 1 for residue in polymer.first_conformer()]


def test_rna_has_no_protein(samples):
    files = list_structures(samples / "structure/4p5j.cif.gz")
    with pytest.raises(InputError, match="no protein chain"):
        read_chains(*files)
    assert "no protein chain" in place(files, "x", "MKV").note


def test_full_atom_models(samples):
    files = list_structures(samples / "structure/alphafold_ecoli")
    placed = place(files[::-1], "P0A6D7", read_chains(files[0])[0].sequence)
    assert (len(files), files[0].names[0], placed.note, len(placed.index)) == (10, "P0A6D7", "", 173)


@given(st.integers(0, 1000), st.integers(0, 20), st.integers(30, 60), st.integers(1, 25))
def test_missing_residues_leave_the_rest_in_place(tmp_path_factory, seed, first, gap, width):
    sequence, seen = residues(120, seed), [*range(first, gap), *range(gap + width, 110)]
    path = tmp_path_factory.getbasetemp() / "gapped.pdb"
    path.write_text(pdb(sequence, seen))
    placed = place(list_structures(path), "p", sequence)
    assert placed.index.tolist() == seen == np.rint(placed.coords[:, 0] / 3.8).tolist()
    assert f"aligned to {len(seen)} of 120" in placed.note


def test_a_gap_beside_a_repeat_is_put_at_the_break(write):
    sequence, seen = residues(30) + "G" * 8 + residues(30, 1), [*range(33), *range(36, 68)]
    assert place(list_structures(write(pdb(sequence, seen))), "p", sequence).index.tolist() == seen


def test_tags_and_mutations(write):
    sequence = "PP" + residues(80)
    built = "MGSSHHHHHH" + sequence[2:40] + ("W" if sequence[40] != "W" else "A") + sequence[41:]
    placed = place(list_structures(write(pdb(built))), "p", sequence)
    assert placed.coords[placed.index == 40, 0] == pytest.approx([3.8 * 48])
    assert "different" in placed.note


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (residues(100), residues(100, 1)),
        (residues(30_000), residues(25, 1)),
        (residues(100), residues(100)[10:16]),
        (residues(100), "".join("W" if at % 4 == 0 else letter for at, letter in enumerate(residues(100)))),
        (residues(100), "X" * 100),
    ],
    ids=["unrelated", "in titin", "peptide", "homologue", "unknown"],
)
def test_another_sequence_is_never_used(write, ours, theirs):
    placed = place(list_structures(write(pdb(theirs))), "p", ours)
    assert (placed.coords.shape, len(placed.index)) == ((0, 3), 0)
    assert "another sequence" in placed.note


@pytest.mark.parametrize(("protein", "y"), [("1ABC-B", 1), ("1abc.B", 1), ("1ABC_A", 0), ("P1", 2)])
def test_the_named_chain_wins_and_else_the_fullest(write, protein, y):
    sequence = residues(50)
    text = pdb(sequence, range(40)) + pdb(sequence, range(45), "B", 1) + pdb(sequence, None, "C", 2)
    assert set(place(list_structures(write(text)), protein, sequence).coords[:, 1]) == {y}


def test_ions_and_free_amino_acids_are_not_residues(write):
    ligands = "HETATM   90  CA  GLU A 201       1.000   1.000   1.000\n"
    ligands += "HETATM   91 CA    CA A 202       2.000   1.000   1.000\n"
    assert read_chains(*list_structures(write(pdb(residues(20)) + "TER\n" + ligands)))[0].sequence == residues(20)


def test_bad_files_become_notes(write):
    sequence = residues(20)
    for number, content in enumerate([b"", b"data_x\nloop_\n_a.b\n_a.c\n1\n", b"\x1f\x8bbroken", b"\xff\x00" * 50]):
        folder = write(content, f"models/{number}.pdb").parent
    for file in list_structures(folder):
        assert place([file], "p", sequence).note.startswith(file.label)
    write(pdb(sequence), "models/deep/without_suffix")
    write("{}", "models/scores.json")
    assert (len(list_structures(folder)), place(list_structures(folder), "p", sequence).note) == (5, "")


def test_arrays_of_coordinates(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9.0).reshape(3, 3))
    np.save(tmp_path / "b.npy", np.array([{}]), allow_pickle=True)
    good, objects = list_structures(tmp_path)
    assert place([good], "a", "MKV").coords.tolist() == np.arange(9.0).reshape(3, 3).tolist()
    assert "shape (3, 3), for 2 residues" in place([good], "a", "MK").note
    assert "not an array of plain numbers" in place([objects], "b", "M").note


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_archives_are_read_in_place_and_their_paths_are_inert(tmp_path, mode):
    members = {"AF-P12345-F1-model_v6.pdb.gz": gzip.compress(pdb("MKV").encode()), "../up.pdb": pdb("MW").encode()}
    path = tmp_path / "in" / "proteome"
    path.parent.mkdir()
    with tarfile.open(path, mode) as archive:
        for name, content in {**members, "README": b"words", "AF-P12345-F1-model_v6.cif.gz": b""}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("link.pdb")
        link.type, link.linkname = tarfile.SYMTYPE, "../elsewhere.pdb"
        archive.addfile(link)
    files = pickle.loads(pickle.dumps(list_structures(path)))
    assert {file.names[0]: read_chains(file)[0].sequence for file in files} == {"P12345": "MKV", "up": "MW"}
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_size_limit_and_fingerprint(write, monkeypatch):
    (before,) = list_structures(write(pdb("MKV"), "a.pdb.gz"))
    (after,) = list_structures(write(pdb(residues(99)), "a.pdb.gz"))
    assert before.fingerprint != after.fingerprint
    monkeypatch.setattr(listing, "MAX_STRUCTURE_BYTES", 5000)
    assert "larger than" in place([after], "a", residues(99)).note


@pytest.mark.parametrize(
    ("protein", "name"),
    [
        ("P12345", "AF-P12345-F2-model_v6.cif.gz"),
        ("cf_test_a", COLABFOLD),
        ("job", "job_a5e17_relaxed_rank_001_alphafold2_ptm_model_3_seed_000.pdb"),
        ("P12345", "sp_P12345_AATM_RABIT_unrelaxed_rank_001_x.pdb"),
        ("P12345", "sp|P12345|AATM_RABIT Aminotransferase.pdb"),
        ("g1.t1", "g1.t1 hypothetical protein.pdb"),
        ("1ABC", "pdb1abc.ent.gz"),
        ("1abc.A", "1ABC_A.cif"),
    ],
)
def test_proteins_find_their_files(protein, name):
    assert protein in file_names(PurePath(name))
