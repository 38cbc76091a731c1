"""The sample: a call's data as cells, in one part or in many, and all that can be asked of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from puma_fast._base import Array, Floats, Ints, cached_property
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Fact, Reading, Reduction, added, totals_of
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import (
    Formula,
    OnSwaps,
    draws_of_part,
    random_swaps,
    resample,
    resample_alone,
    stream_key,
    unchanged,
)
from puma_fast._progress import OnProgress

if TYPE_CHECKING:
    from puma_fast._engine.parts.form import InParts

T = TypeVar("T")
Piece = TypeVar("Piece")


class Part(NamedTuple):
    """Some of a sample's rows, or all: each system's cells, on one design."""

    cells: Sequence[Cells]
    number: int = 0
    clusters: Ints | None = None
    """If clusters span the parts, a key to each cell's. The design then knows nothing of them."""

    @property
    def design(self) -> Design:
        return self.cells[0].design


class Census(NamedTuple):
    """The number of clusters in a sample whose clusters span its parts."""

    clusters: Ints
    """How many clusters have their keys in each bucket of `parts/clusters.py`."""
    pieces: int
    """How many there are if each counts once for every part that holds some of it."""


@dataclass(frozen=True)
class Repeats:
    """What `item=` adds to a sample whose data has several rows for an item."""

    items: int
    rows: int
    given: frozenset[str]
    """Those of sample_weight, strata and cluster that are the caller's, and not the items'."""
    sample_of_means: Callable[[Sequence[Floats], Sequence[Reading]], Sample]
    """A sample with a row per item, from each system's value for every row."""
    made: dict[str, Sample] = field(default_factory=dict)
    """Those samples, by metric."""


Question = tuple[int | None, Fact[Any]]
"""A fact of one system. With None it is of all together, and is found from a whole `Part`."""
Plan = Callable[[Part], tuple[Design, list[Reducer]]]
"""What to resample in a part."""


