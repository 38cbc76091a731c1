"""The truth in a file of its own, and plain texts with one item a line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from puma_fast._app.request import PER_SYSTEM, Kinds, Request
from puma_fast._app.study import cells
from puma_fast._app.study.lists import list_in
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._files import File, find_files
from puma_fast.io._grid import NotFound, find_name, is_number
from puma_fast.io._parts import format_of, series_of
from puma_fast.io._table import FileTable, open_table, stacked

LINE = "text"
"""The one column of a plain text."""
_TABLE_NAME = re.compile(r"\.[ct]sv(\.gz)?\Z", re.I)
_ID_NAME = re.compile(r"(?i:(\A|[\W_])(id|key|idx|index)\Z)|[a-z](Id|ID|key)\Z")


def advice() -> str:
    return f"If the truth is in a file of its own, name that with {how_to_set('truth_file')}."


@contextmanager
def suggested(request: Request) -> Iterator[None]:
    """Around the opening of files, one of which may lack the truth or the predictions."""
    try:
        yield
    except NotFound as error:
        sides = [request.truth, *(request.pred if len(request.files) > 1 else ())]
        if request.truth and not request.truth_file and error.wanted in sides:
            raise InputError(f"{error} {advice()}") from None
        raise


class Lines(FileTable):
    """A plain text, whose column has no name to show."""

    def where(self, row: int, column: str | None = None) -> str:
        return self.place(row)


def open_lines(file: File, flag: str, due: int = 1) -> FileTable:
    """Each line as it is, or each entry of a JSON list. `flag` would name a column.

    Past the lines that are `due`, empty ones at the end are no items.
    """
    notes: list[str] = []
    text = file.text(notes) if format_of(file) == "text" else None
    # Only line ends part the items: a segment may hold U+2028 or a form feed.
    lines = [] if text is None else re.split(r"\r?\n" if "\n" in text else "\r", text)
    values: list[Any] = lines[:-1] if lines and not lines[-1] else lines
    while len(values) > due and not values[-1].strip():
        values.pop()
    unit = "line"
    if text and text.lstrip().startswith("[") and (listed := list_in(text)):
        values, unit = listed, "entry"
    if text is None or _is_table(file.name, values):
        raise InputError(
            f"{file.name} is a table, not a text with one item a line; name its column with "
            f"{how_to_set(flag)}. A table needs a header."
        )
    frame = series_of(values).alias(LINE).to_frame()
    return Lines(
        file.name, frame, [LINE], notes, [file], lambda row: f"{file.name}, {unit} {row + 1}"
    )


def _is_table(name: str, items: list[Any]) -> bool:
    first = items[0]
    if not isinstance(first, str):
        return isinstance(first, dict)
    if re.match(r'\s*\{\s*("|\Z)', first):
        return True
    lines = [item for item in items[:200] if isinstance(item, str) and item.strip()]
    if _TABLE_NAME.search(name):
        has_header = not (is_number(first) or first in items[1:])
        return has_header or any(mark in first for mark in ",;\t")
    # Prose has a space after a comma, and a decimal comma has no header above it.
    marks = [r"\t"] if is_number(first) or list_in(first) else [r"\t", r"[,;]\S"]
    return any(all(re.search(mark, line) for line in lines) for mark in marks)


def open_texts(paths: Sequence[str], truth: FileTable) -> list[FileTable]:
    """Plain texts of predictions, one for each path."""
    tables = []
    for path in paths:
        first, *others = find_files(path)
        if others:
            raise InputError(f"{path} matches several files, and a plain text is one; name it.")
        tables.append(open_lines(first, "pred", len(truth.frame)))
    return tables


def open_truth(request: Request, kinds: Kinds) -> tuple[FileTable, Request]:
    """Also the request with its truth named. Several files are the references of a text."""
    if kinds.truth is None:
        raise InputError(f"This metric takes one column; leave {setting('truth_file')} out.")
    if request.truth is None:
        check_no_column_is_named(Request((), id=request.id), "truth")
        files = [file for path in request.truth_file for file in find_files(path)]
        tables = [open_lines(file, "truth") for file in files]
        request = replace(request, truth=LINE)
    else:
        tables = [_with_columns(path, request) for path in request.truth_file]
    first, *others = tables
    if not others:
        return first, request
    if kinds.truth != "text":
        raise InputError(
            f"{setting('truth_file')} takes several files only for the references of a text; "
            "name one."
        )
    for other in others:
        _check_lengths(other, first)
        if request.id and not cells.names(other, request.id, "id").equals(
            cells.names(first, request.id, "id")
        ):
            raise InputError(f"{other.name} and {first.name} must have the same ids, in one order.")
    name = str(request.truth)
    texts = [cells.as_references(cells.of_kind(table, name, "text")) for table in tables]
    lists = pl.concat_list(pl.lit(own).fill_null([]) for own in texts).list.drop_nulls()
    merged = replace(
        first,
        frame=first.frame.with_columns(lists.alias(first.column(name))),
        notes=[note for table in tables for note in table.notes],
        files=[file for table in tables for file in table.files],
    )
    return merged, request


def _with_columns(path: str, request: Request) -> FileTable:
    """With the true values, and whatever else it has of the items."""
    needed = list(dict.fromkeys(name for name in (request.truth, request.id) if name))
    first = open_table(path, needed)
    of_items = (*request.by, request.cluster, request.weight)
    extra = [name for name in of_items if name and name not in needed and _has(first.names, name)]
    return _reopened(first, [*needed, *dict.fromkeys(extra)]) if extra else first


def _reopened(table: FileTable, columns: Sequence[str], key: str | None = None) -> FileTable:
    parts = [open_table(file, columns, key) for file in table.files]
    return parts[0] if len(parts) == 1 else stacked(table.name, parts)


def _has(names: Sequence[str], name: str) -> bool:
    try:
        return bool(find_name(name, names, ""))
    except NotFound:
        return False


def parted(request: Request, truth: FileTable) -> tuple[Request, Request]:
    """The columns to take from the truth's file, and those to take from the predictions'."""
    there = truth.frame.columns if not isinstance(truth, Lines) else []
    own: dict[str, Any] = {"by": tuple(name for name in request.by if name in there)}
    rest: dict[str, Any] = {"by": tuple(name for name in request.by if name not in there)}
    for role in ("cluster", "weight"):
        (rest if getattr(request, role) in there else own)[role] = None
    return replace(request, **own, run=None, system=()), replace(request, **rest, truth=None)


def check_no_column_is_named(request: Request, flag: str = "pred") -> None:
    """For a plain text. `flag` would make it a table."""
    for name in ("id", "system", "run", "by", "cluster", "weight", "table", *PER_SYSTEM):
        if getattr(request, name):
            raise InputError(
                f"{setting(name)} names a column, but without {setting(flag)} a file is read as "
                f"one item a line. Name the column with {how_to_set(flag)}, or leave it out."
            )


def _check_lengths(table: FileTable, truth: FileTable) -> None:
    if len(table.frame) != len(truth.frame):
        sizes = [
            counted(len(one.frame), "line" if isinstance(one, Lines) else "row")
            for one in (table, truth)
        ]
        plain = isinstance(table, Lines) or isinstance(truth, Lines)
        remedy = "look for a header, an empty line or a line break within an item"
        remedy = remedy if plain else f"join them with {how_to_set('id')}"
        if len(table.files) > 1 and len(table.frame) == len(table.files) * len(truth.frame):
            remedy = f"if each file is a system, pass {how_to_set('per_file', True)}"
        raise InputError(
            f"{table.name} has {sizes[0]} and {truth.name} has {sizes[1]}, so they cannot be "
            f"matched line by line; {remedy}."
        )


@dataclass(frozen=True)
class Truth:
    table: FileTable
    items: pl.DataFrame
    """A row for each of the table's, in the columns of a `Study`."""

    def __post_init__(self) -> None:
        if "id" not in self.items:
            return
        distinct = self.items.unique(self.items.drop("row").columns, keep="first").sort("id", "row")
        if len(clashes := distinct.filter(pl.col("id").is_duplicated())):
            first, second = map(self.table.place, clashes["row"][:2])
            raise InputError(
                f"{second}: id {show(clashes['id'][0])} is also at {first}, with other values; "
                "remove one."
            )

    def notes(self) -> list[str]:
        own = [f"{self.table.name}: {note}" for note in self.table.notes]
        by_line = f"The predictions were matched to {Path(self.table.name).name} line by line."
        return own if "id" in self.items else [*own, by_line, *self._doubted_header()]

    def _doubted_header(self) -> list[str]:
        """Where most lines recur, as labels do, a first one that does not may be a header."""
        lines = self.table.frame.to_series()
        if not isinstance(self.table, Lines) or self.items["truth"].dtype != pl.String:
            return []
        if 2 * lines.n_unique() > len(lines) + 1 or lines.is_duplicated()[0]:
            return []
        return [
            f"The first line, {show(lines[0])}, was taken as an item. If it is a header, name the "
            f"columns with {how_to_set('truth')} and {how_to_set('pred')}."
        ]

    def beside(self, rows: pl.DataFrame, source: FileTable, request: Request) -> pl.DataFrame:
        """A file's rows with their items' columns."""
        if "id" not in rows:
            _check_lengths(source, self.table)
            self._check_order(source, request)
            return rows.hstack(self.items.drop("row"))
        unknown = rows.join(self.items, on="id", how="anti", maintain_order="left")
        if len(unknown) == len(rows):
            raise InputError(
                f"{source.name} shares no id with {self.table.name}: it has "
                f"{show_some(rows['id'].head(3).to_list())}, and the truth "
                f"{show_some(self.items['id'].head(3).to_list())}. Give the items the same ids."
            )
        if len(unknown) and not (request.skip_unlabelled or request.partly_labelled):
            raise InputError(
                f"{source.place(unknown['row'][0])}: id {show(unknown['id'][0])} is not in "
                f"{self.table.name} ({counted(unknown['id'].n_unique(), 'id')} in all). Add it, "
                f"or pass {how_to_set('skip_unlabelled', True)}."
            )
        return rows.join(self._distinct(), on="id", how="left", maintain_order="left")

    def with_unanswered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Every item of the truth is due. One that a system lacks has no `row`."""
        if "id" not in rows:
            return rows
        return pl.concat([rows, self._distinct().join(rows, on="id", how="anti")], how="diagonal")

    def place(self, item: dict[str, Any]) -> str | None:
        """That of an item's true value, if the file has a row for it."""
        rows = self.items.filter(id=item["id"])["row"] if "id" in item else [item["row"]]
        return self.table.place(rows[0]) if len(rows) else None

    def _distinct(self) -> pl.DataFrame:
        return self.items.unique("id", keep="first", maintain_order=True).drop("row")

    def _check_order(self, source: FileTable, request: Request) -> None:
        """Files that both have ids can show that their lines do not correspond."""
        for name in self.table.names:
            if not (_ID_NAME.search(name) and _has(source.names, name)):
                continue
            tables = _reopened(self.table, [name]), _reopened(source, [name], request.table)
            if any(table.frame[name].dtype.is_nested() for table in tables):
                continue
            true, own = (cells.names(table, name, "id", "") for table in tables)
            if true.sort().equals(own.sort()) and len(odd := (true != own).arg_true()):
                raise InputError(
                    f"{source.where(odd[0], name)} is {show(own[odd[0]])}, but "
                    f"{self.table.place(odd[0])} has {show(true[odd[0]])}; the rows are in "
                    f"another order, so join them with {how_to_set('id', name)}."
                )
