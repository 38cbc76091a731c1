"""One column of a file, read as what its role needs."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any

import polars as pl

from puma_fast._app.study import lists
from puma_fast._app.study.labels import PADDING
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, counted, show
from puma_fast.io._number_columns import as_written, holds_numbers
from puma_fast.io._numbers import ABSENT, WRAPPED
from puma_fast.io._table import FileTable


def of_kind(source: FileTable, name: str, kind: str, strict: bool = True) -> pl.Series:
    """`kind` is one of `Kinds`. True values are `strict`; a prediction may be a failure."""
    if kind == "number":
        return source.numbers(name, strict=strict)
    cells = source.frame[source.column(name)]
    if kind in ("ids", "json"):
        return _json(source, name, kind)
    if kind == "label":
        return as_labels(cells, source.name)
    if kind == "text":
        return _references(source, cells) if strict else _one_text(source, cells)
    return cells if kind == "time" else as_text(cells, source.name)


def is_blank(cell: str) -> bool:
    """Where a list is due."""
    return cell.strip().lower() in ABSENT


def holds_lists(cells: pl.Series) -> bool:
    """Whether they are stored as lists, or most are written as lists or objects."""
    if cells.dtype != pl.String:
        return isinstance(cells.dtype, pl.List | pl.Array | pl.Struct)
    if not (count := cells.str.contains(lists.START).sum()):
        return False
    blank = cells.str.strip_chars().str.to_lowercase().is_in(list(ABSENT))
    return 2 * count > (~blank).sum()


def holds_class_scores(cells: pl.Series) -> bool:
    """A list of one score is that score."""
    if not (holds_lists(cells) and holds_numbers(cells.dtype)):
        return holds_lists(cells)
    texts = as_written(cells)
    return holds_lists(texts.replace("[]", None).str.replace(WRAPPED, "0"))


def values(source: FileTable, name: str) -> list[Any]:
    """The cells as Python's values, with each list or object that is written as text read."""
    found = source.frame[source.column(name)].to_list()
    for row, cell in enumerate(found):
        if isinstance(cell, str) and re.match(lists.START, cell):
            found[row] = _parsed(source, row, name, cell)
    return found


def _parsed(source: FileTable, row: int, name: str, cell: str) -> Any:
    try:
        return lists.parsed(cell)
    except InputError as error:
        place = source.where(row, name)
        raise InputError(f"{place}: {show(cell)} {error}; {lists.ADVICE}") from None


def _listed_texts(source: FileTable, cells: pl.Series) -> pl.Series | None:
    """Each cell's texts, if any cell lists some. [Music] and [1] are texts themselves."""
    cells = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        return cells.cast(pl.List(pl.String))
    texts = as_text(cells, source.name)
    written = {row: _texts_in(texts[row]) for row in texts.str.contains(lists.START).arg_true()}
    listed = {row: own for row, own in written.items() if own is not None}
    if not any(listed.values()):
        return None
    if 2 * len(listed) > texts.count():
        # Among so many lists, a cell that starts as one is a broken list and not a text.
        for row in written:
            if row not in listed and re.match(r"""\s*\[\s*["']""", texts[row]):
                _parsed(source, row, cells.name, texts[row])
    each = [listed.get(row, None if text is None else [text]) for row, text in enumerate(texts)]
    return pl.Series(cells.name, each, pl.List(pl.String))


def listed_texts_note(source: FileTable, name: str) -> list[str]:
    """For a column of texts. One that only looks like a list would be misread, so it is said."""
    cells = source.frame[source.column(name)]
    if cells.dtype != pl.String:
        return []
    count = sum(bool(_texts_in(cell)) for cell in cells.filter(cells.str.contains(lists.START)))
    return [f"Read {counted(count, 'cell')} of {show(name)} as lists of texts."] if count else []


def _texts_in(cell: str) -> list[str] | None:
    items = lists.list_in(cell)
    if items is None or any(item is not None and type(item) is not str for item in items):
        return None
    return [encodable(item) for item in items if item is not None]


def _references(source: FileTable, cells: pl.Series) -> pl.Series:
    listed = _listed_texts(source, cells)
    if listed is None:
        return as_text(cells, source.name)
    some = pl.lit(listed.list.drop_nulls())
    return pl.select(pl.when(some.list.len() > 0).then(some)).to_series()


def as_references(texts: pl.Series) -> pl.Series:
    """Texts or lists of them, as lists."""
    if isinstance(texts.dtype, pl.List):
        return texts
    cells = pl.lit(texts)
    return pl.select(pl.when(cells.is_not_null()).then(pl.concat_list(cells))).to_series()


