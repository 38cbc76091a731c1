"""Columns of labels whose cells are lists, stored as such or written as text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import polars as pl

from puma_fast._app.request import Request
from puma_fast._app.study.cells import encodable, is_blank
from puma_fast._app.study.lists import ADVICE, list_in
from puma_fast._app.study.study import Entry
from puma_fast._messages import InputError, show
from puma_fast._metrics import find
from puma_fast.io._parts import text_series


class UnlikeTheTruth(InputError):
    """A cell is no list of the true labels' type."""


def compares_as_written(metric: str) -> bool:
    """Whether a list that is written as text is one answer, such as a program's output."""
    return find(metric).name == "accuracy" or not find(metric).multilabel


def wants_sets(request: Request) -> bool:
    """A report has metrics of its own, which take sets of labels."""
    return request.task is not None or not all(map(compares_as_written, request.metric))


def true_sets(truth: pl.Series, request: Request) -> pl.Series | None:
    """The true cells as lists, if they alone show that the data is multilabel."""
    if isinstance(truth.dtype, pl.List):
        return None if (truth.list.len() == 1).all() else truth
    cells = truth.drop_nulls().unique()
    dtype = written_type(cells.to_list(), (), [])
    # With no metric of sets, lists of numbers are more likely a program's output.
    if dtype is None or not (wants_sets(request) or dtype == pl.List(pl.String)):
        return None
    return in_form(cells, dtype, str)


def table_width(sets: pl.Series) -> int | None:
    """The number of labels, if the lists are the rows of an indicator table."""
    widths, marks = sets.drop_nulls().list.len().unique(), sets.explode().drop_nulls()
    is_table = marks.dtype != pl.String and len(widths) == 1 and set(marks.unique()) <= {0, 1}
    return int(widths[0]) if is_table and widths[0] > 1 else None


def written_type(
    truths: Collection[str], predictions: Iterable[str], audit: list[Entry]
) -> pl.DataType | None:
    """The type of multilabel data, if that is what these distinct cells write."""
    lists = {cell: _labels_in(cell) for cell in sorted(truths) if not is_blank(cell)}
    found = {cell: labels for cell, labels in lists.items() if labels is not None}
    several = next((cell for cell, labels in found.items() if len(labels) > 1), None)
    if not found or len(found) < len(lists):
        if several is not None:
            other = next(cell for cell in lists if cell not in found)
            text = (
                f"Each true cell is one class, also {show(several)}, as {show(other)} is no list. "
                "For several labels an item, make every cell a list."
            )
            audit.append(Entry("note", None, 0, text))
        return None
    others = (_labels_in(cell) for cell in predictions)
    if all(len(labels) == 1 for labels in found.values()) and all(
        labels is None or len(labels) == 1 for labels in others
    ):
        return None
    text = f"Cells such as {show(several or next(iter(found)))} were read as sets of labels."
    audit.append(Entry("note", None, 0, text))
    labels = [label for own in found.values() for label in own]
    return pl.List(pl.Int64 if labels and all(map(_is_whole, labels)) else pl.String)


def _labels_in(cell: str) -> list[Any] | None:
    labels = list_in(cell)
    return None if any(isinstance(label, list | dict) for label in labels or ()) else labels


def _is_whole(label: Any) -> bool:
    return isinstance(label, int | float) and abs(label) < 2**63 and label == int(label)


def in_form(cells: pl.Series, dtype: pl.DataType | None, where: Callable[[int], str]) -> pl.Series:
    """As lists of this type. With none, as text."""
    lists = [own for own in (dtype, cells.dtype) if isinstance(own, pl.List)]
    if len(lists) == 2 and len({own.inner == pl.String for own in lists}) == 1:
        return cells
    texts = text_series(cells.to_list()).alias(cells.name) if cells.dtype.is_nested() else cells
    if not isinstance(dtype, pl.List):
        return texts
    distinct = texts.drop_nulls().unique(maintain_order=True)
    found = []
    for cell in distinct:
        try:
            found.append(None if is_blank(cell) else _typed(cell, dtype.inner))
        except InputError as error:
            place = where((texts == cell).arg_true()[0])
            raise UnlikeTheTruth(f"{place} holds {show(cell)}, but the truth is {error}") from None
    places = texts.replace_strict(
        distinct, pl.int_range(len(distinct), eager=True), default=None, return_dtype=pl.Int64
    )
    return pl.Series(cells.name, [*found, None], dtype, strict=False).gather(places.fill_null(-1))


def _typed(cell: str, dtype: Any) -> list[Any]:
    if (labels := _labels_in(cell)) is None:
        raise InputError(f"lists; {ADVICE}")
    if dtype == pl.String:
        return [None if label is None else encodable(str(label)) for label in labels]
    if not all(label is None or _is_whole(label) for label in labels):
        raise InputError("lists of whole numbers; give all labels one type.")
    return [None if label is None else int(label) for label in labels]
