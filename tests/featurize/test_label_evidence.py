"""Which annotations become task labels, and what the data says of them."""

import pytest

from protfad_dist.common.errors import InputError
from tests.featurize.building import A, B, build, labels_in, notes_of

FASTA = f">a\n{A}\n>b\n{B}\n"
EXPORT = f"Entry\tSequence\tGene Ontology IDs\na\t{A}\tGO:9900004\nb\t{B}\tGO:9900005; GO:9900104\n"
CODED = "Protein stable ID\tGO term accession\tGO term evidence code\na\tGO:9900004\tIDA\nb\tGO:9900005\tIEA\n"
FLAT_FILE = "".join(
    f"ID   {name}_X\nAC   {name};\nDR   GO; {term}; F:x; {code}:Source.\nSQ   SEQUENCE\n     {sequence}\n//\n"
    for name, term, code, sequence in (("a", "GO:9900004", "IDA", A), ("b", "GO:9900005", "IEA", B))
)
EXPERIMENTAL, INFERRED = ("a", "GO:9900004"), ("b", "GO:9900005")


@pytest.mark.parametrize("files", [{"proteins": EXPORT, "labels": CODED}, {"proteins": FLAT_FILE}])
@pytest.mark.parametrize(
    ("codes", "labels", "evidence"),
    [
        ([], {EXPERIMENTAL}, "experimental"),
        (["iea,imp"], {INFERRED}, "inferred"),
        (["all"], {EXPERIMENTAL, INFERRED}, "inferred"),
    ],
)
def test_task_labels_are_experimental_unless_others_are_asked_for(proteome, files, codes, labels, evidence):
    data = build(**files, ontology=proteome / "go.obo", settings={"evidence": codes})
    assert labels_in(data, "go-mf") == labels
    assert labels_in(data, "go-bp") == set()  # the export's terms have passed no filter
    assert labels_in(data, "annotation") >= {EXPERIMENTAL, INFERRED}
    assert data.manifest.evidence == {"go-mf": evidence}
    assert ("1 of 2 annotations have" in notes_of(data)) == (codes != ["all"])


@pytest.mark.parametrize("files", [{"proteins": EXPORT}, {"proteins": FASTA, "labels": "a\tGO:9900004\n"}])
def test_labels_without_codes_are_marked_and_cannot_be_filtered(proteome, files):
    assert build(**files, ontology=proteome / "go.obo").manifest.evidence["go-mf"] == "unknown"
    with pytest.raises(InputError, match=f"{[*files][-1]}: has no evidence codes, so --evidence IDA cannot"):
        build(**files, settings={"evidence": "IDA"})


def test_a_user_can_vouch_for_a_labels_file_only(proteome):
    vouched = {"ontology": proteome / "go.obo", "settings": {"experimental_labels": True}}
    data = build(proteins=EXPORT, labels="a\tGO:9900004\n", **vouched)
    assert data.manifest.evidence == {"go-bp": "unknown", "go-mf": "stated"}
