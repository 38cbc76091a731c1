"""The shape of a metric: read the rows, prepare a reducer, apply a formula."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Column
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sums import Sums

UNIT = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
ANY = (-math.inf, math.inf)
# An outcome seen fewer times than this is too rare for resampling to show its uncertainty.
FEW_EVENTS = 5


@dataclass(slots=True)
class Rows:
    """One system's data, checked: 1-D columns with an entry per item."""

    columns: tuple[Column, ...]
    missing: Bools | None = None
    """The items with no prediction, if any. Their entries stand for a wrong answer."""
    excluded: Bools | None = None
    """The items that never count, such as open incidents. A note must say so."""
    notes: Sequence[str] = ()
    settings: Mapping[str, object] | None = None
    """Choices that the signature should state even when they are defaults."""


@dataclass(frozen=True, eq=False)
class Family:
    """Metrics that take the same data."""

    arguments: tuple[str, ...]
    read: Callable[..., Rows]
    """`read(metrics, *data, **options)`, with the names of the metrics wanted.

    Its keyword-only parameters are options of every metric of the family.
    """
    truth: int = 1
    """How many leading arguments all systems share."""
    other_arguments: tuple[str, ...] = ()
    """A second form of the data, with another number of arguments."""
    users: bool = False
    """Whether `read` runs a user's `Metric`."""

    def names(self, arity: int) -> tuple[str, ...]:
        return self.other_arguments if arity == len(self.other_arguments) > 0 else self.arguments


class Doubt(NamedTuple):
    """What a metric is given in order to widen its interval."""

    totals: Floats
    """The data's own, as one row."""
    tails: Floats
    rng: np.random.Generator
    most_draws: int


class Widening(NamedTuple):
    """A second interval, for data that cannot show its own uncertainty."""

    method: str
    bounds: Floats
    """(2, scores): NaN for a score that needs none."""
    note: str


@dataclass(slots=True)
class Statistic:
    """A metric prepared on one system's cells."""

    reducer: Reducer
    formula: Formula
    """(resamples, totals) to (resamples,), or (resamples, classes). NaN means undefined."""
    labels: list[Any] | None = None
    notes: Sequence[str] = ()
    settings: Mapping[str, object] | None = None
    """Choices that the signature should state even when they are defaults."""
    bounds: tuple[float, float] | None = None
    """Its range on this data, where that is narrower than the metric's."""
    undefined: str | None = "its formula divides by zero"
    """Why the score can be NaN; None if the caller asked for NaN."""
    caveat: Callable[[Floats], str | None] | None = None
    """From the data's own totals, a warning that part of the score is undefined."""
    items: Callable[[], Floats] | None = None
    """Each cell's own score or error, for tests and effect sizes on items."""
    items_lower_it: bool = False
    """Whether larger items make the metric smaller, as errors do to SA."""
    trials: Callable[[Floats], Floats | None] | None = None
    """From the data's own totals, the denominator, if the score is a plain proportion."""
    widen: Callable[[Doubt], Widening | None] | None = None
    linear: Callable[[], Statistic] | None = None
    """The same statistic to first order, on a few dense sums."""


@dataclass(frozen=True)
class Definition:
    """A named metric."""

    name: str
    family: Family
    prepare: Callable[..., Statistic]
    """`prepare(cells, *parameters, **options)`. Its keyword-only parameters are the options."""
    higher_is_better: bool | None = True
    bounds: tuple[float, float] = UNIT
    parameters: tuple[Any, ...] = ()
    counts_missing: bool = True
    """Whether `missing="wrong"` has a meaning."""
    separable: bool = True
    """Whether its totals are sums of numbers that a partition can find from its own rows."""
    correlation: bool = False
    options: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        names = [*keywords(self.family.read), *keywords(self.prepare)]
        object.__setattr__(self, "options", frozenset(names))


def keywords(function: Callable[..., Any]) -> Mapping[str, Any]:
    """The keyword-only parameters, with their defaults."""
    return getattr(function, "__kwdefaults__", None) or {}


def of_means(values: Sequence[Floats] | Floats, formula: Formula, **details: Any) -> Statistic:
    """A sum metric: `formula` of the (..., columns) means of some per-cell columns."""
    reducer = Sums(values[0][None] if len(values) == 1 else np.asarray(values))
    return Statistic(
        reducer, lambda totals: formula(totals[..., :-1] / totals[..., -1:]), **details
    )


def mean_of(values: Floats, *, proportion: bool = False, **details: Any) -> Statistic:
    """The mean of one score per cell. With `proportion`, scores of only 0 and 1 are trials."""

    def trials(totals: Floats) -> Floats | None:
        return totals[..., -1] if proportion and ((values == 0) | (values == 1)).all() else None

    return of_means([values], lambda m: m[..., 0], items=lambda: values, trials=trials, **details)
