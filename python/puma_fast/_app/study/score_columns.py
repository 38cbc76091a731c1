"""Scores that come with their classes' names: a column for each class, or an object in a cell."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product, takewhile
from typing import Any

import polars as pl

from puma_fast._app.request import Request
from puma_fast._app.study.cells import holds_lists
from puma_fast._app.study.labels import Classes
from puma_fast._app.study.study import Entry, in_reading_order
from puma_fast._app.vocabulary import wording
from puma_fast._messages import InputError, show, show_some
from puma_fast._metrics import find
from puma_fast.io._number_columns import as_written
from puma_fast.io._table import FileTable

# Probabilities that are printed to two places are each off by up to this.
_ROUNDING = 0.005
_CHECKED_ROWS = 10_000


def sums_needed(request: Request, classes: Classes) -> bool | None:
    """Whether the predictions' columns are one system's classes only if their rows add up to 1.

    False if they are so anyway, and None if they are systems anyway. It takes two of three signs:
    the columns are named as the classes, they add up to 1, and there is no positive class.
    """
    width, declared = len(request.pred), request.options.get("labels")
    named = _covers(_classes_named(request.pred, classes), classes)
    fits = width == len(declared if isinstance(declared, list | tuple) else classes.names)
    if width < 2 or not (named or fits):
        return None
    if not any("pos_label" in find(metric).options for metric in request.metric):
        return width == 2 and not named
    if request.pos_label is not None or "pos_label" in request.options:
        return None
    signs = named + (len(classes.names) > 2 or "pos_label" not in classes.options({}, None))
    return None if signs == 0 else signs == 1


def are_classes(source: FileTable, request: Request, classes: Classes) -> bool:
    """Whether the columns of predictions are one system's scores, and not a system each."""
    if (needed := sums_needed(request, classes)) is None:
        return False
    if any(holds_lists(source.frame[source.column(name)]) for name in request.pred):
        return False
    return not needed or adds_up(by_name(source, request.pred, strict=False).struct.unnest())


def adds_up(table: pl.DataFrame) -> bool:
    """Whether most of the first whole rows add up to 1."""
    gaps = (table.head(_CHECKED_ROWS).drop_nulls().sum_horizontal() - 1).abs()
    return 2 * (gaps <= _ROUNDING * table.width + 1e-9).sum() > len(gaps)


def by_name(source: FileTable, names: Sequence[str], strict: bool) -> pl.Series:
    return pl.DataFrame({name: source.numbers(name, strict=strict) for name in names}).to_struct()


def _classes_named(names: Sequence[str], classes: Classes) -> list[str]:
    """The names less what they share, as in p_bug and p_task, cut so that most are classes."""
    starts, ends = (_shared([name[::step] for name in names]) for step in (1, -1))
    cuts = (
        [name[start : len(name) - end] for name in names]
        for start, end in product(range(starts + 1), range(ends + 1))
    )
    best = max(cuts, key=lambda cut: len({classes.find(name) for name in cut} - {None}))
    return [classes.find(name) or name for name in best]


def _shared(names: Sequence[str]) -> int:
    """How many characters all begin with."""
    return len(list(takewhile(lambda own: len(set(own)) == 1, zip(*names, strict=False))))


def _covers(named: list[str], classes: Classes) -> bool:
    return len(set(named)) == len(named) and set(named) >= set(classes.names)


def in_class_order(
    scores: pl.Series, classes: Classes, declared: Any, audit: list[Entry]
) -> tuple[pl.Series, list[str]]:
    """A struct of scores as JSON lists, and the classes in their order. A gap voids its row."""
    table = scores.struct.unnest()
    named = _classes_named(table.columns, classes)
    order = list(declared) if isinstance(declared, list | tuple) else None
    if _covers(named, classes) and set(order or named) == set(named):
        order = order or in_reading_order(named)
    else:
        guessed, order = order is None, order or in_reading_order(classes.names)
        misplaced = any(a != b and a in order for a, b in zip(named, order, strict=False))
        if len(named) != len(order) or (guessed and misplaced):
            raise InputError(
                f"The scores are named {show_some(table.columns)}, but the classes are "
                f"{show_some(order)}. Name each score as its class, or list their classes in "
                f"order with {wording().how_to_set_option('labels')}."
            )
        named = order
    pairs = [f"{show(a)} of {show(b)}" for a, b in zip(table.columns, named, strict=True)]
    listed = ", ".join(pairs[:5]) + ", and so on" * (len(pairs) > 5)
    if (
        entry := Entry("note", None, 0, f"The scores are one for each class: {listed}.")
    ) not in audit:
        audit.append(entry)
    columns = [pl.nth(named.index(label)) for label in order]
    whole = pl.all_horizontal(column.is_not_null() for column in columns)
    lists = table.select(pl.when(whole).then(pl.concat_list(columns))).to_series()
    return as_written(lists).alias(scores.name), order
