"""SQLite databases, which are only ever read."""

from __future__ import annotations

import sqlite3
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from puma_fast._messages import InputError, show
from puma_fast.io._files import File
from puma_fast.io._grid import Columns, choose, choose_table, name_columns
from puma_fast.io._limits import Budget

# A view is a program, and need not end. SQLite takes some 50 million steps a second.
ALWAYS_STEPS = 200_000_000
STEPS_PER_BYTE = 5000
_STEPS_PER_CHECK = 10_000
_REMEDY = "save the view's rows as a table"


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


@contextmanager
def _bounded(database: sqlite3.Connection, most: int, source: str) -> Iterator[None]:
    """Queries stop on Ctrl-C, which Python notices only in its own code, or after `most` steps."""
    steps = 0

    def is_over() -> bool:
        nonlocal steps
        steps += _STEPS_PER_CHECK
        return steps > most

    database.set_progress_handler(is_over, _STEPS_PER_CHECK)
    try:
        yield
    except sqlite3.OperationalError as error:
        if steps > most:
            raise InputError(
                f"{source} takes SQLite over {most:,} steps, which is the limit for a file of "
                f"this size; if it ever ends, {_REMEDY}."
            ) from None
        if str(error) == "interrupted":  # sqlite3 drops the exception that stopped the handler
            raise KeyboardInterrupt from None
        raise


def database_tables(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
    return [name for (name,) in database.execute(query) if not name.startswith("sqlite_")]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_database(
    file: File, wanted: Sequence[str] | None, table: str | None, notes: list[str]
) -> tuple[Columns, str]:
    """The wanted columns, and the table's name for messages."""
    with connect(file) as database:
        table = choose_table(table, database_tables(database), file.name, "table")
        source = f"{file.name}, table {show(table)}"
        pages, page = (
            database.execute(f"PRAGMA page_{n}").fetchone()[0] for n in ("count", "size")
        )
        budget, rows = Budget(source, _REMEDY, lambda: pages * page), []
        with _bounded(database, ALWAYS_STEPS + STEPS_PER_BYTE * pages * page, source):
            cursor = database.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0")
            stored = [column[0] for column in cursor.description]
            names = name_columns(stored, notes)
            chosen = choose(wanted, names, source)
            listed = ", ".join(_quoted(stored[names.index(own)]) for own in chosen.values())
            # Without NOT INDEXED a covering index would set the order of the rows.
            for row in database.execute(f"SELECT {listed} FROM {_quoted(table)} NOT INDEXED"):
                budget.spend(sum(map(sys.getsizeof, row), sys.getsizeof(row)))
                rows.append(row)
    values = {name: [row[place] for row in rows] for place, name in enumerate(chosen)}
    return Columns(names, values, range(1, len(rows) + 1)), source
