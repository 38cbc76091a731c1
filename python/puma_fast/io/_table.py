"""Any table file as a polars DataFrame that can name the place of each row."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from puma_fast._base import cached_property
from puma_fast._messages import InputTypeError, MissingExtraError, how_to_install, show, warn
from puma_fast._types import PathLike
from puma_fast.io._database import connect, database_tables
from puma_fast.io._files import File
from puma_fast.io._folders import find_tables
from puma_fast.io._grid import find_name
from puma_fast.io._number_columns import (
    as_numbers,
    check_holds_numbers,
    settled_notation,
    witnesses,
)
from puma_fast.io._numbers import shared_mark
from puma_fast.io._parts import Part, format_of, held_name, no_decimal, open_part
from puma_fast.io._scan import as_type, notes_of, place_in, shared_schema

if TYPE_CHECKING:
    import polars as pl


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
    decimal: Callable[[], str | None] | None = None
    """Gives the decimal mark that the file as a whole suggests, as `notation_of` takes it."""
    parts: list[FileTable] = field(default_factory=list, init=False)
    """The files of a stack, with their own types. `replace` leaves them out, as it should."""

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
        return self.place(row) + ("" if column is None else f", column {show(column.strip())}")

    def numbers(self, name: str, *, strict: bool = True) -> pl.Series:
        """A column as finite Float64, with null for an empty cell, NA, NaN or null.

        Unless `strict`, a cell that is no number is null too. An ambiguous one is always an error.
        """
        import polars as pl

        name = self.column(name)
        # A number that a part stores as such must not be read again under another's decimal mark.
        pieces = [(part.name, part.frame[part.column(name)]) for part in self.parts or [self]]
        for source, cells in pieces:
            check_holds_numbers(cells.dtype, name, source)
        found, where = witnesses(cells for _, cells in pieces), partial(self.where, column=name)
        notation = settled_notation(found, where, self.decimal or no_decimal, strict)
        return pl.concat([as_numbers(cells, notation).alias(name) for _, cells in pieces])


def read_table(
    path: PathLike, *, columns: Sequence[str] | None = None, table: str | None = None
) -> pl.DataFrame:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, Arrow, a workbook or SQLite as a polars DataFrame.

    The format, gzip, the encoding, the separator and the header row are found from the content.
    Cells of CSV and TSV stay text, so `NA` is a label and `007` is not `7`; only an empty cell is
    null. Whatever is skipped or guessed gives a warning. Needs the `report` extra.

    Parameters
    ----------
    path
        A file, a data set's folder, a pattern such as `"runs/*.csv"`, or `"-"` for standard input.
    columns
        The columns to read, in any letter case. The result has them as they are spelled here.
        By default all are read.
    table
        The table of a database, the sheet of a workbook or the key of a JSON object.

    Returns
    -------
    polars.DataFrame
        The rows of all the files.

    Examples
    --------
    >>> frame = pf.io.read_table("examples/synthetic_study.csv", columns=["truth", "answer"])
    >>> frame.row(0)
    ('feature', 'question')
    """
    source = open_table(path, columns, table)
    for note in source.notes:
        warn(note)
    asked = {held_name(name): name for name in (source.names if columns is None else columns)}
    source.frame.columns = [asked.get(name, name) for name in source.frame.columns]
    return source.frame


def open_table(
    path: PathLike | File, columns: Sequence[str] | None = None, table: str | None = None
) -> FileTable:
    """As `read_table`, with the notes, the hash and the rows' places."""
    if isinstance(columns, str) or (columns is not None and not len(columns)):
        raise InputTypeError(
            f"columns is {show(columns)}; pass a list of one or more names, or None."
        )
    wanted = None if columns is None else list(columns)
    with _needing_extra():
        if isinstance(path, File):
            return _read(open_part(path, wanted, table))
        parts = [_read(open_part(file, wanted, table)) for file in find_tables(path)]
    return parts[0] if len(parts) == 1 else stacked(os.fspath(path), parts)


def _read(part: Part) -> FileTable:
    frame, files = part.read(), [part.file]
    frame.columns = list(map(held_name, frame.columns))
    return FileTable(part.name, frame, part.names, part.notes, files, part.place, part.decimal)


def table_names(path: PathLike) -> list[str]:
    """The tables and views of an SQLite file. Empty for any other input, which is left unread."""
    file = File(os.path.expanduser(path))
    if path == "-" or not os.path.isfile(file.name) or format_of(file) != "sqlite":
        return []
    with connect(file) as database:
        return database_tables(database)


@contextmanager
def _needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"Reading tables needs {error.name}; {how_to_install('report')}", name=error.name
        ) from None


def stacked(pattern: str, tables: list[FileTable]) -> FileTable:
    """Tables with the same columns as one, named `pattern`."""
    import polars as pl

    parts = [part for table in tables for part in table.parts or [table]]
    schema = shared_schema([(part.name, part.frame.schema) for part in parts])
    frames = [
        pl.DataFrame({n: as_type(part.frame[part.column(n)], t) for n, t in schema.items()})
        for part in parts
    ]
    stack = FileTable(
        pattern,
        pl.concat(frames),
        parts[0].names,
        notes_of(parts),
        [file for part in parts for file in part.files],
        partial(place_in, [(part.place, part.frame.height) for part in parts]),
        lambda: shared_mark((part.decimal or no_decimal)() for part in parts),
    )
    stack.parts = parts
    return stack
