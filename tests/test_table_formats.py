"""Tables as R, Arrow, Spark and spreadsheets save them. All data here is synthetic."""

import bz2
import io
import lzma
import pickle
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from commands import run
from pyarrow import feather
from test_large_files import ACCURACY, at_any_size, saved

import puma_fast as pf
from puma_fast.io._table import open_table

ROWS = {"y": ["bug", "a task", "bug"], "p": ["bug", "a task", 'say "x, y"']}
BY_R = '"y" "p"\n"1" "bug" "bug"\n"2" "a task" "a task"\n"7" "bug" "say \\"x, y\\""\n'
WRITTEN = {
    "write.table": (BY_R, True),
    **{f"sep={mark!r}": (BY_R.replace('" "', f'"{mark}"'), True) for mark in "\t,;"},
    "qmethod=double": (BY_R.replace('\\"', '""'), True),
    "on Windows": (BY_R.replace("\n", "\r\n"), True),
    "row.names=FALSE": (BY_R.replace('"1" ', "").replace('"2" ', "").replace('"7" ', ""), False),
    "quote=FALSE": ('y\tp\n1\tbug\tbug\n2\ta task\ta task\n3\tbug\tsay "x, y"\n', True),
    "pandas with spaces": (pd.DataFrame(ROWS).to_csv(sep=" "), False),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_tables_with_spaces_or_row_names(tmp_path, name):
    text, is_noted = WRITTEN[name]
    paths = saved(tmp_path, text)
    source = open_table(paths[0], ["y", "p"])
    assert source.frame.to_dict(as_series=False) == ROWS
    assert ["one cell short" in note for note in source.notes] == [True] * is_noted
    assert at_any_size(paths, ACCURACY)[0][:2] == (pytest.approx(2 / 3), 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y p\n1 10 1\n2 0 0\n", ["1", "0"]),
        (pd.DataFrame({"y": [10, 0], "p": [1, 0]}).to_string(), ["1", "0"]),
        ('"p"\n"1" 0.5\n"2" 2\n', ["0.5", "2"]),
        ("p\n1 star\n2 stars\n", ["1 star", "2 stars"]),
        ("Results for p\ny,p\na b,c\nd,e f\n", ["c", "e f"]),
        ('"Title"\n"y","p"\n"a","b"\n', ["b"]),
        ("|y|p|\n|:--|--:|\n|a|b|\n|c|d|\n", ["b", "d"]),
        ("y | p\na | b\nc | d\n", ["b", "d"]),
        ('"y","p"\n"a","b",\n"c","d",\n', ["b", "d"]),
    ],
)
def test_spaces_and_surplus_cells_count_only_with_evidence(tmp_path, text, expected):
    source = open_table(saved(tmp_path, text)[0], ["p"])
    assert source.frame["p"].to_list() == expected
    assert "Title" not in text or source.names == ["y", "p"]


@pytest.mark.parametrize(
    "text", ["y,p\n1,2,5\n2,3,5\n", "y\tp\nx\ta\ta\nz\ta\tb\n", "y p\nx a a\n"]
)
def test_a_surplus_cell_that_need_not_be_a_row_name_is_refused(tmp_path, text):
    assert "also one of row names" in at_any_size(saved(tmp_path, text), ACCURACY)


def test_a_header_with_more_words_than_columns_is_not_cut_at_spaces(tmp_path):
    assert "has no column" in at_any_size(saved(tmp_path, "# y p z\n1 1 0\n0 0 1\n"), ACCURACY)


def as_stream(table, path):
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


@pytest.mark.parametrize(
    "write",
    [
        feather.write_feather,
        lambda table, path: feather.write_feather(table, path, compression="zstd", chunksize=70),
        lambda table, path: pl.DataFrame(table).cast({"y": pl.Categorical}).write_ipc(path),
        as_stream,
    ],
)
def test_arrow_files(tmp_path, write):
    path, rows = tmp_path / "rows[1]", {name: cells * 50 for name, cells in ROWS.items()}
    write(pa.table(rows), path)
    assert pf.io.read_table(path).to_dict(as_series=False) == rows
    assert at_any_size([path], ACCURACY)[0][:2] == (pytest.approx(2 / 3), 150)
    path.write_bytes(path.read_bytes()[:-30])
    assert "cut-off Arrow file" in at_any_size([path], ACCURACY)


def written(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bz2.compress(b"y,p\na,a\n"), "bzip2"),
        (lzma.compress(b"y,p\na,a\n"), "xz"),
        (pickle.dumps(ROWS), "a pickle"),
        (written(lambda stream: np.save(stream, [1, 2])), "NumPy"),
    ],
    ids=range(4),
)
def test_other_formats_are_refused_by_name(tmp_path, content, cause):
    assert cause in run("score", saved(tmp_path, content), ACCURACY).refusal()


class Streamed:
    """Offers its data once, and in no other way."""

    def __init__(self, data):
        self._data = [data]

    def __arrow_c_stream__(self, requested_schema=None):
        return self._data.pop().__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("absent", ["pyarrow", "polars"])
