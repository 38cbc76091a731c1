"""read_table, and the pieces of it that the commands use. All data here is synthetic."""

import gzip
import hashlib
import io
import json
import sqlite3
import sys
from contextlib import closing
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import puma_fast as pf
from puma_fast.io._table import open_table, table_names

CLEAN = 'id,truth,pred,points\n007,NA,None,1.5\n7,café,"a, b",1234.5\n8,bug,,2\n'
LABELS = {"id": ["007", "7", "8"], "truth": ["NA", "café", "bug"], "pred": ["None", "a, b", None]}
POINTS = [1.5, 1234.5, 2.0]
TABLE = pl.DataFrame(LABELS | {"points": POINTS})
EUROPEAN = "id;truth;pred;points\n007;NA;None;1,5\n7;café;a, b;1.234,5\n8;bug;;2\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def check(source):
    assert {name: source.frame[source.column(name)].to_list() for name in LABELS} == LABELS
    assert source.numbers("points").to_list() == POINTS


SAVED = {
    "clean": CLEAN,
    "semicolons": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "bars": EUROPEAN.replace(";", "|"),
    "stated separator": "sep=;\n" + EUROPEAN,
    "spaces after commas": CLEAN.replace(", ", "~").replace(",", ", ").replace("~", ", "),
    "header case": CLEAN.replace("id,truth", " ID ,Truth "),
    "bom": CLEAN.encode("utf-8-sig"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "empty end": CLEAN + ",,,\n\n  \n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "records": json.dumps(TABLE.to_dicts(), indent=1),
    "columns": json.dumps(TABLE.to_dict(as_series=False)),
    "keyed": json.dumps({row.pop("id"): row for row in TABLE.to_dicts()}),
    "pandas": TABLE.to_pandas().to_json(),
    "pandas split": TABLE.to_pandas().to_json(orient="split"),
    "lines": TABLE.write_ndjson() + "\n",
}


@pytest.mark.parametrize("columns", [None, TABLE.columns])
@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_clean_table(write, name, columns):
    source = open_table(write(SAVED[name]), columns)
    check(source)
    assert source.frame.width == 4
    assert source.notes == []


NOTED = {
    "1 row above the header on line 3": "Results, final\n\n" + CLEAN,
    "2 rows above the header on line 3": "Study,,,\nExported,today,,\n" + CLEAN,
    "1 row above the header on line 2": "Item,,Model,\n" + CLEAN,
    "1 empty row, the first on line 3": CLEAN.replace("\n7,", "\n\n7,"),
    "1 repeated header row": CLEAN.replace("\n7,", "\nid,truth,pred,points\n7,"),
    "totals on line 5": CLEAN + "Total,,,1238\n",
    "row of totals on line 5": CLEAN + "Average,,x,412.67\n",
    "2 rows of totals from line 5": CLEAN + "MEAN,a,b,412.7\nstd,a,b,711.7\n",
    "rule under the header on line 2": CLEAN.replace("\n007", "\n---,:-:,--,--:\n007"),
    "1 row above the header on line 2.": '"Title"\n"id","truth","pred","points"' + CLEAN[20:],
    "units on line 2": CLEAN.replace("\n007", "\n,,,(days)\n007"),
    "read as cp1252": CLEAN.encode("cp1252"),
    "under the key 'rows'": json.dumps({"model": "m", "rows": TABLE.to_dicts()}),
}


@pytest.mark.parametrize("note", NOTED)
def test_what_is_skipped_or_guessed_is_said(write, note):
    check(open_table(write(NOTED[note])))
    with pytest.warns(UserWarning, match=note):
        pf.io.read_table(write(NOTED[note]))


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["ошибка входа", "новая функция", "вопрос"], "cp1251"),
        (["登录失败", "新功能", "问题", "用户界面错误"], "gb18030"),
        (["ログインの失敗", "新しい機能", "質問です"], "cp932"),
        (["Größe", "año", "“très” élevé"], "cp1252"),
    ],
)
def test_windows_encodings(write, labels, encoding):
    text = "id,label\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))
    assert open_table(write(text.encode(encoding))).frame["label"].to_list() == labels


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x\n1,5\n2,5\n", {"x": ["1,5", "2,5"]}),
        ("x\na\n\nb\n\n", {"x": ["a", None, "b"]}),
        (",a\n0,x\n1,y\n", {"column_1": ["0", "1"], "a": ["x", "y"]}),
        ("a,,c\nx,y,z\nx,w,v\n", {"a": ["x", "x"], "column_2": ["y", "w"], "c": ["z", "v"]}),
        ("a,a\n1,2\n", {"a": ["1"], "a_2": ["2"]}),
        (
            'a\tb\n"Hi" he said\t5" disk\nx\ty\n',
            {"a": ['"Hi" he said', "x"], "b": ['5" disk', "y"]},
        ),
        ("a,b\nx, y\nz, w\n", {"a": ["x", "z"], "b": [" y", " w"]}),
        ("a,b\nx,1\ny,2\naverage,2\n", {"a": ["x", "y", "average"], "b": ["1", "2", "2"]}),
        ("a,b\nsum,1\ntotal,5\n", {"a": ["sum", "total"], "b": ["1", "5"]}),
        ('{"a": "x\u2028y"}\n{"a": "\\ud83d"}\n', {"a": ["x\u2028y", "\\ud83d"]}),
        ('[{"a": 1}, {"a": "1x"}, {"a": {"b": true}}]', {"a": ["1", "1x", '{"b": true}']}),
        ('[{"a": ["x", "y"]}, {"a": []}, {"a": NaN}]', {"a": [["x", "y"], [], None]}),
        ('[{"a": 9007199254740993}, {"a": 0.5}]', {"a": ["9007199254740993", "0.5"]}),
        ('{"k": {"id": 1}}', {"key": ["k"], "id": [1]}),
    ],
)
def test_nothing_is_lost_in_odd_tables(write, text, columns):
    assert open_table(write(text)).frame.to_dict(as_series=False) == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "header but no rows"),
        ("[]", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3, column 3: the row has more cells"),
        ("a,b\n1,2,5\n3,4,5\n6,7,5\n", "line 2, column 3: the row has more cells"),
        ('a,b\n1,2\n3,"cut\n4,5\n', "line 3: a quoted cell is not closed"),
        (
            '{"a": 1}\n{"a": \n',
            "line 3, column 1: not valid JSON in the value that starts on line 2",
        ),
        ('{"x": {"a": 1}, "x": {"a": 2}}', "key 'x' occurs twice"),
        ('{"a": [1, 2], "b": [1]}', "different lengths"),
        ("[" * 100_000, "from line 1"),
        ("a\nошибка\nвход\n".encode() + b"\xff\n", "line 4: the text is damaged"),
        (gzip.compress(CLEAN.encode())[:-9], "cut-off gzip"),
        (b"PAR1\x15" + bytes(50), "cut-off Parquet"),
        (b"PK\x03\x04" + bytes(50), "as a workbook"),
        (b"SQLite format 3\x00" + bytes(50), "as a database"),
    ],
    ids=range(15),
)
def test_bad_files_are_named(write, content, message):
    with pytest.raises(ValueError, match=message):
        pf.io.read_table(write(content, "a.json" if content == "[]" else "a.csv"))


