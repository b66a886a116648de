"""GAF 2.2, against the Gene Ontology's description of the format and its rules."""

import pyarrow as pa
import pytest

from protfad_dist.annotate.annotation import Annotation
from protfad_dist.annotate.gaf import Framing, gaf_header, gaf_rows

FRAMING = Framing("Lab", 562, go_releases=("2026-01-23",), model_of_task={"go-mf": "abc"})


def rows(protein="gene1", term="GO:0016301", domains="", homologue="", framing=FRAMING):
    call = {"protein": protein, "term": term, "task": "go-mf", "domains": domains, "homologue": homologue}
    proteins = pa.table({"protein": [protein], "description": [""]})
    table = gaf_rows(Annotation(pa.Table.from_pylist([call]), proteins, None, None), framing)
    return [list(row.values()) for row in table.to_pylist()]


def test_the_header_names_the_release_of_go():
    lines = gaf_header(FRAMING).splitlines()
    assert lines[0] == "!gaf-version: 2.2"
    assert "!go-version: http://purl.obolibrary.org/obo/go/releases/2026-01-23/go-basic.obo" in lines


@pytest.mark.parametrize(
    ("protein", "database"),
    [("P0A6Y8", "UniProtKB"), ("WP_000000001.1", "RefSeq"), ("ENSP00000000001", "ENSEMBL"), ("gene1", "Lab")],
)
def test_the_first_column_names_the_database_of_the_id(protein, database):
    ((first, *others),) = rows(protein)
    assert (first, len(others)) == (database, 16)


@pytest.mark.parametrize(
    ("evidence", "with_from"),
    [
        (
            {"domains": "IPR000719 2-9 (+0.41)", "homologue": "P0A6Y8 (62% identical)"},
            "InterPro:IPR000719|UniProtKB:P0A6Y8",
        ),
        ({"homologue": "gene7 (62% identical)"}, "Lab:model-abc"),
    ],
)
def test_iea_always_says_what_it_was_inferred_from(evidence, with_from):
    assert rows(**evidence)[0][6:8] == ["IEA", with_from]


@pytest.mark.parametrize("term", ["GO:0005488", "GO:0005515"])
def test_binding_is_never_inferred(term):
    assert rows(term=term) == []
