import csv
import gzip
import io
import zipfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protfad_dist.common.errors import InputError
from protfad_dist.formats.splits import read_ids, read_splits
from protfad_dist.formats.text import bytescan, files
from protfad_dist.formats.text.files import Block
from protfad_dist.formats.text.rows import Rows, ScannedRows

EXPECTED = [{"protein": "P1", "split": "train"}, {"protein": "Q2.1", "split": "valid"}]


def workbook(rows, span="A1"):
    cells = ("".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) for row in rows)
    space = "http://schemas.openxmlformats.org"
    link = f'<Relationships xmlns="{space}/package/2006/relationships"><Relationship Id="r" Target="{{}}" Type='
    link += f'"{space}/officeDocument/2006/relationships/{{}}"/></Relationships>'
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as book:
        book.writestr("_rels/.rels", link.format("xl/workbook.xml", "officeDocument"))
        book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheets/s.xml", "worksheet"))
        sheets = '<sheets><sheet name="S" r:id="r"/></sheets>'
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{space}/officeDocument/2006/relationships">{sheets}</workbook>'
        )
        body = "".join(f"<row>{row}</row>" for row in cells)
        book.writestr(
            "xl/worksheets/s.xml",
            f"<worksheet><dimension ref={quoteattr(span)}/><sheetData>{body}</sheetData></worksheet>",
        )
    return out.getvalue()


