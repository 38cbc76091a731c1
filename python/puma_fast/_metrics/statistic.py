"""A metric made ready for one sample: a reduction of the cells, and a formula of its totals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Items, Reduction, is_binary, range_of
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Sums
from puma_fast._messages import Note
from puma_fast._metrics.unseen import Labelled, Unseen

# Items this many times their range from zero have under eight digits left for their differences.
_FAR = 1e8


class Observed(NamedTuple):
    """The data, as an allowance may know it, and the interval that is wanted."""

    facts: Facts
    totals: Floats
    """Those of the data itself, as one row."""
    tails: Floats
    """The probabilities below the two bounds."""
    rng: np.random.Generator


class Allowance(NamedTuple):
    """A second interval, which `auto` takes in for a bias that resampling understates."""

    method: str
    in_words: str
    """What it does to the interval, to follow the name of its method in a sentence."""
    bounds: Floats
    """(2, scores): NaN for a score that needs none."""
    note: Note


class Repairs:
    """Counts the sets of totals that a formula mended, as it had no finite score for them."""

    def __init__(self, note: Callable[[int, int], Note]) -> None:
        """`note` takes how many resamples were mended, and how many there are."""
        self.note = note
        self._counts: list[int] = []

    def add(self, count: int) -> None:
        # Unlike adding to a number, this is safe on several threads.
        self._counts.append(count)

    def taken(self) -> int:
        """The count since it was last taken."""
        counts, self._counts = self._counts, []
        return sum(counts)


class Statistic(NamedTuple):
    """Only the first two fields are needed. The others improve notes, intervals and tests."""

    reduction: Reduction
    formula: Formula
    """(resamples, totals) to (resamples,), or (resamples, labels). NaN means undefined."""

    labels: list[Any] | None = None
    notes: Sequence[Note] = ()
    settings: Mapping[str, object] = {}
    """Choices that the signature should state even when they are defaults."""
    undefined: str | None = "its formula divides by zero"
    """Why the score can be NaN; None if the caller asked for NaN."""
    caveat: Callable[[Floats, Any], Note | None] | None = None
    """From the totals of the data itself and their score, a note on a score that is defined."""

    bounds: tuple[float, float] | None = None
    """Its range on this data, where that is narrower than the metric's."""
    unbounded_items: bool = False
    """Whether, though the score is bounded, one far row can move it by most of its range."""
    trials: Callable[[Facts, Floats], Floats | None] | None = None
    """From the totals of the data itself, the denominator, if the score is a plain proportion."""
    unseen: Callable[[Facts, Floats], Unseen] | None = None
    """From the same totals, what one more row could do, if `bounds` do not tell."""
    group_sizes: Callable[[Facts], Floats] | None = None
    """If the score is made of means within classes, the rows in each."""
    labelled: Labelled | None = None
    """If only some rows have a true value, those. The small-sample rules count no others."""
    allowance: Callable[[Observed], Allowance | None] | None = None
    allowance_of: Callable[[Items], Callable[[Observed], Allowance | None]] | None = None
    """Makes a mean's allowance from its items, since `item=` replaces those by their means."""
    repairs: Repairs | None = None
    """Where the formula counts the totals that it had to mend."""
    linear: Statistic | None = None
    """The same statistic to first order, on a few sums."""

    items: Items | None = None
    """Each cell's own score or error, for tests and effect sizes on items."""
    is_mean: bool = False
    """Whether the score is the mean of those on any data, and under any weights."""
    items_lower_it: bool = False
    """Whether larger items make the metric smaller, as errors do to SA."""
    of_items: Callable[[Items], Reduction] | None = None
    """Its reduction for any items, if adding a constant to them all adds it to the score."""
    offset: float = 0.0
    """What was taken from every item, and so must be added to the formula's score."""


def _less(cells: Cells, items: Items, offset: float) -> Floats:
    return cells.derive(items) - offset


def offset_of(items: Items, facts: Facts) -> float:
    """What to take from items that all lie far from zero and close together; otherwise 0.

    Without that, differences between resamples, or between systems, would be lost to rounding.
    """
    low, high = facts.find_jointly(range_of(items))
    return low if 0 < (high - low) * _FAR < abs(low) else 0.0


def centred(statistic: Statistic, facts: Facts) -> Statistic:
    """The same statistic of its items less their offset."""
    if statistic.items is None or statistic.of_items is None:
        return statistic
    if not (offset := offset_of(statistic.items, facts)):
        return statistic
    items = bind(_less, statistic.items, offset)
    return statistic._replace(
        reduction=statistic.of_items(items), items=items, trials=None, offset=offset
    )


def _sums(cells: Cells, columns: Callable[[Cells], Any]) -> Sums:
    return Sums(np.atleast_2d(cells.derive(columns)))


def sums_of(columns: Callable[[Cells], Any]) -> Reduction:
    return Reduction(Sums, bind(_sums, columns))


def of_means(columns: Callable[[Cells], Any], formula: Formula, **details: Any) -> Statistic:
    """A sum metric: `formula` of the (..., columns) means of one or more numbers per cell."""
    return Statistic(
        sums_of(columns), lambda totals: formula(totals[..., :-1] / totals[..., -1:]), **details
    )


def mean_of(items: Items, *, proportion: bool = False, **details: Any) -> Statistic:
    """The mean of one number per cell. With `proportion`, numbers of only 0 and 1 are trials."""

    def trials(facts: Facts, totals: Floats) -> Floats | None:
        whole_ends = set(facts.overall.find(range_of(items))) <= {0, 1}
        return totals[..., -1] if whole_ends and facts.overall.find(is_binary(items)) else None

    if allowance_of := details.get("allowance_of"):
        details["allowance"] = allowance_of(items)
    return of_means(
        items,
        lambda means: means[..., 0],
        items=items,
        is_mean=True,
        of_items=sums_of,
        trials=trials if proportion else None,
        **details,
    )


def all_columns(cells: Cells) -> Sequence[Floats]:
    """The columns as they were read."""
    return cells.columns


def named_column(facts: Facts, name: str) -> Items:
    return bind(column, facts.reading.columns.index(name))
