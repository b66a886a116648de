from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from protfad_dist.biology import homology
from protfad_dist.biology.clusters import clusters
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs, Training
from protfad_dist.formats.proteins.reader import usable_records
from protfad_dist.train.task_data import TaskData
from protfad_dist.workflows.synthetic import LETTERS
from tests.featurize.building import A, B, build, by_id, scan_row
from tests.helpers import featurized


def test_every_record_has_a_row_that_says_what_became_of_it():
    rows = by_id(build(proteins=f">a\n{A.lower()}*\n>a\n{A}\n>a\n{B}\n>empty\n>a_2\n{A}\n"))
    assert {name: row["status"] for name, row in rows.items()} == {
        "a": "ok",
        "a_3": "ok",
        "empty": "rejected",
        "a_2": "ok",
    }
    assert "listed 2 times" in rows["a"]["notes"]
    assert "renamed" in rows["a_3"]["notes"]
    assert rows["empty"]["notes"]


def test_a_scan_joins_by_sequence_and_never_by_a_reused_id():
    scan = scan_row("EMBOSS_001", A, 1) + scan_row("b", B + "W", 2) + scan_row("c", B[2:] + "X", 3, 5, len(B) - 1)
    data = build(proteins=f">a\n{A}\n>copy\n{A}\n>b\n{B}\n>c\n{B[2:]}*\n", domains=scan)
    assert [row["domains"] for row in by_id(data).values()] == ["IPR000001", "IPR000001", "", "IPR000003"]
    assert "another sequence" in by_id(data)["b"]["notes"]
    assert data.proteins(np.array([3]))["ends"].to_pylist() == [[len(B) - 2]]


def test_a_scan_of_other_proteins_stops_the_job_with_examples(proteome):
    with pytest.raises(InputError, match=r"only 0 of.*Q9.*SYN0001"):
        build(proteins=proteome / "proteins.faa", domains=scan_row("Q9", A, 1))


def test_labels_replace_only_their_tasks_and_the_priors_count_all(proteome):
    export = f"Entry\tSequence\tGene Ontology IDs\tEC number\nP1\t{A}\tGO:9900004; GO:9900104\t1.1.1.1\n"
    data = build(proteins=export, labels="P1\tGO:9900005\n", ontology=proteome / "go.obo", splits="P1\ttrain\n")
    assert {(row["task"], row["term"]) for row in data.table("labels").to_pylist()} == {
        *(("annotation", term) for term in ("GO:9900004", "GO:9900005", "GO:9900104")),
        *(("go-mf", "GO:9900005"), ("go-bp", "GO:9900104"), ("ec", "1.1.1.1")),
    }


def test_unlisted_proteins_and_copies_across_splits_are_reported():
    data = build(proteins=f">a\n{A}\n>b\n{A}\n>c\n{B}\n", splits="a\ttrain\nb\ttest\n")
    assert (data.manifest.counts["no_split"], data.manifest.counts["held_out_copies"]) == (1, 1)
    assert "not in the splits" in by_id(data)["c"]["notes"]


def families(count, members, mutated_share):
    """A FASTA text. Its ids are FAMILY_MEMBER."""
    rng, fasta = np.random.default_rng(0), ""
    for family in range(count):
        ancestor = rng.choice(LETTERS, 200)
        for member in range(members):
            residues = np.where(rng.random(200) < mutated_share, rng.choice(LETTERS, 200), ancestor)
            fasta += f">{family}_{member}\n{''.join(np.delete(residues, rng.choice(200, 3)))}\n"
    return fasta


def test_without_splits_homologues_stay_on_one_side_even_without_diamond(monkeypatch):
    monkeypatch.setenv("PATH", "")
    fasta = families(40, 3, mutated_share=0.24)  # about 58% identical to each other
    splits = np.array(build(proteins=fasta, labels="0_0\tGO:0003677\n").index["split"]).reshape(40, 3)
    assert (splits == splits[:, :1]).all()
    assert [(splits == name).sum() for name in ("train", "valid", "test")] == [96, 12, 12]


def test_distant_relatives_are_no_cluster():
    sequences = families(10, 3, mutated_share=0.5).split()[1::2]  # about 28% identical
    assert len(set(clusters(sequences))) == 30


