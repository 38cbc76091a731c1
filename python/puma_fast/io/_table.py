"""Any table file as a polars DataFrame that can name the place of each row."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache
from typing import TYPE_CHECKING, Any

from puma_fast._base import cached_property
from puma_fast._messages import InputError, InputTypeError, MissingExtraError, show, show_some, warn
from puma_fast.io._delimited import HEAD_SIZE, sniff, unfenced
from puma_fast.io._files import File, PathLike, find_files
from puma_fast.io._grid import Columns, find_name, read_grid
from puma_fast.io._json import read_json
from puma_fast.io._numbers import parse_numbers
from puma_fast.io._scan import damaged_parquet, scan_delimited, scan_parquet
from puma_fast.io._stores import connect, database_tables, read_database, read_workbook

if TYPE_CHECKING:
    import polars as pl

_SIGNATURES = {
    b"SQLite format 3\x00": "sqlite",
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]"])')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.I)


@dataclass
class FileTable:
    """A table, and where it came from."""

    name: str
    """The file as messages name it."""
    frame: pl.DataFrame
    names: list[str]
    """Every column of the file, also those that `frame` leaves out."""
    notes: list[str]
    """What was skipped or guessed, as sentences."""
    files: list[File]
    place: Callable[[int], str]
    """From a row of `frame` to its place, such as "a.csv, line 12"."""
    decimal: str | None = None
    """The decimal mark that the file as a whole suggests, as `parse_numbers` takes it."""

    @cached_property
    def sha256(self) -> str:
        """The hash of the bytes as stored; of several files, one after the other."""
        digest = hashlib.sha256()
        for file in self.files:
            with file.open() as stream:
                while block := stream.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def column(self, name: str) -> str:
        """The frame's name for a column, whatever the letter case and outer spaces."""
        return find_name(name, self.frame.columns, self.name)

    def where(self, row: int, column: str | None = None) -> str:
        """A cell's place for a message: "a.csv, line 12, column 'points'"."""
        return self.place(row) + ("" if column is None else f", column {show(column)}")

    def numbers(self, name: str, *, strict: bool = True) -> pl.Series:
        """A column as finite Float64, with null for an empty cell, NA, NaN or null.

        Unless `strict`, a cell that is no number is null too. An ambiguous one is always an error.
        """
        import polars as pl

        cells = self.frame[self.column(name)]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(f"{self.name}: column {show(name)} holds {cells.dtype}, not numbers.")
        if isinstance(cells.dtype, pl.Duration):
            return cells.dt.total_microseconds() / 1e6
        typed = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
        cells = cells.cast(pl.Float64).fill_nan(None) if typed else cells.cast(pl.String)
        if typed or self.decimal in (None, "."):
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() == cells.null_count() and values.is_finite().all():
                return values
        cells = cells.cast(pl.String)
        distinct = cells.drop_nulls().unique(maintain_order=True)
        parsed = parse_numbers(
            distinct.to_list(),
            lambda index: self.where((cells == distinct[index]).arg_true()[0], cells.name),
            "." if typed else self.decimal,
            strict,
        )
        return cells.replace_strict(
            distinct, pl.Series(parsed, dtype=pl.Float64), default=None, return_dtype=pl.Float64
        )


def read_table(
    path: PathLike, *, columns: Sequence[str] | None = None, table: str | None = None
) -> pl.DataFrame:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, a workbook or SQLite as a polars DataFrame.

    The format, gzip, the encoding, the separator and the header row are found from the content.
    Cells of CSV and TSV stay text, so `NA` is a label and `007` is not `7`; only an empty cell is
    null. Whatever is skipped or guessed gives a warning. Needs the `report` extra.

    Parameters
    ----------
    path
        A file, a pattern such as `"runs/*.csv"`, or `"-"` for standard input.
    columns
        The columns to read, in any letter case. The result has them as they are spelled here.
    table
        The table of a database, the sheet of a workbook or the key of a JSON object.
    """
    source = open_table(path, columns, table)
    for note in source.notes:
        warn(note)
    return source.frame


def open_table(
    path: PathLike, columns: Sequence[str] | None = None, table: str | None = None
) -> FileTable:
    """As `read_table`, with the notes, the hash and the rows' places."""
    if isinstance(columns, str) or (columns is not None and not len(columns)):
        raise InputTypeError(
            f"columns is {show(columns)}; pass a list of one or more names, or None."
        )
    wanted = None if columns is None else list(columns)
    with _needing_extra():
        parts = [_open(file, wanted, table) for file in find_files(path)]
    return parts[0] if len(parts) == 1 else stacked(os.fspath(path), parts)


def scan_table(path: PathLike, columns: Sequence[str]) -> pl.LazyFrame | None:
    """The columns of clean CSV (as text) or Parquet files, to stream. None for any other input.

    A flaw past the head of a file raises a `PolarsError` on `collect`. In both cases `open_table`
    gives the right table or the right message. In a text column, a point is the decimal mark.
    """
    import polars as pl

    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return None
    frames = []
    for file in find_files(path):
        if _format(file) == "parquet":
            frames.append(scan_parquet(file, columns, [])[0])
        elif (scan := _scan_text(file, columns)) and scan[2] in (None, "."):
            frames.append(scan[0])
        else:
            return None
    return pl.concat(frames)


