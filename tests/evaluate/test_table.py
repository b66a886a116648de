from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.errors import InputError
from protfad_dist.evaluate import table
from protfad_dist.evaluate.table import table_prediction
from protfad_dist.formats.obo import read_obo
from protfad_dist.formats.text import files
from protfad_dist.tasks import task_named

OBO = """default-namespace: molecular_function
[Term]
id: GO:0000001
[Term]
id: GO:0000002
alt_id: GO:0000004
is_a: GO:0000001
[Term]
id: GO:0000003
is_a: GO:0000001
[Term]
id: GO:0000005
is_obsolete: true
replaced_by: GO:0000002
replaced_by: GO:0000003
"""
MEANS = {1: [], 2: [0], 3: [1], 4: [0], 5: [0, 1], 6: []}  # a root, two terms, an alias, a split term, an unknown one
PROTEINS = {"a": 1, "sp|a|NAME": 1, "b": 0, "other": None}
IDS = pa.array(["b", "a", "unscored"])


def read(text):
    Path("go.obo").write_text(OBO)
    Path("table").write_text(text)
    return table_prediction(Path("table"), IDS, task_named("go-mf"), Ontology(read_obo(Path("go.obo"))), [])


@given(
    st.lists(
        st.tuples(st.sampled_from(list(PROTEINS)), st.sampled_from(list(MEANS)), st.floats(-0.0, 1, width=32)),
        max_size=40,
    ),
    st.sampled_from([100, 10_000]),
)
def test_each_pair_gets_the_greatest_score_that_stands_for_it(rows, block_bytes):
    rows, expected = [*rows, ("b", 5, 0.0)], np.zeros((3, 2), np.float32)
    for protein, term, score in rows:
        for column in MEANS[term] if protein != "other" else []:
            expected[PROTEINS[protein], column] = max(expected[PROTEINS[protein], column], score)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", block_bytes)
        found = read("".join(f"{protein}\tGO:{term:07d}\t{score}\n" for protein, term, score in rows))
    assert found.terms == ["GO:0000002", "GO:0000003"]
    assert found.scores.toarray().tolist() == expected.tolist()


def test_the_first_bad_line_is_named_though_blocks_are_parsed_at_once(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 100)
    with pytest.raises(InputError, match="line 31: '2"):
        read("a\tGO:0000002\t0.5\n" * 30 + "a\tGO:0000002\t2\n" * 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("other\tGO:0000002\t0.5\n", "none of its proteins, such as other, is among those to score, such as b"),
        ("protein\tterm\tscore\n", "none of its proteins is among"),
        ("a\tGO:0000001\t0.5\n", "none of its terms, such as GO:0000001, belongs to go-mf"),
        ("a\tGO:0000005\t0.5\n", "3 proteins by 2 terms"),
    ],
)
def test_tables_that_cannot_be_scored(text, message, monkeypatch):
    monkeypatch.setattr(table, "MOST_CELLS", 6)
    with pytest.raises(InputError, match=message):
        read(text)
