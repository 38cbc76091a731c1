"""Fuzz the table readers: python tests/fuzz/fuzz_tables.py -max_total_time=60 (needs atheris)."""

import io
import sys
import tempfile
import warnings
import zipfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import atheris
import polars as pl
import xlsxwriter

with atheris.instrument_imports(include=["puma_fast.io"]):
    import puma_fast.io
    from puma_fast._messages import InputError
    from puma_fast.io import _parts
    from puma_fast.io._arrow_size import unpacked_size
    from puma_fast.io._table import open_table

# Bytes from 128 stand for pieces that chance would seldom spell.
TABLE = ['"y" "p"\n', "y p\n", "y,p\n", "y\tp\n", '"1" ', "1\t", "2 ", '"a b"', '\\"', "1,5", "é"]
TABLE += ["a,b\n", "1,2\n", "1 2\n", "Mean,", "Total,", "sep=;\n", "\r\n", "\ufeff", "\n"]
CARBON = ["31/05/2024 10:00:10,", "1/2/24 10:00,", "2024-05-31T10:00:10Z,", "0001-01-01T00:00+05,"]
CARBON += [",", "a,", "10,1,4\n", "1e308,3,12\n", ",3,12\n"]
SHEET = ['<row r="3">', "<row>", "</row>", '<c r="B4">', '<c r="XFD9999">', '<c t="e">', "<c>"]
SHEET += ["</c>", "<v>1</v>", "<v/>", "<f>A1</f>", '<mergeCell ref="A1:B9"/>', '<mergeCell ref="']
SHEET += ['<c r="', '"/>', '">', "B2:A1", '<row><c r="A2"><v>7</v></c></row>', "4294967297"]


def spelled(data, pieces):
    return "".join(chr(b) if b < 128 else pieces[b % len(pieces)] for b in data).encode()


def outcome(path, wanted):
    try:
        table = open_table(path, wanted)
    except InputError as error:
        return str(error)
    return table.frame.to_dict(as_series=False), table.notes


def check_text(path, data):
    """A file's size changes nothing but how it is read."""
    path.write_bytes(spelled(data, TABLE))
    wanted = ["y", "p"] if len(data) % 2 else None
    small = outcome(path, wanted)
    with patch.object(_parts, "SMALL_BYTES", 0):
        assert outcome(path, wanted) == small


def check_carbon(path, data):
    header = b"timestamp,run_id,duration,emissions,energy_consumed\n"
    path.write_bytes(header + spelled(data, CARBON))
    try:
        assert puma_fast.io.read_codecarbon(path).co2eq_kg >= 0
    except InputError as error:
        assert str(path) in str(error)


def check_sheet(path, data):
    with zipfile.ZipFile(BOOK) as clean, zipfile.ZipFile(path, "w") as book:
        for name in clean.namelist():
            end = b"</sheetData>"
            book.writestr(name, clean.read(name).replace(end, spelled(data, SHEET) + end))
    outcome(path, None)


def check_arrow(path, data):
    content = bytearray(ARROW)
    for place, byte in zip(data[::2], data[1::2], strict=False):
        content[place * 2 % len(content)] = byte
    assert unpacked_size(io.BytesIO(content)) >= 0


def check(path, data):
    if data:
        [check_text, check_text, check_carbon, check_sheet, check_arrow][data[0] % 5](
            path, data[1:]
        )


BOOK = io.BytesIO()
ARROW = pl.DataFrame({"y": [1], "p": ["a"]}).write_ipc_stream(None, compression="zstd").getvalue()

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with xlsxwriter.Workbook(BOOK) as workbook:
        workbook.add_worksheet().write_row(0, 0, ["y", "p"])
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, partial(check, Path(folder) / "file"))
        atheris.Fuzz()