def test_objects_with_only_an_arrow_stream(monkeypatch, absent):
    table = pa.table({"y": [1, 0, 1], "p": [1, 1, 1], "g": ["a", "a", "b"]})
    table = table.append_column("lists", [[["a"], ["a", "b"], []]])
    reader = table.to_reader()
    monkeypatch.setitem(sys.modules, absent, None)
    y, p = Streamed(table["y"]), Streamed(table["p"])
    assert pf.score("accuracy", y, p) == pytest.approx(2 / 3)
    assert pf.accuracy_score(Streamed(table["y"]), [1, 1, 1]) == pytest.approx(2 / 3)
    assert pf.score("mae", "y", "p", data=reader) == pytest.approx(1 / 3)
    assert dict(pf.score("mae", "y", "p", data=Streamed(table), by="g")) == {"a": 0.5, "b": 0}
    assert pf.accuracy_score(Streamed(table["lists"]), [["a"], ["b"], []]) == pytest.approx(2 / 3)
    same = Streamed(table["y"])
    assert pf.score("mae", same, same) == 0


LONG = pd.DataFrame(
    {"model": ["a/1"] * 3 + ["b"] * 3, "id": [1, 2, 3] * 2, "y": 1, "p": [1, 1, 0, 1, 0, 0]}
)


def as_csv_parts(folder):
    for name, rows in LONG.groupby("model"):
        (own := folder / f"model={name.replace('/', '%2F')}").mkdir(parents=True)
        rows.drop(columns="model").to_csv(own / "part-0.csv", index=False)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: LONG.to_parquet(folder, partition_cols=["model"]),
        lambda folder: LONG.to_parquet(folder, partition_cols=["model", "p"]),
        lambda folder: pl.DataFrame(LONG).write_parquet(folder, partition_by="model"),
        as_csv_parts,
    ],
)
def test_folders_stand_for_columns(tmp_path, write):
    write(folder := tmp_path / "lr=1" / "runs")
    (folder / "_SUCCESS").touch()
    files = sorted(folder.glob("*/**/*.*"))
    for paths in ([folder], [folder / "**" / "*.*"], files):
        found = run("score", paths, ACCURACY, "--system model --id id").json()
        scores = {one["system"]: one["estimate"] for one in found}
        assert scores == pytest.approx({"a/1": 2 / 3, "b": 1 / 3})
    assert at_any_size([folder], ACCURACY + " --by MODEL")[0][:2] == (0.5, 6)
    assert "Name the predictions" in run("score", folder, "--metric accuracy").refusal()
    assert sorted(pf.io.read_table(folder).columns) == sorted(LONG)
    assert pf.io.read_table(files[0], columns=["lr"]).unique().rows() == [("1",)]


@pytest.mark.parametrize("other", ["more.csv", "_delta_log/0.json"])
def test_a_folder_with_other_files_is_no_data_set(tmp_path, other):
    LONG.to_parquet(tmp_path / "part.parquet")
    assert len(pf.io.read_table(tmp_path)) == 6
    (tmp_path / other).parent.mkdir(exist_ok=True)
    (tmp_path / other).touch()
    with pytest.raises(ValueError, match="is a folder; name a file"):
        pf.io.read_table(tmp_path)


def workbook(path, change):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([("y", "p"), ("a", "a"), (), ("b", "c")], 1):
            sheet.write_row(place, 0, row)
        sheet.merge_range("A1:B1", "A title")
        change(sheet)
    return path


def ods(path, rows):
    names = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    body = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body>{body}</office:spreadsheet>"
            "</office:body></office:document-content>",
        )
    return path


def ods_row(*cells, more=""):
    """A cell is its attributes, or one letter of text."""
    text = 'office:value-type="string" office:string-value="{}"'
    tags = (f"<table:table-cell {text.format(c) if len(c) == 1 else c}/>" for c in cells)
    return f"<table:table-row {more}>{''.join(tags)}</table:table-row>"


@pytest.mark.parametrize(
    ("change", "row", "note"),
    [
        (lambda s: s.write_formula("B4", "=B3", None, ""), ("x", None), "no saved value as empty"),
        (lambda s: s.write_formula("B4", "=B3"), ("x", "0"), "as 0, which may be a placeholder"),
        (lambda s: s.write_formula("B4", "=B3", None, "a"), ("x", "a"), None),
        (lambda s: s.merge_range("B3:B4", "m"), ("x", "m"), "1 merged cell in each row: 'B3'"),
        (lambda s: s.merge_range("A4:B4", "m"), ("m", None), "the rest as empty: 'A4'"),
    ],
)
def test_formulas_and_merged_cells(tmp_path, change, row, note):
    source = open_table(workbook(tmp_path / "a.xlsx", lambda s: (s.write("A4", "x"), change(s))))
    assert source.frame.row(1) == row
    assert [note in said for said in source.notes[1:]] == [True] * bool(note)


def test_formulas_and_merged_cells_in_ods(tmp_path):
    seven = 'office:value-type="float" office:value="7"'
    merged, formula = seven + ' table:number-rows-spanned="2"', 'table:formula="of:=1"'
    rows = [("y", "p"), (merged, "a"), ("", "b"), (seven, formula)]
    blanks = 'table:number-columns-repeated="1024"'
    padding = ods_row(blanks, more='table:number-rows-repeated="99999"')
    source = open_table(ods(tmp_path / "a.ods", "".join(ods_row(*r) for r in rows) + padding))
    assert source.frame.rows() == [(7, "a"), (7, "b"), (7, None)]
    assert "no saved value as empty: 'B4'" in source.notes[0]
