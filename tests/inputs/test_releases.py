"""Release files of GO and InterPro."""

import obonet
import pytest

from protfad_dist.common.errors import InputError
from protfad_dist.formats.entries import read_entries, read_interpro2go
from protfad_dist.formats.obo import read_obo


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("go/go_2013_closed_subset.obo", b"2013-07-13"),
        ("go/goslim_metagenomics_2024.obo", b"2024-11-03"),
        ("cafa/cafaeval/IDPO_disorder_function.obo", b""),
    ],
)
def test_ontologies_equal_obonet(samples, name, version):
    table, graph = read_obo(samples / name), obonet.read_obo(samples / name, ignore_obsolete=False)
    nodes = {term: data for term, data in graph.nodes.items() if data}
    assert (table.schema.metadata[b"version"], set(table["term"].to_pylist())) == (version, set(nodes))
    for row in table.to_pylist():
        data = nodes[row["term"]]
        above = {to for _, to, link in graph.out_edges(row["term"], keys=True) if link in ("is_a", "part_of")}
        above |= set(data.get("is_a", []))
        assert set(row["parents"]) == {
            to for to in above if to in nodes and nodes[to].get("namespace") == data.get("namespace")
        }
        assert (row["name"], row["obsolete"]) == (data["name"], data.get("is_obsolete") == "true")
        assert (row["alt_ids"], row["replaced_by"]) == (data.get("alt_id", []), data.get("replaced_by", []))
        assert set(row["synonyms"]) == {value.split('"')[1] for value in data.get("synonym", [])}
        assert row["ec"] == [value.split()[0][3:] for value in data.get("xref", []) if value.startswith("EC:")]


def test_links_that_change_the_meaning_are_left_out(write):
    stanzas = [f"[Term]\nid: X:{n}\n" for n in range(4)] + ["[Term]\nid: X:4\nnamespace: other\n", "[Typedef]\nid: r\n"]
    stanzas[0] += (
        "is_a: X:1 {a=b} ! one\nrelationship: part_of X:2\nrelationship: regulates X:3\nrelationship: part_of X:4\n"
    )
    table = read_obo(write("default-namespace: own\n" + "\n".join(stanzas)))
    assert (len(table), table["parents"][0].as_py(), table["namespace"][0].as_py()) == (5, ["X:1", "X:2"], "own")


def test_real_entries(samples):
    listed = read_entries(samples / "interpro/entry.list").to_pylist()
    assert (len(listed), listed[0]) == (
        44,
        {"entry": 8, "type": "Domain", "name": "C2 domain", "abstract": "", "parent": 0},
    )
    tree = {
        row["entry"]: row["parent"] for row in read_entries(samples / "interpro/ParentChildTreeFile.txt").to_pylist()
    }
    assert (len(tree), tree[8], tree[2420], tree[14020]) == (33, 0, 8, 8)
    kringle, _ = read_entries(samples / "interpro/interpro_53.xml").to_pylist()
    assert (kringle["entry"], kringle["type"], kringle["name"]) == (1, "Domain", "Kringle")
    assert "Kringle domains are characterised by a triple loop" in kringle["abstract"]
    assert read_interpro2go(samples / "interpro/interpro2go.txt").to_pylist()[0] == {
        "entry": 13465,
        "term": "GO:0009032",
    }


def test_a_tree_climbs_back_up(write):
    table = read_entries(
        write("IPR000001::a::\n--IPR000002::b::\n----IPR000003::c::\n--IPR000004::d::\nIPR000005::e::\n")
    )
    assert table["parent"].to_pylist() == [0, 1, 2, 1, 0]


def test_xml_entities_are_inert(write):
    secret = write("private words", "other.txt")
    doctype = f'<!DOCTYPE interprodb [<!ENTITY file SYSTEM "{secret.as_uri()}"><!ENTITY word "expanded">]>'
    entry = '<interpro id="IPR000002"><name>n</name><abstract>a &file; &word; &lt;b</abstract>'
    entry += '<parent_list><rel_ref ipr_ref="IPR000001"/></parent_list></interpro>'
    (row,) = read_entries(write(f"{doctype}<interprodb>{entry}</interprodb>")).to_pylist()
    assert (row["abstract"], row["parent"]) == ("a &file; &word; <b", 1)


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (read_obo, "OBO format"),
        (read_entries, "line 1: 'P1' is not an InterPro"),
        (read_interpro2go, "line 1: .* InterPro2GO"),
    ],
)
def test_another_kind_of_file_is_refused(write, reader, message):
    with pytest.raises(InputError, match=message):
        reader(write("P1\tGO:0000001\n"))