@dataclass(eq=False)
class Sample:
    """One family's data, for one or more systems that answered the same items.

    It is one part, kept here, unless there are too many distinct rows for that. Then it has a
    part per batch, read again for each pass, and has no strata. `resample` and `swap` then take
    only additive reducers and no clusters; the package `parts` brings the rest to that form.
    """

    readings: Sequence[Reading]
    """One for each system."""
    sizes: Ints
    """The rows in each part."""
    weighted: bool
    whole: Part | None
    """The only part, if there is just one."""
    each_part: Callable[[Callable[[Part], Any], Callable[[list[Any]], Any]], Any] | None = None
    """If there are several parts, the pass over them that `reduce` makes."""
    most_values: int | None = None
    """The greatest length that a merged fact may have."""
    known: dict[Question, Any] = field(default_factory=dict)
    """The facts that have been found."""
    shuffle_parts: Callable[..., Any] | None = None
    """What `shuffle` calls."""
    census: Census | None = None
    overall: Sample | None = None
    """If this is a slice, the rows of all slices."""
    repeats: Repeats | None = None
    of_rows: Sample | None = None
    """If this holds the items' means, the sample of their rows."""
    _totals: dict[tuple[int, InParts], Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, part: Part, readings: Sequence[Reading]) -> Sample:
        design = part.design
        return cls(readings, np.array([design.rows]), design.sample_weight is not None, part)

    @classmethod
    def empty(cls, readings: Sequence[Reading]) -> Sample:
        """A slice that has no rows left."""
        return cls(readings, np.zeros(1, np.int64), False, None)

    @property
    def sliced(self) -> bool:
        return self.overall is not None or not self.rows

    @cached_property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def n(self) -> int:
        """What a result counts: the rows, or the items that they are samples of."""
        return self.repeats.items if self.repeats else self.rows

    @property
    def unit(self) -> str:
        """What messages call one of the things that are drawn."""
        if self.repeats and "cluster" not in self.repeats.given:
            return "item"
        return "cluster" if self.clustered else "row"

    @cached_property
    def units(self) -> int:
        """How many things a resample draws: rows, or clusters."""
        if self.census:
            return int(self.census.clusters.sum())
        return self.whole.design.units() if self.whole else self.rows

    @cached_property
    def clustered(self) -> bool:
        return self.whole.design.cluster is not None if self.whole else self.census is not None

    @cached_property
    def stratum_sizes(self) -> Array | None:
        """The units in each stratum, if there are strata."""
        if self.whole is None or self.whole.design.strata is None:
            return None
        return np.bincount(self.whole.design.strata, self.whole.design.unit_counts())

    @property
    def plain(self) -> bool:
        """Whether all rows are independent and count equally."""
        return not (self.weighted or self.clustered) and self.stratum_sizes is None

    @property
    def degrees_of_freedom(self) -> int:
        return max(self.units - (1 if self.stratum_sizes is None else len(self.stratum_sizes)), 1)

    def reduce(self, work: Callable[[Part], T], merge: Callable[[list[T]], T]) -> T:
        """One pass: `work` on each part, merged in a fixed order.

        Both functions may be sent to other processes, so they must not refer to the sample.
        """
        if self.each_part is None:
            assert self.whole is not None
            return work(self.whole)
        merged: T = self.each_part(work, merge)
        return merged

    def shuffle(
        self,
        split: Callable[[Part], list[Piece]],
        tasks: int,
        work: Callable[[int, list[Piece]], T | None],
        merge: Callable[[list[T]], T],
    ) -> T:
        """One pass, in which each part is split into a piece for each of some tasks.

        `work` gets a task's number and its pieces, in the parts' order. The rest is as in `reduce`.
        """
        assert self.shuffle_parts is not None
        merged: T = self.shuffle_parts(split, tasks, work, merge)
        return merged

    def totals_in_parts(self, system: int, form: InParts) -> Floats:
        if (system, form) not in self._totals:
            self._totals[system, form] = form.totals(self, system)
        return self._totals[system, form]

    def find(self, system: int | None, fact: Fact[T]) -> T:
        value: T | None = self.known.get((system, fact))
        if value is None:
            self.find_all([(system, fact)])
            return cast(T, self.known[system, fact])
        return value

    def find_all(self, questions: Sequence[Question]) -> None:
        """Find those that are not yet known, in one pass."""
        new = [question for question in dict.fromkeys(questions) if question not in self.known]
        most_values = self.most_values

        def work(part: Any) -> list[Any]:
            return [fact.find(part if s is None else part.cells[s]) for s, fact in new]

        def merge(parts: list[list[Any]]) -> list[Any]:
            each = zip(new, zip(*parts, strict=True), strict=True)
            return [fact.merged(list(values), most_values) for (_, fact), values in each]

        if new:
            self.known.update(zip(new, self.reduce(work, merge), strict=True))

    def resample(
        self, plan: Plan, formulas: Sequence[Formula], count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        """Each formula of its reducer's totals, on the same `count` resamples."""
        if self.whole:
            design, reducers = plan(self.whole)
            run = resample_alone if len(set(reducers)) == 1 else resample
            return run(design, list(zip(reducers, formulas, strict=True)), count, key, bar)
        sizes = self.sizes

        def share(part: Part) -> list[Floats]:
            design, reducers = plan(part)
            draws = draws_of_part(sizes, part.number, count, key)
            tasks = [(reducer, unchanged) for reducer in reducers]
            return resample(design, tasks, count, stream_key(key, part.number), None, draws)

        totals = self.reduce(share, _each_added)
        return [formula(its) for formula, its in zip(formulas, totals, strict=True)]

    def tries_every_swap(self, count: int) -> bool:
        """Whether there are at most `count` ways to choose the units to swap."""
        return self.whole is not None and self.units < count.bit_length()

    def swap(
        self, plan: Plan, work: OnSwaps, count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        """`work` on the reducers' totals, for `count` random choices of units to swap."""
        if self.whole:
            exhaustive = self.tries_every_swap(count)
            return random_swaps(*plan(self.whole), work, count, key, exhaustive, bar)

        def share(part: Part) -> list[Floats]:
            own_key = stream_key(key, part.number)
            return random_swaps(
                *plan(part), lambda kept, swapped: kept + swapped, count, own_key, False
            )

        totals = self.reduce(share, _each_added)
        return work(totals[: len(totals) // 2], totals[len(totals) // 2 :])


def _each_added(parts: list[list[Floats]]) -> list[Floats]:
    return [added(list(totals)) for totals in zip(*parts, strict=True)]


def plan_of(reductions: Sequence[tuple[int, Reduction]]) -> Plan:
    """The plan to resample these reductions, each of the system named beside it."""
    return lambda part: (part.design, [r.on(part.cells[system]) for system, r in reductions])


def _rows_by_cluster(
    part: Part, system: int, codes: Callable[[Cells], Ints], width: int
) -> tuple[Ints, Floats]:
    """The part's clusters, and how many rows each has with each code."""
    design = part.design
    if part.clusters is None:
        assert design.cluster is not None
        keys, places = np.arange(design.units()), design.cluster
    else:
        keys, places = np.unique(part.clusters, return_inverse=True)
    rows = np.bincount(places * width + codes(part.cells[system]), design.counts, len(keys) * width)
    return keys, rows.reshape(-1, width).astype(np.float64)


def _added_by_key(tables: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    keys, places = np.unique(np.concatenate([own for own, _ in tables]), return_inverse=True)
    total = np.zeros((len(keys), tables[0][1].shape[1]))
    np.add.at(total, places, np.vstack([table for _, table in tables]))
    return keys, total


def _is_shared(part: Part, place: int) -> bool:
    first, *others = (cells.columns[place] for cells in part.cells)
    return all(np.array_equal(first, other, equal_nan=True) for other in others)


class Facts:
    """All that a metric may know of one system's data. It never sees the rows."""

    __slots__ = ("_sample", "_system")

    def __init__(self, sample: Sample, system: int = 0) -> None:
        self._sample, self._system = sample, system

    @property
    def overall(self) -> Facts:
        """In a slice, the facts of all the data; otherwise these.

        They say what kind of data it is, such as its classes or its scale, which a few rows may
        not show. Whatever is estimated or resampled comes from the slice's own facts.
        """
        overall = self._sample.overall
        return self if overall is None else Facts(overall, self._system)

    @property
    def rows(self) -> int:
        return self._sample.rows

    @property
    def n(self) -> int:
        """The rows, or the items that they are samples of."""
        return self._sample.n

    @property
    def units(self) -> int:
        return self._sample.units

    @property
    def weighted(self) -> bool:
        return self._sample.weighted

    @property
    def incomplete(self) -> bool:
        """Whether some system's missing predictions are among the rows, to count as wrong."""
        return any(reading.counts["wrong"] for reading in self._sample.readings)

    @property
    def reading(self) -> Reading:
        return self._sample.readings[self._system]

    def find(self, fact: Fact[T]) -> T:
        return self._sample.find(self._system, fact)

    def find_jointly(self, fact: Fact[T]) -> T:
        """The fact merged over all systems, for a choice that must be the same for each."""
        systems = range(max(len(self._sample.readings), 1))
        return fact.merge([self._sample.find(system, fact) for system in systems])

    def of_other_systems(self) -> list[Facts]:
        systems = range(len(self._sample.readings))
        return [Facts(self._sample, system) for system in systems if system != self._system]

    def shared_by_systems(self, place: int) -> bool:
        """Whether there are several systems, which all have the same numbers in this column."""
        fact = Fact(bind(_is_shared, place), all)
        return len(self._sample.readings) > 1 and self._sample.find(None, fact)

    def rows_by_cluster(self, codes: Callable[[Cells], Ints], width: int) -> Floats:
        """(clusters, width): how many rows of each cluster have each code."""
        fact = Fact(bind(_rows_by_cluster, self._system, codes, width), _added_by_key)
        return self._sample.find(None, fact)[1]

    def totals(self, reduction: Reduction) -> Floats:
        """The totals of the data itself, as one row."""
        if self._sample.whole or reduction.kind.additive:
            return self.find(totals_of(reduction))
        assert reduction.in_parts is not None
        return self._sample.totals_in_parts(self._system, reduction.in_parts)
