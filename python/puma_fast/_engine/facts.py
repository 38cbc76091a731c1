"""Facts: what is true of all the rows, however they were split into parts."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.reducer import Reducer
from puma_fast._messages import InputError, Note

if TYPE_CHECKING:
    from puma_fast._engine.parts.form import InParts

T = TypeVar("T")
Items = Callable[[Cells], Floats]
"""A number for each cell."""


@dataclass(frozen=True)
class Fact(Generic[T]):
    """How to find something in one part's cells, and how to merge what several parts found."""

    find: Callable[[Cells], T]
    merge: Callable[[list[T]], T]

    def merged(self, values: list[T], most_values: int | None) -> T:
        value = self.merge(values)
        if most_values is not None and isinstance(value, Sized) and len(value) > most_values:
            raise InputError(
                f"The metric needs the distinct values on one machine, but there are over "
                f"{most_values:,}; round the values, or compute the columns."
            )
        return value


class Reduction(NamedTuple):
    """How to make a reducer, whose totals mean the same in every part."""

    kind: type[Reducer]
    build: Callable[[Cells], Reducer]
    in_parts: InParts | None = None
    """How to do without the rows in one place, if the reducer is not additive."""

    def on(self, cells: Cells) -> Reducer:
        return cells.derive(self.build)


@dataclass(slots=True)
class Reading:
    """The facts that reading one system's data finds on the way."""

    columns: tuple[Any, ...]
    """For each column that was read, its name or None."""
    counts: Counter[str]
    ranges: Mapping[str, tuple[Any, Any]]
    """The least and the greatest of some values."""
    settings: Mapping[str, object]
    objection: str | None = None
    """The first of the batches' objections, if any: see `Rows.objection`."""
    notes: Sequence[Note] = ()
    """These facts in words, once every batch is read."""

    @classmethod
    def merged(cls, readings: Sequence[Reading]) -> Reading:
        first, counts = readings[0], Counter[str]()
        ranges: dict[str, tuple[Any, Any]] = {}
        for reading in readings:
            if len(reading.columns) != len(first.columns):
                raise InputError("The batches of the data have different numbers of columns.")
            if (reading.columns, reading.settings) != (first.columns, first.settings):
                raise InputError(
                    f"One batch of the data reads as {first.settings or first.columns} and another "
                    f"as {reading.settings or reading.columns}; give all rows the same form."
                )
            counts.update(reading.counts)
            for name, ends in reading.ranges.items():
                ranges[name] = widest([ends, ranges.get(name, ends)])
        objection = next((reading.objection for reading in readings if reading.objection), None)
        return cls(first.columns, counts, ranges, first.settings, objection)


def added(values: list[T]) -> T:
    """The merge of facts that are sums."""
    total: T = reduce(operator.add, values)
    return total


def widest(ranges: list[tuple[T, T]]) -> tuple[T, T]:
    lows: Any = [low for low, _ in ranges]
    highs: Any = [high for _, high in ranges]
    return min(lows), max(highs)


def _totals(cells: Cells, reduction: Reduction) -> Floats:
    return reduction.on(cells).observed_totals(cells.design)


def _range(cells: Cells, items: Items) -> tuple[float, float]:
    values = cells.derive(items)
    return float(values.min()), float(values.max())


def _is_binary(cells: Cells, items: Items) -> bool:
    values = cells.derive(items)
    return bool(((values == 0) | (values == 1)).all())


def _weight_sums(cells: Cells) -> Floats:
    return np.array([cells.design.cell_weights(power).sum() for power in (1, 2)])


def totals_of(reduction: Reduction) -> Fact[Floats]:
    """The totals of the data itself, as one row."""
    return Fact(bind(_totals, reduction), added)


def range_of(items: Items) -> Fact[tuple[float, float]]:
    return Fact(bind(_range, items), widest)


def is_binary(items: Items) -> Fact[bool]:
    """Whether every item is 0 or 1."""
    return Fact(bind(_is_binary, items), all)


WEIGHT_SUMS = Fact(_weight_sums, added)
"""The sum of the sample weights, and that of their squares."""