def _one_text(source: FileTable, cells: pl.Series) -> pl.Series:
    """A list of one text is that text. A model's odd answer that is a longer list stays."""
    listed = _listed_texts(source, cells)
    if listed is None:
        return as_text(cells, source.name)
    several = listed.list.len() > 1
    if not several.any():
        return listed.list.first()
    if holds_lists(cells):
        row = several.arg_true()[0]
        raise InputError(
            f"{source.where(row, cells.name)}: the cell lists {len(listed[row])} texts, where one "
            "is needed. Give each a row of its own or, if they are words or sentences, join them."
        )
    return cells.zip_with(several, listed.list.first())


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which polars cannot hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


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
    """Numbers. With a score for every class: JSON text of lists, or a struct of objects."""
    if not holds_class_scores(source.frame[source.column(name)]):
        return source.numbers(name, strict=strict)
    texts = of_kind(source, name, "json")
    entries = [json.loads(text or "[]") for text in texts]
    lengths = pl.Series(list(map(len, entries))).replace(0, None)
    usual = lengths.drop_nulls().mode().max()
    if usual is not None and len(odd := (lengths != usual).arg_true()):
        raise InputError(
            f"{source.where(odd[0], name)}: the cell is {texts[odd[0]][:60]}, where the others "
            f"list {usual!s} scores; give one for each class, or leave it empty."
        )
    first: Any = next(filter(None, entries), [])
    keys = set(first) if isinstance(first, dict) else None
    for row, entry in enumerate(entries):
        own, items = (set(entry), entry.values()) if isinstance(entry, dict) else (None, entry)
        if entry and (own != keys or not all(map(_is_score, items))):
            raise InputError(
                f"{source.where(row, name)}: the cell is {texts[row][:60]}; give every row a list "
                "with a number for each class, or every row an object with the classes as keys."
            )
    if keys is None:
        return texts
    columns = {key: [entry[key] if entry else None for entry in entries] for key in first}
    return pl.DataFrame(columns, dict.fromkeys(first, pl.Float64), strict=False).to_struct()


def _is_score(value: Any) -> bool:
    return value is None or isinstance(value, int | float)


def replies(source: FileTable, name: str, may_be_lists: bool) -> pl.Series:
    """Raw replies as text, though they be stored already parsed, or as lists of one.

    With `may_be_lists`, a text that is written as a list is the reply itself.
    """
    cells = source.frame[source.column(name)]
    if not cells.dtype.is_nested() and (may_be_lists or not holds_lists(cells)):
        return as_text(cells, source.name)
    texts = []
    for row, cell in enumerate(cells.to_list()):
        cell = _listed_replies(cell) if isinstance(cell, str) else cell
        while isinstance(cell, list):
            if len(cell) > 1:
                raise InputError(
                    f"{source.where(row, name)}: the cell holds {len(cell)} replies; "
                    "give each a row of its own."
                )
            cell = cell[0] if cell else None
        try:
            text = cell if isinstance(cell, str | None) else json.dumps(cell, default=_plain)
        except InputError as error:
            raise InputError(f"{source.where(row, name)}: {error}") from None
        texts.append(text and encodable(text))
    return pl.Series(cells.name, texts, pl.String)


def _listed_replies(cell: str) -> list[Any] | str:
    """The list that a cell is, if of quoted texts or of objects. [B] and (1, 2) are replies."""
    items = lists.list_in(cell) if cell.lstrip().startswith("[") else None
    quoted = items is not None and all(type(item) in (str, list, dict) for item in items)
    return items if items is not None and quoted else cell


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


def _json(source: FileTable, name: str, kind: str) -> pl.Series:
    """Lists and dicts as JSON text, which polars can compare and reorder like any cell."""
    texts: list[str | None] = []
    for row, cell in enumerate(values(source, name)):
        try:
            texts.append(None if cell is None else _json_text(cell, kind))
        except InputError as error:
            raise InputError(f"{source.where(row, name)}: {error}") from None
    return pl.Series(texts, dtype=pl.String)


def _json_text(cell: Any, kind: str) -> str:
    if not isinstance(cell, list | dict):
        cell = [lists.Word(cell.strip()) if isinstance(cell, str) else cell]
    for one in cell:
        if isinstance(one, lists.Word) and re.search(r"[,;|\s]", one):
            raise InputError(f"{show(str(one))} could be one id or several; {lists.ADVICE}")
    if kind == "ids" and isinstance(cell, list):
        cell = [str(one) if isinstance(one, int | float | Decimal) else one for one in cell]
    return json.dumps(cell, default=_plain)


def _plain(value: object) -> float:
    if isinstance(value, Decimal):
        return float(value)
    raise InputError(f"{show(value)} is neither text nor a plain number; store it as one.")
