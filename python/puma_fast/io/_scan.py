"""One or more files as one table, read in batches. What concerns all of them is decided once."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from puma_fast._messages import InputError, keyword, show, show_some
from puma_fast._types import PathLike
from puma_fast.io._files import File
from puma_fast.io._folders import find_tables
from puma_fast.io._grid import find_name
from puma_fast.io._number_columns import (
    Witnesses,
    check_holds_numbers,
    holds_numbers,
    is_typed,
    joined,
    settled_notation,
    witnesses,
)
from puma_fast.io._numbers import Notation, shared_mark
from puma_fast.io._parts import Part, cells_in, open_part, released, text_series

if TYPE_CHECKING:
    import polars as pl

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, which runs the work here. Another may send it to workers, but keeps the order."""

HELD_BYTES = 1 << 27
"""Files that had to be read whole stay in memory up to this size in all. Others are read again."""


@dataclass(frozen=True)
class TableScan:
    """Checked files, whose parts' batches are together the table that `open_table` gives."""

    name: str
    """The input as messages name it."""
    parts: Sequence[Part]
    schema: pl.Schema
    """The types that hold every part's cells."""

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def notes(self) -> list[str]:
        return notes_of(self.parts)

    def place(self, row: int) -> str:
        """From a row, counted through all the batches, to "a.csv, line 12"."""
        return place_in([(part.place, part.rows) for part in self.parts], row)

    def decimal(self) -> str | None:
        return shared_mark(part.decimal() for part in self.parts)

    def notations(
        self, columns: Sequence[str], lenient: Collection[str] = (), mapper: Mapper = map
    ) -> dict[str, Notation]:
        """What `as_numbers` needs for each of these columns, after one pass that checks them.

        Only the `lenient` columns may hold text that is no number.
        """
        found = list(mapper(partial(_witnesses, columns=columns), self.parts))
        notations = {}
        for name in columns:
            for part in self.parts:
                check_holds_numbers(part.schema[name], name, part.name)
            notations[name] = settled_notation(
                joined((own[name], part.rows) for own, part in zip(found, self.parts, strict=True)),
                partial(self._where, column=name),
                self.decimal,
                strict=name not in lenient,
            )
        return notations

    def split(self, least_rows: int) -> list[TableScan]:
        """A scan for each file, with the types of the whole. A shorter file takes in the next."""
        groups: list[list[Part]] = []
        rows = least_rows
        for part in self.parts:
            if rows >= least_rows:
                groups.append([])
                rows = 0
            groups[-1].append(part)
            rows += part.rows
        return [replace(self, parts=parts) for parts in groups]

    def _where(self, row: int, column: str) -> str:
        return f"{self.place(row)}, column {show(column)}"


def scan_table(
    paths: Sequence[PathLike],
    columns: Sequence[str],
    table: str | None = None,
    mapper: Mapper = map,
) -> TableScan:
    """Check the files that the paths and patterns name, and say how to read these columns.

    Parquet and plain CSV are never held whole. Any other file must fit in memory by itself.
    """
    files = [file for path in paths for file in find_tables(path)]
    if mapper is not map:
        files = [replace(file, folder=os.getcwd()) for file in files]
    # Rows that a worker has read would otherwise all travel here.
    work = partial(_open, columns=columns, table=table, hold=mapper is map)
    parts: list[Part] = []
    held = 0
    for part in mapper(work, files):
        if len(files) > 1 and held + part.held_bytes > HELD_BYTES:
            part = released(part, columns, table)
        held += part.held_bytes
        parts.append(part)
    name = parts[0].name if len(parts) == 1 else ", ".join(os.fspath(path) for path in paths)
    return TableScan(name, parts, shared_schema([(part.name, part.schema) for part in parts]))


def _open(file: File, columns: Sequence[str], table: str | None, hold: bool) -> Part:
    part = open_part(file, columns, table)
    return part if hold else released(part, columns, table)


def _witnesses(part: Part, columns: Sequence[str]) -> dict[str, Witnesses]:
    found: dict[str, Witnesses] = {name: {} for name in columns}
    types = {name: part.schema[name] for name in columns}
    # Whole numbers cannot be wrong, and records and bytes are refused by their type.
    unsure = [n for n, t in types.items() if t.is_float() or (holds_numbers(t) and not is_typed(t))]
    offset = 0
    for batch in part.batches(unsure) if unsure else ():
        for name in unsure:
            found[name] = joined(
                [(found[name], offset), (witnesses([cells_in(batch, name)]), len(batch))]
            )
        offset += len(batch)
    return found


def notes_of(parts: Sequence[Any]) -> list[str]:
    """The notes of tables, which of several say whose they are."""
    if len(parts) == 1:
        return list(parts[0].notes)
    return [f"{part.name}: {note}" for part in parts for note in part.notes]


def place_in(parts: Sequence[tuple[Callable[[int], str], int]], row: int) -> str:
    """The place of a row, given how each part names its own rows and how many it has."""
    ends = accumulate(rows for _, rows in parts)
    (place, rows), end = next(pair for pair in zip(parts, ends, strict=True) if row < pair[1])
    return place(row - (end - rows))


def shared_schema(parts: Sequence[tuple[str, pl.Schema]]) -> pl.Schema:
    """For the columns of the first of these named schemas, types that hold every part's cells."""
    import polars as pl

    (first_name, first), *others = parts
    types = {column: {dtype: first_name} for column, dtype in first.items()}
    for name, schema in others:
        if len(schema) != len(first):
            raise InputError(
                f"{name} has the columns {show_some(schema.names(), 20)}, but {first_name} has "
                f"{show_some(first.names(), 20)}; name the shared ones with {keyword('columns')}."
            )
        for column, seen in types.items():
            seen.setdefault(schema[find_name(column, schema.names(), name)], name)
    return pl.Schema({column: _shared_type(column, seen) for column, seen in types.items()})


def _shared_type(column: str, files: Mapping[pl.DataType, str]) -> pl.DataType:
    """`files` has the first file with each of the column's types."""
    import polars as pl

    types = [dtype for dtype in files if dtype != pl.Null] or list(files)
    if len(types) == 1:
        return types[0]
    if len({_family(dtype) for dtype in types} - {"text"}) > 1 or (
        pl.Duration in types and any(dtype != pl.Duration for dtype in types)
    ):
        listed = ", but ".join(f"{dtype} in {files[dtype]}" for dtype in types)
        raise InputError(f"Column {show(column)} holds {listed}; save it with one type.")
    if any(_family(dtype) == "text" for dtype in types):
        return pl.String()
    empty = [pl.DataFrame(schema={column: dtype}) for dtype in types]
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def _family(dtype: pl.DataType) -> object:
    """Types of one family convert to one another without changing their meaning."""
    import polars as pl

    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return "text"
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    if isinstance(dtype, pl.List | pl.Array):
        inner = _family(dtype.inner)  # type: ignore[arg-type]
        return "list", "text" if inner == "number" else inner
    if isinstance(dtype, pl.Datetime) or dtype == pl.Date:
        return "time", getattr(dtype, "time_zone", None)
    return dtype if dtype.is_nested() else dtype.base_type()


def as_type(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A part's column in the type that all the parts share."""
    import polars as pl

    if cells.dtype == dtype:
        return cells
    if dtype == pl.String and cells.dtype.is_nested():
        return text_series(cells.to_list()).alias(cells.name)
    # As text, NaN would become a label.
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(dtype)