SAVED = {
    "plain": "protein\tsplit\nP1\ttrain\nQ2.1\tvalid\n",
    "no header": "P1\ttrain\nQ2.1\tvalid",
    "excel csv": "\ufeffProtein;Split\r\nP1;Training\r\n;\r\nQ2.1;VAL\r\n;\r\n",
    "pasted from Markdown": "```tsv\nprotein\tsplit\nP1\ttrain\nQ2.1\tvalid\n```\n",
    "old mac": "protein,split\rP1,train\rQ2.1,valid\r",
    "R": '"","protein","split"\n"1","P1","train"\n"2","Q2.1","valid"\n',
    "title": 'Splits, final; really\n\nset,remark,Entry\ntrain,"a, b\nc",P1\nvalid,,Q2.1\n',
    "title, no header": "My splits\t\n\t\nP1\ttrain\nQ2.1\tvalid\n",
    "typed": "# by hand\n  P1   train \n\nQ2.1 validation\n",
    "padded": "protein , split\nP1 , train\nQ2.1\xa0, valid\n",
    "commented header": "#protein\tsplit\nsp|P1|A_B\ttrain\nQ2.1\tvalid\n",
    "joined": "protein\tsplit\nP1\ttrain\nprotein\tsplit\nQ2.1\tvalid\nP1\ttrain\n",
    "own word for the id": "chain\tsplit\nP1\ttrain\nQ2.1\tvalid\n",
    "plain quotes": 'protein\tname\tsplit\nP1\t"Big" one\ttrain\nQ2.1\t"\tvalid\n',
    "gzip": gzip.compress(b"P1\ttrain\n") + gzip.compress(b"Q2.1\tvalid\n"),
    "latin-1 in a column not read": b"protein\tsplit\tby\nP1\ttrain\tRen\xe9\nQ2.1\tvalid\t\n",
    "workbook": workbook([["Our splits"], ["Protein", "Split"], ["P1", "train"], ["Q2.1", "valid"]]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("block_bytes", [1 << 20, 2048])
def test_a_table_reads_alike_however_it_was_saved(write, monkeypatch, content, block_bytes):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    assert read_splits(write(content)).to_pylist() == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("protein\tsplit\n", "lists no proteins"),
        ("P1\ttrain\n\nP2\tholdout\n", "line 3: 'holdout' is not a split"),
        ("P1\ttrain\nP2\ttest\nP1\ttest\n", "line 3: 'P1' is in two splits, train and test"),
        ("protein\tsplit\nP1\ttrain\n\ttest\n", "line 3: the protein id is empty"),
        ("protein,split\nP1,train,test\n", "line 2: 'test' lies beyond the header"),
        ("protein\ta\tb\nP1\tx\ty\n", "line 1: no column named split"),
        ('protein,split\nP1,train\n"P2,test\n', "line 3: badly quoted"),
        ("P1\ttrain\n".encode("utf-16"), "not UTF-8"),
        (b"P1\ttrain\nP\xe9\ttest\n", "line 2: .* is not UTF-8"),
        (gzip.compress(b"P1\ttrain\n" * 99, mtime=0)[:-12], "cannot be read"),
        (b"PK\x03\x04 broken", "not a readable workbook"),
        (workbook([["P1", "train"]], "A1:XFD40000"), "reaches to cell XFD40000"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_splits(write(content))


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read: No such file"):
        read_splits(tmp_path / "absent")
    with pytest.raises(InputError, match="folder"):
        read_splits(tmp_path)


@pytest.mark.parametrize("name", ["plain", "packed.gz"])
def test_line_numbers_hold_across_blocks(write, monkeypatch, name):
    monkeypatch.setattr(files, "BLOCK_BYTES", 20)
    text = "Title\r\n" * 9 + "protein\tsplit\r\n" + "".join(f"P{n}\ttest_fold\r\n" for n in range(50))
    assert read_splits(write(text, name)).to_pydict() == {
        "protein": [f"P{n}" for n in range(50)],
        "split": ["test_fold"] * 50,
    }
    with pytest.raises(InputError, match="line 61"):
        read_splits(write(text + "P\tx\r\n", name))


def test_limits_on_line_length_and_expansion(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(InputError, match="line 2: longer than"):
        list(files.blocks(write("ok\n" + "x" * 5000), 100))
    monkeypatch.setattr(files, "EXPANSION_ALLOWANCE", 1000)
    with pytest.raises(InputError, match="expands more than 500 times"):
        list(files.blocks(write(b"\n" * (4 << 20), "lines.gz")))


def test_lists_of_ids(write):
    assert read_ids(write("P1\r\n\r\nsp|P2|X_Y\r\nP1\r\n")) == ["P1", "P2"]
    assert read_ids(write("Entry\tLength\nP1\t30\n")) == ["P1"]


def test_the_corpus_splits(real_data):
    counts = read_splits(real_data / "corpus/splits.tsv.gz")["split"].value_counts().to_pylist()
    assert {row["values"]: row["counts"] for row in counts} == {"train": 31509, "valid": 3915, "test": 4840}


@given(st.lists(st.lists(st.text('ab é,;"\x01', max_size=5), max_size=4), min_size=1), st.sampled_from("\t,;"))
def test_ragged_rows_equal_what_the_csv_module_wrote(table, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(["id", *row] for row in table)
    rows = Rows(files.Block(None, 1, out.getvalue().encode()), delimiter, quoted=True)
    for index in range(4):
        assert rows.column(index + 1).to_pylist() == ["".join(row[index : index + 1]).strip(' "') for row in table]


@given(st.lists(st.text("a \t", max_size=8), min_size=1))
def test_cells_between_any_spaces_and_tabs_equal_pythons(lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bytescan, "_PIECE", 3)
        rows = Rows(files.Block(None, 1, "".join(f"{line}\n" for line in lines).encode()), " ")
    for index in range(3):
        assert rows.column(index).to_pylist() == ["".join(line.split()[index:][:1]) for line in lines if line.split()]


@given(st.lists(st.integers(0, 2**31 - 1), min_size=1))
def test_integers_equal_pythons(numbers):
    rows = ScannedRows(files.Block(None, 1, "".join(f"{number}\n" for number in numbers).encode()))
    assert rows.integers(0, "a number").tolist() == numbers


@given(st.lists(st.sampled_from(["a", "ab", "b" * 8, "b" * 9, "b" * 8 + "c", "c" * 30]), min_size=1))
def test_runs_start_where_the_key_changes(keys):
    rows = ScannedRows(files.Block(None, 1, "".join(f"{key}\t{n}\n" for n, key in enumerate(keys)).encode()))
    expected = np.append(True, np.array(keys[1:], str) != np.array(keys[:-1], str))
    assert bytescan.run_starts(rows.data, *rows.span(0)).tolist() == expected.tolist()


@given(st.integers(1, 4), st.lists(st.text("ab1 #\"'é", max_size=3), min_size=4, max_size=24), st.booleans())
def test_arrows_reader_and_ours_give_the_same_rows(width, cells, plain_ids):
    lines = ["P" * plain_ids + "\t".join(cells[start : start + width]) for start in range(0, len(cells), width)]
    block = Block(Path("table"), 7, "\n".join([*lines, ""]).encode())

    def content(rows):
        rows.keep(rows.lines != 8)
        texts = [read(index).to_pylist() for index in range(width + 1) for read in (rows.column, rows.rest)]
        return rows.lines.tolist(), rows.widths.tolist(), texts

    assert content(Rows(block, width=width)) == content(ScannedRows(block, width=width))