def test_a_cell_of_any_depth_is_read_or_refused(write):
    most = sys.getrecursionlimit()
    for depth in [*range(most - 100, most), 5000]:
        cell = "[" * depth + "]" * depth
        try:
            assert pf.io.read_table(write(f'{{"a": 1}}\n{{"a": {cell}}}'))["a"][1] == cell
        except ValueError as error:
            assert "table.csv" in str(error)


def test_columns_and_paths_suggest_the_nearest(write):
    path = write(CLEAN)
    assert pf.io.read_table(path, columns=["PRED ", "id"]).columns == ["PRED ", "id"]
    with pytest.raises(ValueError, match=r"no column 'turth'\. Did you mean 'truth'"):
        pf.io.read_table(path, columns=["turth"])
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'table\.csv'"):
        pf.io.read_table(path.with_name("tabel.csv"))
    with pytest.raises(ValueError, match="several columns like 'ab'"):
        pf.io.read_table(write("AB,Ab\n1,2\n"), columns=["ab"])


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234", "NA", " 2e3 "], ",", [1.234, None, 2000]),
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1,234", "1,234,567.5"], "\t", [1234, 1234567.5]),
        (["1.234", "1\u00a0234,5", "−３"], ";", [1234, 1234.5, -3]),
        (["5", "1,234"], "\t", r"line 3, column 'x': '1,234' could mean 1.234 or 1234"),
        (["1.234", "5"], ";", r"line 2, column 'x': '1.234' could mean"),
        (["1.5", "2,5"], ";", r"line 3, column 'x': '2,5' and the earlier '1.5'"),
        *(
            (["1", bad], ",", "line 3.*not a finite")
            for bad in ("inf", "1e999", "10²", "1_0", "5%")
        ),
    ],
)
def test_numbers(write, cells, separator, expected):
    source = open_table(write(f"k{separator}x\n" + "".join(f"a{separator}{c}\n" for c in cells)))
    if isinstance(expected, list):
        assert source.numbers("x").to_list() == expected
    else:
        with pytest.raises(ValueError, match=expected):
            source.numbers("x")


