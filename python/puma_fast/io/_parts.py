"""One file of a table, opened by the reader that suits it. Every reader gives the same `Part`."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from puma_fast._messages import InputError, argument, show
from puma_fast.io._arrow_size import unpacked_size
from puma_fast.io._database import read_database
from puma_fast.io._delimited import sniff, unfenced
from puma_fast.io._files import File
from puma_fast.io._folders import folder_columns
from puma_fast.io._grid import Columns, NotFound, choose, folded, name_columns, read_grid
from puma_fast.io._json import is_json, read_json
from puma_fast.io._limits import MOST_EXPANSION, check_held
from puma_fast.io._number_columns import witnesses
from puma_fast.io._numbers import SHORT_CELL, decimal_mark
from puma_fast.io._plain import PlainCsv, plain_csv
from puma_fast.io._workbook import read_workbook

if TYPE_CHECKING:
    import polars as pl

SMALL_BYTES = 1 << 20
"""Up to this size, the `csv` module takes about as long as checking the file for polars."""
BATCH_ROWS = 1 << 20

_SIGNATURES = {
    b"SQLite format 3\x00": "sqlite",
    b"PAR1\x15": "parquet",
    b"ARROW1\x00\x00": "arrow",
    b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_COLUMNAR = {"parquet": "Parquet", "arrow": "Arrow", "arrow stream": "Arrow"}


def no_decimal() -> None:
    """The `decimal` of a format that suggests none."""


@dataclass(frozen=True)
class Part:
    """A file that has been checked. It can be read any number of times, and sent to a worker."""

    file: File
    name: str
    """The file as messages name it."""
    names: list[str]
    """Every column of the file."""
    notes: list[str]
    schema: pl.Schema
    """The wanted columns, under the names they were asked by, with their types as stored."""
    rows: int
    queries: Callable[[], Iterator[pl.LazyFrame]]
    """Gives the rows in order, in one query or in several."""
    place: Callable[[int], str]
    """From a row to its place, such as "a.csv, line 12"."""
    decimal: Callable[[], str | None] = no_decimal
    """Gives the `decimal_mark` of all the file's cells, for which it reads the file again."""
    held_bytes: int = 0
    """The memory that the rows take, if the file had to be read whole."""

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run one of the `queries`, or a query built on one."""
        with _blamed_on(self.file):
            return query.collect()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows as stored, in order."""
        # polars keeps what it has freed for a while: longer reads took 80 MB more.
        for query in self._short_queries(BATCH_ROWS // 4):
            yield self.collect(query if columns is None else query.select(by_name(columns)))

    def distinct(self) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Each batch's distinct rows, in any order, and how often each occurs."""
        import polars as pl

        # polars takes -0.0 for 0.0, but as labels they are spelled apart.
        floats = {name: dtype for name, dtype in self.schema.items() if dtype.is_float()}
        bits = by_name(list(floats)).cast(pl.Float64).reinterpret(dtype=pl.Int64)
        restored = [
            by_name([name]).reinterpret(dtype=pl.Float64).cast(dtype)
            for name, dtype in floats.items()
        ]
        for query in self._short_queries(BATCH_ROWS):
            groups = query.with_columns(bits).group_by(pl.all()).len("\x00count")
            rows = self.collect(groups.with_columns(restored))
            yield rows[:, :-1], rows[:, -1].cast(pl.Int64)

    def _short_queries(self, rows: int) -> Iterator[pl.LazyFrame]:
        if format_of(self.file) not in _COLUMNAR:
            return self.queries()
        (query,) = self.queries()
        return (query.slice(offset, rows) for offset in range(0, self.rows, rows))

    def read(self) -> pl.DataFrame:
        import polars as pl

        # A few bytes of Parquet can stand for billions of equal rows.
        _check_columnar(self.file, 8 * self.rows * len(self.schema))
        return pl.concat(map(self.collect, self.queries()))


def by_name(names: Sequence[str]) -> Any:
    """A selector that takes no name, not even "*" or "^a$", for a pattern."""
    import polars as pl

    return pl.selectors.matches("^(?:" + "|".join(map(pl.escape_regex, names)) + ")$")


def held_name(name: str) -> str:
    """What a series of this column is called: polars takes "^a$" for a pattern, and loses it.

    `find_name` looks past the added space.
    """
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def cells_in(batch: pl.DataFrame, name: str) -> pl.Series:
    return batch[name].alias(held_name(name))


def format_of(file: File) -> str:
    start = file.read(16)
    return next((name for mark, name in _SIGNATURES.items() if start.startswith(mark)), "text")


def open_part(file: File, wanted: Sequence[str] | None, table: str | None) -> Part:
    """A folder such as model=a gives the column `model` to a file that lacks it."""
    if wanted is None:
        part = _stored(file, None, table)
        below = "" if file.root is None else file.name.removeprefix(file.root)
        own = set(map(folded, part.names))
        added = {name: v for name, v in folder_columns(below).items() if folded(name) not in own}
        return _with_columns(part, added, [*part.names, *added])
    offered = {folded(name): value for name, value in folder_columns(file.name).items()}
    added = {}
    while True:
        try:
            part = _stored(file, [name for name in wanted if name not in added] or None, table)
            return _with_columns(part, added, wanted)
        except NotFound as error:
            if error.wanted in added or folded(error.wanted) not in offered:
                raise
            added[error.wanted] = offered[folded(error.wanted)]


def _with_columns(part: Part, added: dict[str, str | None], order: Sequence[str]) -> Part:
    import polars as pl

    if not added:
        return part
    places = {name: place for place, name in enumerate(part.schema)}

    def column(name: str) -> pl.Expr:
        if name in added:
            return pl.repeat(added[name], pl.len(), dtype=pl.String).alias(name)
        return pl.nth(places[name]).alias(name)

    schema = pl.Schema({name: part.schema.get(name, pl.String()) for name in order})
    return replace(
        part,
        names=[*part.names, *added],
        schema=schema,
        queries=lambda: (query.select(map(column, schema)) for query in part.queries()),
    )


def _stored(file: File, wanted: Sequence[str] | None, table: str | None) -> Part:
    kind = format_of(file)
    if kind in _COLUMNAR:
        _refuse_table(table, file.name)
        with _blamed_on(file):
            return _columnar(file, kind, wanted)
    is_large_text = kind == "text" and table is None and file.is_longer_than(SMALL_BYTES)
    if is_large_text and (plain := plain_csv(file, wanted)):
        return _plain(plain, wanted)
    return _whole(file, kind, wanted, table)


def released(part: Part, wanted: Sequence[str] | None, table: str | None) -> Part:
    """The part without its rows in memory. It reads its file again whenever it needs them."""
    if not part.held_bytes:
        return part
    reopen = partial(open_part, part.file, wanted, table)
    return replace(
        part,
        queries=lambda: reopen().queries(),
        place=lambda row: reopen().place(row),
        held_bytes=0,
    )


def _check_columnar(file: File, unpacked: int) -> None:
    if unpacked > MOST_EXPANSION * file.size:
        check_held(unpacked, file.name, "split it into several files")


def _refuse_table(table: str | None, name: str) -> None:
    if table is not None:
        raise InputError(
            f"{argument('table')} is {show(table)}, but {name} holds only one; leave it out."
        )


def _columnar(file: File, kind: str, wanted: Sequence[str] | None) -> Part:
    import polars as pl

    def scan() -> pl.LazyFrame:
        if kind == "arrow stream":
            return pl.read_ipc_stream(file.read()).lazy()
        source = os.path.abspath(file.path) if file.is_plain else file.read()
        return (pl.scan_parquet if kind == "parquet" else pl.scan_ipc)(source, glob=False)

    if kind != "parquet":
        with io.BytesIO(file.read()) if file.is_packed else file.open() as stream:
            _check_columnar(file, unpacked_size(stream))
    notes: list[str] = []
    whole = scan()
    stored = whole.head(0).collect()
    names = name_columns(stored.columns, notes)
    chosen = {name: names.index(own) for name, own in choose(wanted, names, file.name).items()}
    return Part(
        file,
        file.name,
        names,
        notes,
        pl.Schema({name: stored.dtypes[place] for name, place in chosen.items()}),
        whole.select(pl.len()).collect().item(),
        lambda: iter([scan().select(pl.nth(place).alias(name) for name, place in chosen.items())]),
        lambda row: f"{file.name}, row {row + 1}",
    )


@contextmanager
def _blamed_on(file: File) -> Iterator[None]:
    """Where polars reads a file that we have not checked, its errors are the file's."""
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if (kind := _COLUMNAR.get(format_of(file))) is None:
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is a damaged or cut-off {kind} file ({cause}); copy it again."
        ) from None