def test_clusters_of_real_proteins_hold_what_diamond_finds(real_data, diamond):
    sequences = [record["sequence"] for record in usable_records([real_data / "ecoli/proteins.faa.gz"])]
    cluster = clusters(sequences)
    hits = homology.search(sequences, sequences, "--id", "52", "--query-cover", "82")
    queries, targets = (hits[name].to_numpy() for name in ("query", "target"))
    assert (queries != targets).sum() > 500
    assert (cluster[queries] != cluster[targets]).sum() <= 0.01 * (queries != targets).sum()
    assert len(set(cluster)) > 0.85 * len(sequences)


@pytest.mark.parametrize(("count", "expected"), [(5, [60, 20, 20]), (2, [40, 0, 0])])
def test_large_families_are_held_out_whole_or_the_cause_is_named(count, expected):
    fasta = families(count, 20, mutated_share=0.02)
    data = build(proteins=fasta, labels="".join(f"{name[1:]}\tkind{name[1]}\n" for name in fasta.split()[::2]))
    splits = np.array(data.index["split"]).reshape(count, 20)
    assert (splits == splits[:, :1]).all()
    assert [(splits == name).sum() for name in ("train", "valid", "test")] == expected
    if count == 2:
        with pytest.raises(InputError, match="none can be made: the proteins form only 2 clusters"):
            TaskData(data, data.task("class"), Training())


def test_structures_alone_are_enough_and_a_bad_one_is_recorded(real_data):
    folder = real_data / "samples/structure"
    rows = by_id(
        build(structures=[folder / name for name in ("AF-Q6QAQ1-F1-model_v4.pdb", "4p5j.cif.gz", "1lzh.pdb.gz")])
    )
    assert {name: (row["status"], row["structure_residues"]) for name, row in rows.items()} == {
        "Q6QAQ1": ("ok", 375),
        "4p5j": ("rejected", 0),
        "1lzh": ("ok", 129),
    }


def test_a_structure_of_another_sequence_is_not_used(proteome):
    name = min((proteome / "structures").iterdir())
    row = by_id(build(proteins=f">{name.stem}\n{A * 3}\n", structures=name))[name.stem]
    assert (row["status"], row["structure_residues"]) == ("ok", 0)
    assert row["notes"]


def test_ready_vectors_are_completed_only_by_the_model_that_made_them(small_esm):
    vectors = build(small_esm, proteins=f">a\n{A}\n").proteins(np.array([0]))["embedding"].to_pylist()
    files = {"proteins": f">a\n{A}\n>b\n{B}\n", "embeddings": Path("ready.parquet")}
    pq.write_table(pa.table({"protein": ["a"], "embedding": vectors}), "ready.parquet")
    assert build(None, **files).index["embedded"].to_pylist() == [True, False]
    assert build(small_esm, **files).index["embedded"].to_pylist() == [True, True]
    pq.write_table(pa.table({"protein": ["a"], "embedding": [vectors[0][::-1]]}), "ready.parquet")
    with pytest.raises(InputError, match="cosine"):
        build(small_esm, **files | {"proteins": f">a\n{A}\n>b\n{B}W\n"})


def test_an_outside_corpus_loses_held_out_proteins_by_id_sequence_sifts_and_list():
    entries = {"P00001": A + "C", "t": A + "D", "P00003": B, "P00004": A + "E", "P00005": A + "F"}
    files = {
        "proteins": f">1ABC-A\n{A}\n>t\n{B}\n",
        "splits": "1ABC-A\ttest\nt\tvalid\n",
        "corpus": "Entry\tSequence\tInterPro\tGene Ontology IDs\n"
        + "".join(f"{k}\t{v}\tIPR000001;\tGO:0003677\n" for k, v in entries.items()),
    }
    with pytest.raises(InputError, match="--sifts"):
        build(**files)
    data = build(**files, sifts="PDB\tCHAIN\tSP_PRIMARY\n1abc\tA\tP00001\n1abc\tB\tP00005\n", exclude="P00004\n")
    assert data.table("corpus")["held_out"].to_pylist() == [True, True, True, True, False]


def test_a_corpus_must_be_older_than_the_cut_off():
    Path("a.faa").write_text(">A\nMKVLAAG\n")
    Path("corpus.tsv").write_text("Entry\tSequence\tInterPro\nQ1\tMKKLL\tIPR000001;\n")
    given = {"proteins": Path("a.faa"), "corpus": Path("corpus.tsv"), "esm": "none", "until": "2022-01-01"}
    for released in (None, "2022-01-02"):
        with pytest.raises(InputError, match="after 2022-01-01"):
            featurized("data", Inputs(**given, corpus_date=released))
    assert len(featurized("data", Inputs(**given, corpus_date="2021-12-31")).table("corpus")) == 1
