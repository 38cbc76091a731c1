"""A small file cannot take unbounded memory or time. All data here is synthetic."""

import _thread
import gzip
import sqlite3
import struct
import threading
import zipfile
from contextlib import closing

import polars as pl
import pyarrow as pa
import pytest
from commands import run
from test_large_files import ACCURACY, at_any_size
from test_table_formats import ods, ods_row, workbook

import puma_fast as pf
from puma_fast.io import _database, _limits


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(_limits, "ALWAYS_UNPACKED", 1 << 16)


@pytest.mark.parametrize(
    ("reader", "start", "filler"),
    [
        ("read_table", b"y,p\n", b"1,1\n"),
        ("read_table", b'{"y": "', b"a"),
        ("read_table", b"SQLite format 3\x00", b"\x00"),
        ("read_codecarbon", b"", b" "),
        ("read_llm_log", b"", b"\n"),
        ("read_qrels", b"q 0 ", b"a"),
        ("read_run", b"", b" "),
        ("read_evals", b'{"doc_id": 1, "doc": "', b"a"),
    ],
)
def test_every_reader_limits_gzip(tmp_path, monkeypatch, low_limit, reader, start, filler):
    monkeypatch.setattr(_limits, "MOST_EXPANSION", 5)
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(start + filler * 2_000_000))
    with pytest.raises(ValueError, match="over 5 times its size, which is the limit"):
        getattr(pf.io, reader)(path)


def test_what_is_held_whole_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(_limits, "MOST_HELD", 1 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b'{"y": 1}\n' * 200_000))
    pl.select(y=pl.repeat(1, 1_000_000)).write_parquet(tmp_path / "a.parquet", row_group_size=10**6)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="over 1 MB, which is the limit"):
            pf.io.read_table(path)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream, "write_ipc"])
@pytest.mark.parametrize("encode", [False, True])
def test_arrow_is_sized_before_it_is_unpacked(tmp_path, monkeypatch, new, encode):
    cells = pa.array(["a" * 3_000_000, None])
    table, path = pa.table({"y": cells.dictionary_encode() if encode else cells}), tmp_path / "a"
    if new == "write_ipc":
        pl.DataFrame(table).write_ipc(path, compression="zstd")
    else:
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with new(str(path), table.schema, options=options) as writer:
            writer.write_table(table)
    monkeypatch.setattr(_limits, "MOST_HELD", 3 << 20)
    assert len(pf.io.read_table(path)) == 2
    monkeypatch.setattr(_limits, "MOST_HELD", 2 << 20)
    with pytest.raises(ValueError, match="over 2 MB, which is the limit"):
        pf.io.read_table(path)


@pytest.mark.parametrize(("is_honest", "message"), [(True, "500 times"), (False, "is damaged")])
def test_a_workbook_that_unpacks_too_far(tmp_path, low_limit, is_honest, message):
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 3_000_000)
    if not is_honest:
        path.write_bytes(path.read_bytes().replace(*(struct.pack("<I", n) for n in (3_000_000, 9))))
    assert message in at_any_size([path], ACCURACY)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD999"])
def test_a_far_cell_is_named_before_the_sheet_is_loaded(tmp_path, cell):
    path = workbook(tmp_path / "a.xlsx", lambda sheet: sheet.write(cell, " "))
    assert f"reaches to {cell}, but is nearly empty" in run("score", path, ACCURACY).refusal()


def test_a_far_cell_that_is_only_formatted_is_no_cell(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        lambda sheet: sheet.merge_range("XFC999:XFD999", "", sheet.default_url_format),
    )
    assert at_any_size([path], ACCURACY)[0][:2] == (0.5, 2)


def test_repeated_cells_of_ods_count_towards_the_limit(tmp_path):
    cell = 'office:value-type="float" office:value="1" table:number-columns-repeated="26"'
    path = ods(tmp_path / "a.ods", ods_row(cell, more='table:number-rows-repeated="1000000"'))
    assert "reaches to Z1000000" in run("score", path, ACCURACY).refusal()


def endless(folder, select):
    with closing(sqlite3.connect(folder / "a.db")) as database:
        counter = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)"
        database.execute(f"CREATE VIEW v AS {counter} {select}")
    return folder / "a.db"


NO_ROWS = ["SELECT n y, n p FROM c WHERE n < 0", "SELECT max(n) y, 1 p FROM c"]


@pytest.mark.parametrize("select", NO_ROWS)
def test_ctrl_c_stops_an_endless_view(tmp_path, monkeypatch, select):
    monkeypatch.setattr(_database, "ALWAYS_STEPS", 2_000_000_000)
    path, bounded = endless(tmp_path, select), _database._bounded
    timer = threading.Timer(0.05, _thread.interrupt_main)
    monkeypatch.setattr(_database, "_bounded", lambda *given: timer.start() or bounded(*given))
    with pytest.raises(KeyboardInterrupt) as stop:
        pf.io.read_table(path)
    assert str(stop.value.__context__) == "interrupted"


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (NO_ROWS[0], "steps, which is the limit"),
        ("SELECT n y, n p FROM c", "500 times its size"),
        ("SELECT zeroblob(1000000) y, n p FROM c", "500 times its size"),
    ],
)
def test_an_endless_view_stops_by_itself(tmp_path, monkeypatch, low_limit, select, message):
    monkeypatch.setattr(_database, "ALWAYS_STEPS", 0)
    monkeypatch.setattr(_database, "STEPS_PER_BYTE", 500)
    assert message in run("score", endless(tmp_path, select), ACCURACY).refusal()
