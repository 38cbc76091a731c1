"""What a metric declares: the data that its family reads, and how it becomes a statistic."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._engine.cells import Column
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._messages import Note
from puma_fast._metrics.statistic import Statistic, centred

UNIT = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
ANY = (-math.inf, math.inf)

Kind = Literal[
    "label", "number", "score", "probability", "text", "reply", "time", "ids", "numbers", "any"
]
"""What an argument holds for each item. "ids" and "numbers" are lists; a "reply" is raw text."""


class Argument(NamedTuple):
    """One of a metric's positional arguments."""

    name: str
    kind: Kind
    table: bool = False
    """Whether it may have several columns, such as one per class."""


@dataclass(slots=True)
class Rows:
    """One batch of one system's data, checked: 1-D columns with an entry per item."""

    columns: tuple[Column, ...]
    missing: Bools | None = None
    """The items with no prediction, if any. Their entries stand for a wrong answer."""
    excluded: Bools | None = None
    """The items that never count, such as open incidents. A note must say so."""
    _: KW_ONLY
    names: tuple[Any, ...] | None = None
    """The names of the columns, if they have any."""
    counts: Mapping[str, Array | int] = field(default_factory=dict)
    """For the notes: how many of something each row has. These are added up over all rows."""
    ranges: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """For the notes: the least and the greatest of some values."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Choices that the signature should state even when they are defaults."""
    objection: str | None = None
    """An error in these rows that other batches may excuse. The family's `describe` decides."""

    def reading(self, repeats: Ints | None = None) -> Reading:
        """The facts of these rows, each of which occurs `repeats` times."""
        counts = Counter({name: total(each, repeats) for name, each in self.counts.items()})
        names = self.names or (None,) * len(self.columns)
        return Reading(names, counts, self.ranges, self.settings, self.objection)


def total(per_row: Array | int, repeats: Ints | None) -> int:
    return int(np.sum(per_row if repeats is None or np.isscalar(per_row) else per_row * repeats))


class Inferred(NamedTuple):
    """An option whose default depends on all of the rows, such as the order of day and month."""

    option: str
    find: Callable[..., Any]
    """From one batch's data, what it shows."""
    merge: Callable[[list[Any]], Any]
    settle: Callable[[Any], Any] | None = None
    """From what all batches show to the option's value, unless that is the value itself."""


@dataclass(frozen=True, eq=False)
class Family:
    """Metrics that take the same data."""

    arguments: tuple[Argument, ...]
    read: Callable[..., Rows]
    """`read(metrics, *data, **options)`, for one batch, with the names of the metrics wanted.

    Its keyword-only parameters are options of every metric of the family.
    """
    _: KW_ONLY
    truth: int = 1
    """How many leading arguments all systems share."""
    describe: Callable[[Reading], list[Note]] = lambda reading: []
    """The notes on what `read` counted, once all batches are read. It may refuse the data."""
    inferred: Inferred | None = None
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of an option that other families have too, with other values."""
    other_form: Family | None = None
    """The family that takes over if the data has its number of arguments."""
    custom: bool = False
    """Whether `read` runs a user's `Metric`."""
    opaque: bool = False
    """Whether the rows go to a user's plain function, which is called from one thread only."""
    counts_samples: bool = False
    """Whether its columns count an item's samples, and so add up over the rows of one item."""

    @property
    def names(self) -> list[str]:
        return [argument.name for argument in self.arguments]

    @property
    def discrete(self) -> bool:
        """Whether the data is labels alone."""
        return all(argument.kind == "label" for argument in self.arguments)

    def taking(self, arity: int) -> Family:
        """The form for this many arguments."""
        other = self.other_form
        return other if other and len(other.arguments) == arity else self


@dataclass(frozen=True)
class Definition:
    """A named metric. No code outside its family's file may depend on which one it is."""

    name: str
    family: Family
    prepare: Callable[..., Statistic]
    """`prepare(facts, *parameters, **options)`. Its keyword-only parameters are the options."""
    _: KW_ONLY
    title: str
    """What a report calls it, within a sentence."""
    help: str
    """What it measures, in a sentence."""
    formula: str = ""
    """How it is computed, in plain ASCII and in terms of its data and options."""
    variant: Callable[..., str] | None = None
    """Its title under some of its options, if those make it a metric with a name of its own."""
    parameters: tuple[Any, ...] = ()
    bounds: tuple[float, float] = UNIT
    higher_is_better: bool | None = True
    per_label: bool = False
    """Whether the result is an array, with a score for each of its labels."""
    ranked: bool = False
    """Whether those labels are systems, which the result ranks. Then `compare` has no use."""
    multilabel: bool = False
    """Whether an item may have a set of labels in place of one."""
    magnitudes: Mapping[str, float] | None = None
    """The usual words for its size, each with the least size that earns it."""
    counts_missing: bool = True
    """Whether `missing="wrong"` has a meaning."""
    missing_as_zero: bool = False
    """Whether `missing="wrong"` is allowed all the same, as a 0 among scores from 0 to 1."""
    lenient_to_missing: bool = False
    """Whether a missing label costs less than a wrong one, as it is no false positive."""
    additive: bool = True
    """Whether its totals add up over parts of the rows. Those of ranks and quantiles do not."""
    in_parts: bool = False
    """If it is not additive, whether it can still be computed without gathering the rows."""
    options: Mapping[str, Any] = field(init=False, compare=False)
    """Each option's default."""

    def __post_init__(self) -> None:
        options = {**keywords(self.family.read), **keywords(self.prepare)}
        object.__setattr__(self, "options", options)

    def title_with(self, options: Mapping[str, Any]) -> str:
        return self.variant(**taken_by(self.variant, options)) if self.variant else self.title

    def statistic(self, facts: Facts, options: Mapping[str, Any]) -> Statistic:
        statistic = self.prepare(facts, *self.parameters, **taken_by(self.prepare, options))
        # A score within narrow bounds cannot be far from zero.
        return statistic if max(map(abs, self.bounds)) <= 100 else centred(statistic, facts)


def keywords(function: Callable[..., Any]) -> Mapping[str, Any]:
    """The keyword-only parameters, with their defaults."""
    return getattr(function, "__kwdefaults__", None) or {}


def taken_by(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that are among the function's keywords."""
    return {name: value for name, value in options.items() if name in keywords(function)}


def if_any(rows: Bools) -> Bools | None:
    return rows if rows.any() else None
