"""Files that hold several tables: SQLite databases and workbooks."""

from __future__ import annotations

import io
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from puma_fast._messages import InputError, counted, keyword, show, show_some
from puma_fast.io._files import File
from puma_fast.io._grid import Columns, choose, filled, find_name, name_columns, read_grid

_ERROR_CELL = re.compile(rb'<(?:\w+:)?c r="(\w+)"[^<>]* t="e"')


@contextmanager
def connect(file: File) -> Iterator[sqlite3.Connection]:
    """A read-only connection, which leaves no journal beside the file."""
    with ExitStack() as stack:
        path = Path(file.path).resolve()
        if not file.is_plain:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy.db")
            path.write_bytes(file.read())
        # Even a reader creates the log of a write-ahead database, unless told that none is due.
        at_rest = file.read(19)[18:] == b"\x02" and not Path(f"{path}-wal").exists()
        try:
            uri = f"{path.as_uri()}?mode=ro{'&immutable=1' * at_rest}"
            yield stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        except sqlite3.Error as error:
            raise InputError(f"{file.name} cannot be read as a database: {error}.") from None


def database_tables(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
    return [name for (name,) in database.execute(query) if not name.startswith("sqlite_")]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _one(table: str | None, names: Sequence[str], source: str, kind: str) -> str:
    if not names:
        raise InputError(f"{source} is empty; check the step that wrote it.")
    if table is None and len(names) > 1:
        raise InputError(
            f"{source} has the {kind}s {show_some(names, 20)}; choose one with {keyword('table')}."
        )
    return names[0] if table is None else find_name(table, names, source, kind)


def read_database(
    file: File, wanted: Sequence[str] | None, table: str | None, notes: list[str]
) -> tuple[Columns, str]:
    """The wanted columns, and the table's name for messages."""
    with connect(file) as database:
        table = _one(table, database_tables(database), file.name, "table")
        source = f"{file.name}, table {show(table)}"
        cursor = database.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0")
        stored = [column[0] for column in cursor.description]
        names = name_columns(stored, notes)
        chosen = choose(wanted, names, source)
        listed = ", ".join(_quoted(stored[names.index(own)]) for own in chosen.values())
        # Without NOT INDEXED a covering index would set the order of the rows.
        rows = database.execute(f"SELECT {listed} FROM {_quoted(table)} NOT INDEXED").fetchall()
    values = {name: [row[place] for row in rows] for place, name in enumerate(chosen)}
    return Columns(names, values, range(1, len(rows) + 1)), source


def read_workbook(
    file: File, wanted: Sequence[str] | None, table: str | None, notes: list[str]
) -> tuple[Columns, str]:
    """The wanted columns, and the sheet's name for messages."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        names = book.sheet_names
        if table is not None:
            names = [find_name(table, names, file.name, "sheet")]
        sheets = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except CalamineError as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). If it is an archive, unpack it; "
            "if it has a password, save it without."
        ) from None
    used = [name for name, rows in sheets.items() if any(map(filled, rows))]
    if len(used) > 1 and wanted:
        fitting = [name for name in used if _has(sheets[name], wanted)]
        if len(fitting) == 1:
            used = fitting
            notes.append(f"Read the sheet {show(used[0])}, the only one with these columns.")
    sheet = _one(None, used, file.name, "sheet")
    source = f"{file.name}, sheet {show(sheet)}"
    if errors := _error_cells(file, sheet):
        notes.append(
            f"Read {counted(len(errors), 'cell')} with an error such as #DIV/0! as empty: "
            f"{show_some(errors)}."
        )
    margin = min(min(places) for row in sheets[sheet] if (places := filled(row)))
    rows = ([_cell(cell) for cell in row[margin:]] for row in sheets[sheet])
    return read_grid(enumerate(rows, 1), wanted, source, notes), source


def _error_cells(file: File, sheet: str) -> list[str]:
    """Their addresses, in an xlsx file. calamine gives such a cell as an empty one."""
    from xml.etree.ElementTree import ParseError, fromstring
    from zipfile import BadZipFile, ZipFile

    with suppress(BadZipFile, KeyError, ParseError), ZipFile(io.BytesIO(file.read())) as book:
        links = fromstring(book.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for entry in fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            if entry.get("name") == sheet:
                key = next((v for k, v in entry.items() if k.endswith("}id")), None)
                cells = book.read("xl/" + targets[key].removeprefix("/xl/"))
                return [address.decode() for address in _ERROR_CELL.findall(cells)]
    return []


def _has(rows: list[list[Any]], wanted: Sequence[str]) -> bool:
    try:
        read_grid(enumerate(rows[:40], 1), wanted, "", [])
    except ValueError:
        return False
    return True


def _cell(cell: Any) -> Any:
    """A workbook has no integers, but the label or id 7 is not to become 7.0."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )
