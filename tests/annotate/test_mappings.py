"""InterPro2GO and enzyme names, which give terms that no training protein has."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

from protfad_dist.api import Annotator, Domain, Protein
from protfad_dist.biology.ontology import Ontology
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs
from protfad_dist.evidence.interpro2go import by_interpro2go
from protfad_dist.evidence.names import by_enzyme_names
from protfad_dist.formats.obo import read_obo
from protfad_dist.models.trained import Model
from protfad_dist.tasks import task_named
from tests.helpers import featurized, trained

FAMILIES = 300


def term(number, name, *lines):
    return "\n".join(["[Term]", f"id: GO:{number:07d}", f"name: {name}", "namespace: molecular_function", *lines, ""])


@pytest.fixture
def ontology():
    stanzas = [
        term(1, "root"),
        term(2, "kinase activity", "is_a: GO:0000001", "xref: EC:2.-.-.-"),
        term(3, "thymidine kinase activity", "is_a: GO:0000002", 'xref: EC:2.7.1.21 {source="skos:exactMatch"}'),
        term(4, "urease activity", "is_a: GO:0000001", "xref: EC:3.5.1.5", 'synonym: "urea amidohydrolase" EXACT []'),
        term(5, "gone", "is_obsolete: true", "replaced_by: GO:0000004"),
    ]
    Path("go.obo").write_text("\n".join(stanzas))
    return Ontology(read_obo(Path("go.obo")))


def pairs(table):
    return set(zip(table["entry"].to_pylist(), table["term"].to_pylist(), strict=True))


def test_interpro2go_gives_live_terms_with_their_ancestors(ontology):
    table = pa.table({"entry": [1, 2, 3, 3], "term": ["GO:0000003", "GO:0000005", "GO:0000001", "GO:0000099"]})
    assert pairs(by_interpro2go(table, task_named("go-mf"), ontology)) == {
        (1, "GO:0000003"),
        (1, "GO:0000002"),
        (2, "GO:0000004"),
    }
    assert pairs(by_interpro2go(table, task_named("ec"), ontology)) == {
        (1, "2.7.1.21"),
        (1, "2.7.1.-"),
        (2, "3.5.1.5"),
        (2, "3.5.1.-"),
    }
    assert not len(by_interpro2go(table, task_named("go-cc"), ontology))


def test_an_entry_is_matched_by_an_enzymes_name_or_synonym(ontology):
    names = ["Thymidine kinase", "Urea amidohydrolase, alpha", "Protein kinase domain", "Zinc finger", ""]
    table = by_enzyme_names(pa.table({"entry": range(len(names)), "name": names}), ontology)
    assert pairs(table) == {(0, "2.7.1.21"), (0, "2.7.1.-"), (1, "3.5.1.5"), (1, "3.5.1.-")}
    score = dict(zip(table["entry"].to_pylist(), table["score"].to_pylist(), strict=True))
    assert score[1] < score[0] == pytest.approx(1)


def write_families():
    """Each has its own entry, activity and EC number, and lies in one split. All share the entry 999."""
    numbers = range(2, FAMILIES)
    stanzas = [term(n, f"enzyme{n} activity", "is_a: GO:0000001", f"xref: EC:1.1.1.{n}") for n in numbers]
    files = {
        "ontology": [term(1, "root"), *stanzas],
        "entries": ["ENTRY_AC\tENTRY_TYPE\tENTRY_NAME", *(f"IPR{n:06d}\tFamily\tEnzyme{n}" for n in numbers)],
        "interpro2go": ["!date: 2022/10/05 11:07:08", *(f"InterPro:IPR{n:06d} x > GO:x ; GO:{n:07d}" for n in numbers)],
        "proteins": ["Entry\tSequence\tInterPro\tGene Ontology IDs\tEC number"],
        "splits": [f"p{n}\t{['test', 'valid', 'train'][n % 3]}" for n in numbers],
    }
    files["proteins"] += [f"p{n}\tM{'K' * n}\tIPR{n:06d};IPR000999\tGO:{n:07d}\t1.1.1.{n}" for n in numbers]
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n")
    return Inputs(**{name: name for name in files}, esm="none", text_model="none")


@pytest.mark.parametrize(
    ("task", "source", "expected"),
    [("ec", "names", "1.1.1.3"), ("ec", "interpro2go", "1.1.1.3"), ("go-mf", "interpro2go", "GO:0000003")],
)
def test_a_term_that_no_training_protein_has_is_called_with_its_domain(task, source, expected):
    data = featurized("data", write_families())
    folder = trained(
        data, "model", task=task, preset="best", **{"blend.sources": ["network", source], "train.min_proteins": 1}
    )
    model = Model.load(folder)
    assert expected in model.terms[-model.card.mapped_terms :]
    (call,) = Annotator(folder).annotate([Protein("new", "MKKKW", [Domain("IPR000003", 1, 5)])]).predictions.to_pylist()
    assert (call["term"], call["domains"].split()[0]) == (expected, "IPR000003")


def test_a_later_interpro2go_cannot_enter_an_evaluation_over_time():
    with pytest.raises(InputError, match="is of 2022-10-05, and could bring what was learnt after 2022-10-04"):
        featurized("data", write_families().model_copy(update={"until": date(2022, 10, 4)}))