def table_names(path: PathLike) -> list[str]:
    """The tables and views of an SQLite file. Empty for any other input, which is left unread."""
    file = File(os.path.expanduser(path))
    if path == "-" or not os.path.isfile(file.name) or _format(file) != "sqlite":
        return []
    with connect(file) as database:
        return database_tables(database)


@contextmanager
def _needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Reading tables needs {error.name}: pip install 'puma-fast[report]'", name=error.name
        ) from None


def _format(file: File) -> str:
    start = file.read(16)
    return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")


def _is_json(file: File, text: str) -> bool:
    named = _JSON_NAME.search(file.name) and text.lstrip().startswith(("{", "[", "/"))
    return bool(named or _JSON_START.match(text))


def _scan_text(
    file: File, wanted: Sequence[str] | None
) -> tuple[pl.LazyFrame, list[str], str | None] | None:
    if _format(file) != "text" or _is_json(file, file.read(1000).decode("utf-8-sig", "replace")):
        return None
    return scan_delimited(file, wanted)


def _open(file: File, wanted: list[str] | None, table: str | None) -> FileTable:
    import polars as pl

    notes: list[str] = []
    kind, name, unit, decimal = _format(file), file.name, "row", None
    if kind == "sqlite":
        found, name = read_database(file, wanted, table, notes)
    elif kind == "workbook":
        found, name = read_workbook(file, wanted, table, notes)
    elif kind == "parquet":
        _refuse_table(table, name)
        lazy, names = scan_parquet(file, wanted, notes)
        try:
            frame = lazy.collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise damaged_parquet(file, error) from None
        return FileTable(name, frame, names, notes, [file], lambda row: f"{name}, row {row + 1}")
    elif table is None and (large := _open_large(file, wanted)):
        return large
    elif _is_json(file, text := unfenced(file.text(notes))):
        found, unit = read_json(text, wanted, table, name, notes)
    else:
        _refuse_table(table, name)
        dialect, text = sniff(text)
        found = read_grid(dialect.rows(text, name), wanted, name, notes)
        unit, decimal = "line", dialect.decimal(text)
    places = found.places
    return FileTable(
        name, _frame(found), found.names, notes, [file],
        lambda row: f"{name}, {unit} {places[row]}", decimal,
    )  # fmt: skip


def _refuse_table(table: str | None, name: str) -> None:
    if table is not None:
        raise InputError(f"table is {show(table)}, but {name} holds only one; leave it out.")


def _open_large(file: File, wanted: list[str] | None) -> FileTable | None:
    """A large CSV through polars, if it is clean. Its lines are counted only for a message."""
    import polars as pl

    @cache
    def lines() -> Sequence[int]:
        dialect, text = sniff(file.text([]))
        return read_grid(dialect.rows(text, file.name), wanted, file.name, []).places

    if (
        file.is_plain
        and os.path.getsize(file.name) > HEAD_SIZE
        and (scan := _scan_text(file, wanted))
    ):
        with suppress(pl.exceptions.PolarsError):
            return FileTable(
                file.name, scan[0].collect(), scan[1], [], [file],
                lambda row: f"{file.name}, line {lines()[row]}", scan[2],
            )  # fmt: skip
    return None


def _frame(found: Columns) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame({name: _series(values) for name, values in found.values.items()})


def _series(values: list[Any]) -> pl.Series:
    """Values of one type keep it. A mixed column becomes text, so that nothing is lost."""
    import polars as pl

    values = [None if value == "" or value != value else value for value in values]
    types: set[Any] = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:  # a workbook's midnight comes as a date
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        types = {datetime}
    with suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):
        if types == {int, float} and all(abs(v) <= 2**53 for v in values if type(v) is int):
            return pl.Series(values, dtype=pl.Float64)
        if types == {list}:
            inner = {type(item) for value in values for item in value or ()} - {type(None)}
            if len(inner) == 1 and inner <= {str, int, float}:
                return pl.Series(values, dtype=pl.List(inner.pop()))
        elif len(types) == 1 and types != {dict}:
            return pl.Series(values, dtype=types.pop())
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = (
        json.dumps(value, ensure_ascii=False) if type(value) in (bool, list, dict) else str(value)
    )
    # JSON can spell half of a surrogate pair, as a reply cut off inside an emoji does.
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def stacked(pattern: str, parts: list[FileTable]) -> FileTable:
    """Tables with the same columns as one, named `pattern`."""
    import polars as pl

    first = parts[0]
    frames = []
    for part in parts:
        if part.frame.width != first.frame.width:
            raise InputError(
                f"{part.name} has the columns {show_some(part.names, 20)}, but {first.name} has "
                f"{show_some(first.names, 20)}; name the shared ones with columns=."
            )
        frames.append(pl.DataFrame({n: part.frame[part.column(n)] for n in first.frame.columns}))

    def place(row: int) -> str:
        for part in parts:
            if row < part.frame.height:
                break
            row -= part.frame.height
        return part.place(row)

    marks = {part.decimal for part in parts}
    return FileTable(
        pattern,
        pl.concat(frames, how="vertical_relaxed"),
        first.names,
        [f"{part.name}: {note}" for part in parts for note in part.notes],
        [file for part in parts for file in part.files],
        place,
        marks.pop() if len(marks) == 1 else None if marks == {None, "."} else "?",
    )
