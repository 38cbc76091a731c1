"""One column of a file, read as what its role needs."""

from __future__ import annotations

import json
import re
from typing import Any

import polars as pl

from puma_fast._app.study.labels import PADDING
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, show
from puma_fast.io._table import FileTable

_LIST_ADVICE = 'write a list as ["a", "b"].'


def of_kind(source: FileTable, name: str, kind: str, strict: bool = True) -> pl.Series:
    """`kind` is one of `Kinds`. True values are `strict`; a prediction may be a failure."""
    if kind == "number":
        return source.numbers(name, strict=strict)
    cells = source.frame[source.column(name)]
    if kind in ("ids", "json"):
        return _json(source, cells, kind)
    if kind == "label":
        return as_labels(cells, source.name)
    several_references = kind == "text" and strict and isinstance(cells.dtype, pl.List)
    return cells if kind == "time" or several_references else as_text(cells, source.name)


def holds_lists(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        starts = cells.str.strip_chars_start().str.head(1)
        return 2 * (starts == "[").sum() > (starts != "").sum()
    return isinstance(cells.dtype, pl.List | pl.Array)


def _booleans(cells: pl.Series) -> pl.Series:
    words = cells.str.strip_chars().str.to_lowercase()
    return words.replace_strict({"true": "1", "false": "0"}, default=None, return_dtype=pl.String)


def holds_booleans(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and _booleans(cells).count() > 0


def item_scores(source: FileTable, name: str) -> pl.Series:
    """Numbers, with 1 and 0 for True and False."""
    numbers, cells = source.numbers(name, strict=False), source.frame[source.column(name)]
    return (
        numbers.fill_null(_booleans(cells).cast(pl.Float64)) if holds_booleans(cells) else numbers
    )


def samples(source: FileTable, name: str) -> pl.Series:
    """Each cell's list of right and wrong, as numbers."""
    lists = [json.loads(text or "[]") for text in of_kind(source, name, "json")]
    for row, own in enumerate(lists):
        if not (isinstance(own, list) and all(one in (0, 1, None) for one in own)):
            raise InputError(
                f"{source.where(row, name)}: the cell is {show(own)}; list each sample as 1 or 0, "
                "or as true or false."
            )
    numbers = [[None if one is None else float(one) for one in own] for own in lists]
    return pl.Series(numbers, dtype=pl.List(pl.Float64))


def scores(source: FileTable, name: str, strict: bool = True) -> pl.Series:
    """Numbers; or JSON text, if each cell lists a score for every class."""
    if not holds_lists(source.frame[source.column(name)]):
        return source.numbers(name, strict=strict)
    texts = of_kind(source, name, "json")
    lengths = pl.Series([len(json.loads(text or "[]")) for text in texts]).replace(0, None)
    usual = lengths.drop_nulls().mode().max()
    if usual is not None and len(odd := (lengths != usual).arg_true()):
        raise InputError(
            f"{source.where(odd[0], name)}: the cell is {texts[odd[0]][:60]}, where the others "
            f"list {usual!s} scores; give one for each class, or leave it empty."
        )
    return texts


def replies(source: FileTable, name: str) -> pl.Series:
    """Raw replies as text, though they be stored already parsed, or as lists of one."""
    cells = source.frame[source.column(name)]
    if cells.dtype == pl.List(pl.String):
        if len(several := (cells.list.len() > 1).arg_true()):
            raise InputError(
                f"{source.where(several[0], name)}: the cell holds {len(cells[several[0]])} "
                "replies; give each a row of its own."
            )
        cells = cells.list.first()
    if isinstance(cells.dtype, pl.Struct):
        cells = _json(source, cells, "json")
    return as_text(cells, source.name)


def names(source: FileTable, name: str, role: str, blank: str | None = None) -> pl.Series:
    """Ids and the like: text without outer spaces. Letter case and leading zeros count.

    An empty cell becomes `blank`, or without that is an error.
    """
    cells = source.frame[source.column(name)]
    if cells.dtype.is_float() and ((cells.abs() < 2.0**127) & (cells == cells.round())).all():
        cells = cells.cast(pl.Int128)
    texts = trimmed(as_text(cells, source.name))
    if blank is None and texts.has_nulls():
        place = source.where(texts.is_null().arg_true()[0], name)
        raise InputError(
            f"{place}: the cell is empty, but {setting(role)} needs a value in every row."
        )
    return texts if blank is None else texts.fill_null(blank)


def trimmed(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars().str.strip_chars(PADDING)
    return texts.str.normalize("NFC").replace("", None)


def amounts(source: FileTable, name: str) -> pl.Series:
    numbers = source.numbers(name)
    if len(negative := (numbers < 0).arg_true()):
        raise InputError(
            f"{source.where(negative[0], name)}: {numbers[negative[0]]:g} is negative; "
            "correct it or leave it empty."
        )
    return numbers


def as_labels(cells: pl.Series, source: str) -> pl.Series:
    """Text; or for multilabel data, lists of text or of numbers as they are stored."""
    cells = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
    if not isinstance(cells.dtype, pl.List) or cells.dtype.inner.is_nested():
        return as_text(cells, source)
    categories = isinstance(cells.dtype.inner, pl.Categorical | pl.Enum)
    return cells.cast(pl.List(pl.String)) if categories else cells


def in_form_of(truth: pl.DataType, labels: pl.Series, source: str) -> pl.Series:
    """Lists with no one type, as when all are empty, are read as text. The truth tells better."""
    if not isinstance(truth, pl.List) or labels.dtype != pl.String:
        return labels
    column = f"{source}: column {show(labels.name)}"
    if len(others := labels.filter(~labels.str.starts_with("["))):
        raise InputError(
            f"{column} holds {show(others[0])}, but the truth is lists; {_LIST_ADVICE}"
        )
    try:
        return labels.str.json_decode(truth)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{column} has lists that are not like the truth's; give all labels one type."
        ) from None


def as_text(cells: pl.Series, source: str) -> pl.Series:
    column = f"{source}: column {show(cells.name)}"
    if cells.dtype.is_nested():
        raise InputError(f"{column} holds lists or records, where one value a row is needed.")
    try:
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        raise InputError(
            f"{column} holds values of the type {cells.dtype.base_type()} that are no text; "
            "store it as text."
        ) from None


def _json(source: FileTable, cells: pl.Series, kind: str) -> pl.Series:
    """Lists and dicts as JSON text, which polars can compare and reorder like any cell."""
    texts: list[str | None] = []
    for row, cell in enumerate(cells.to_list()):
        try:
            texts.append(None if cell is None else _json_text(cell, kind))
        except InputError as error:
            raise InputError(f"{source.where(row, cells.name)}: {error}") from None
    return pl.Series(texts, dtype=pl.String)


def _json_text(cell: Any, kind: str) -> str:
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{show(cell)} is not valid JSON ({error}); {_LIST_ADVICE}") from None
    elif isinstance(cell, str) and re.search(r"[,;|\s]", cell.strip()):
        raise InputError(f"{show(cell)} could be one id or several; {_LIST_ADVICE}")
    if not isinstance(cell, list | dict):
        cell = [cell.strip() if isinstance(cell, str) else cell]
    if kind == "ids" and isinstance(cell, list):
        cell = [str(one) if isinstance(one, int) else one for one in cell]
    return json.dumps(cell, default=_refuse)


def _refuse(value: object) -> None:
    raise InputError(f"{show(value)} is neither text nor a plain number; store it as one.")