def _plain(plain: PlainCsv, wanted: Sequence[str] | None) -> Part:
    import polars as pl

    file, notes = plain.file, list(plain.notes)
    names = name_columns(plain.header, notes)
    chosen = {name: names.index(own) for name, own in choose(wanted, names, file.name).items()}

    def queries() -> Iterator[pl.LazyFrame]:
        for query in plain.queries():
            yield query.select(pl.nth(k).replace("", None).alias(n) for n, k in chosen.items())

    return Part(
        file,
        file.name,
        names,
        notes,
        pl.Schema(dict.fromkeys(chosen, pl.String)),
        sum(span.rows for span in plain.spans),
        queries,
        lambda row: f"{file.name}, line {plain.line(row)}",
        partial(_plain_decimal, plain),
    )


def _plain_decimal(plain: PlainCsv) -> str | None:
    def short_cells() -> Iterator[pl.Series]:
        for query in plain.queries():
            for cells in query.collect():
                # A number has no letter but the exponent's, and ids and prose are slow to parse.
                is_short = cells.str.len_chars() < SHORT_CELL
                yield cells.filter(is_short & ~cells.str.contains("[a-df-zA-DF-Z:/_]"))

    _, above = sniff(plain.preamble.decode("utf-8-sig"))
    titles = (cell for _, cells in plain.dialect.rows(above, "") for cell in cells)
    telling = (cell for _, cell in witnesses(short_cells()).values())
    return decimal_mark(chain(titles, telling), plain.dialect.separator)