def test_another_column_settles_the_decimal_mark(write):
    source = open_table(write("x;y;z\n1,234;0,5;five\n2,345;1;3\n"), ["x", "z"])
    assert source.numbers("x").to_list() == [1.234, 2.345]
    assert source.numbers("z", strict=False).to_list() == [None, 3]


def test_rows_know_their_lines_and_files(write, tmp_path):
    first, second = 'Title\n\na,b\n1,"x\ny"\n\n2,z\n', "B,A\nw,3\n"
    write(first, "1.csv"), write(second, "2.csv")
    source = open_table(tmp_path / "*.csv")
    assert source.frame["a"].to_list() == ["1", "2", "3"]
    places = [source.where(row).removeprefix(str(tmp_path))[1:] for row in range(3)]
    assert places == ["1.csv, line 4", "1.csv, line 7", "2.csv, line 2"]
    assert source.sha256 == hashlib.sha256((first + second).encode()).hexdigest()


def test_parquet_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "run [1].parquet"
    TABLE.write_parquet(path)
    check(open_table(path))
    for content in (path.read_bytes(), SAVED["gzip"]):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        check(source := open_table("-"))
        assert source.sha256 == hashlib.sha256(content).hexdigest()


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    times = [datetime(2024, 2, 3), datetime(2024, 2, 3, 9, 5), None]
    extra = TABLE.with_columns(
        mixed=pl.Series([7, 1 / 3, "x"], dtype=pl.Object), at=pl.Series(times)
    )
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("Read me").write(0, 0, "Synthetic")
        sheet = book.add_worksheet("Results")
        sheet.write(0, 1, "A title")
        for place, row in enumerate([extra.columns, *extra.rows()], 2):
            sheet.write_row(place, 1, row)
    check(source := open_table(path, table="results"))
    assert source.frame["mixed"].to_list() == ["7", repr(1 / 3), "x"]
    assert source.frame["at"].to_list() == times
    assert source.where(0).endswith("sheet 'Results', row 4")
    check(open_table(path, TABLE.columns))
    with pytest.raises(ValueError, match="'Read me', 'Results'; choose one with table="):
        open_table(path)


def test_a_workbooks_error_cells_are_noted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name in ("Clean", "R&D"):
            sheet = book.add_worksheet(name)
            for place, row in enumerate([("id", "x"), ("a", 1), ("b", 2), ("c", 3)]):
                sheet.write_row(place, 0, row)
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
    assert open_table(tmp_path / "book.xlsx", table="Clean").notes == []
    with pytest.warns(UserWarning, match="1 cell with an error .* 'B3'"):
        frame = pf.io.read_table(tmp_path / "book.xlsx", table="R&D")
    assert frame["x"].to_list() == [1, None, 3]


def test_rows_under_a_late_gap_are_pointed_out(write):
    notes = open_table(write("y,p\na,a\nb,b\n\nSource: a survey, 2024\n")).notes
    assert "the 1 row below line 4 as data" in notes[-1]


def test_a_shifted_row_that_ends_empty_is_noted(write):
    rows = "text,truth,pred\nx,bug,bug\nhello, world,bug,\ny,bug,bug\n"
    (note,) = open_table(write(rows)).notes
    assert "1 row, the first on line 3" in note
    assert open_table(write("a,b\n1,2,\n3,4,\n")).notes == []


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_is_only_read(tmp_path, journal):
    path, name = tmp_path / "a #1?.db", 'x"; DROP TABLE runs; --'
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA journal_mode={journal}")
        TABLE.to_pandas().to_sql(name, database, index=False)
        database.executescript("CREATE TABLE runs (a); INSERT INTO runs VALUES (2), (1);")
        database.executescript("CREATE INDEX by_a ON runs (a)")
    before = path.read_bytes()
    check(open_table(path, table=name))
    assert pf.io.read_table(path, table="RUNS")["a"].to_list() == [2, 1]
    assert table_names(path) == ["runs", name]
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_real_files(shared):
    path = shared / "issue_classification/gpt_15000/predictions.csv"
    assert pf.io.read_table(path).rows() == list(pd.read_csv(path, dtype=str).itertuples(False))
    triage = pf.io.read_table(shared / "issue_classification/puma/triage_cache.json")
    assert triage.columns == ["id", "priority", "prediction"]
    assert pf.score("accuracy", triage["priority"], triage["prediction"]) == pytest.approx(0.61)
    points = pf.io.read_table(shared / "story_points/puma/estimation_cache.json")
    mae = pf.score("mae", points["story_points"], points["prediction"], missing="drop")
    assert mae == pytest.approx(1.8888888888888888)