def _whole(file: File, kind: str, wanted: Sequence[str] | None, table: str | None) -> Part:
    notes: list[str] = []
    name, unit = file.name, "row"
    decimal: Callable[[], str | None] = no_decimal
    if kind == "sqlite":
        found, name = read_database(file, wanted, table, notes)
    elif kind == "workbook":
        found, name = read_workbook(file, wanted, table, notes)
    elif is_json(name, text := unfenced(file.text(notes))):
        found, unit = read_json(text, wanted, table, name, notes)
    else:
        _refuse_table(table, name)
        dialect, text = sniff(text, wanted, notes)
        found = read_grid(dialect.rows(text, name), wanted, name, notes)
        unit, decimal = "line", partial(_text_decimal, file, wanted)
    try:
        frame, places = _frame(found), found.places
    except RecursionError:
        raise InputError(f"{name} has a cell that is nested too deeply; correct it.") from None
    return Part(
        file,
        name,
        found.names,
        notes,
        frame.schema,
        frame.height,
        lambda: iter([frame.lazy()]),
        lambda row: f"{name}, {unit} {places[row]}",
        decimal,
        # A Python int in a list takes 36 bytes.
        int(frame.estimated_size()) + 36 * frame.height,
    )


def _text_decimal(file: File, wanted: Sequence[str] | None) -> str | None:
    dialect, text = sniff(unfenced(file.text([])), wanted)
    return dialect.decimal(text)


def _frame(found: Columns) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame({name: series_of(values) for name, values in found.values.items()})


def series_of(values: list[Any]) -> pl.Series:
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
            if len(inner) == 1 and inner <= {str, int, float, bool}:
                return pl.Series(values, dtype=pl.List(inner.pop()))
        elif len(types) == 1 and types != {dict}:
            return pl.Series(values, dtype=types.pop())
    return text_series(values)


def text_series(values: list[Any]) -> pl.Series:
    """Lists and records become JSON."""
    import polars as pl

    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    as_json = type(value) in (bool, list, dict)
    text = json.dumps(value, ensure_ascii=False, default=str) if as_json else str(value)
    # JSON can spell half of a surrogate pair, as a reply cut off inside an emoji does.
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
