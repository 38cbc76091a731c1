"""The ranks reducer: one sort per side, then a pass of prefix sums per resample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import parallel_map, slices, thread_count


class Ranking(NamedTuple):
    order: Array
    """The cells by rising value. After `compact`, empty if they already rise."""
    opens: Array
    """1 at each place in `order` where a new value begins."""

    def groups(self) -> Array:
        """Each cell's rank among the distinct values, from 0."""
        groups = np.empty_like(self.order)
        groups[self.order] = self.opens.cumsum(dtype=groups.dtype) - np.uint32(1)
        return groups

    def tie_sizes(self, counts: Array | None = None) -> Array:
        """The number of rows that share each distinct value."""
        starts = np.flatnonzero(self.opens)
        if counts is None:
            return np.diff(starts, append=len(self.opens))
        return np.add.reduceat(counts[self.order], starts)


def rank(values: Floats) -> Ranking:
    """Sort contiguous values, none of them NaN. Equal values keep their order."""
    ranking = Ranking(np.empty(len(values), np.uint32), np.empty(len(values), np.uint8))
    # Scratch space comes from NumPy, whose large arrays get huge pages.
    kernels.sort_order(values, np.empty(len(values), np.uint64), *ranking, thread_count())
    return ranking


def rank_each(columns: Sequence[Floats]) -> list[Ranking]:
    return [rank(column) for column in columns]


def in_order(values: Floats) -> Floats:
    """np.sort for values without NaN. On a million of them ours is up to five times faster."""
    if len(values) < 1 << 14:
        return np.sort(values)
    order, ordered = rank(values).order, np.empty_like(values)
    # With any other mode, take writes to a buffer first.
    parallel_map(
        lambda part: values.take(order[part], out=ordered[part], mode="clip"),
        slices(len(values), 1 << 16),
    )
    return ordered


class _Ranked(Reducer):
    def observed_totals(self, design: Design) -> Floats:
        if design.counts is None and design.sample_weight is None:
            # To these kernels one weight stands for all, which saves reading ones at random.
            return self.totals(np.ones((1, 1), np.uint32))
        return super().observed_totals(design)


class Curves(_Ranked):
    """Per curve: the marked cells' weight, the other cells', and an area.

    The area is the weight of the pairs in which the marked cell ranks higher, ties counting half.
    With `share` it is the sum, over the marked weight, of the marked share at or above it.
    """

    def __init__(self, rankings: list[Ranking], marked: list[Bools], share: bool = False) -> None:
        self.rankings, self.marked, self.share = rankings, marked, share
        self.width = 3 * len(rankings)

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(self.rankings), len(weights), 3))
        for ranking, marked, out in zip(self.rankings, self.marked, totals, strict=True):
            kernels.curve_sums(weights, ranking, marked.view(np.uint8), self.share, out)
        return np.hstack(list(totals))

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Sort the cells, and merge the neighbours that the area cannot tell apart."""
        if len(self.rankings) > 1:
            return self, design
        order, opens = self.rankings[0]
        marked, rows = self.marked[0].take(order), np.arange(design.cells + 1)
        if design.counts is not None:
            rows = np.append(0, design.counts.take(order).cumsum())
        # A group of ties joins the one before it if both hold only unmarked cells, or, where
        # only pairs count, only marked ones. A group of both kinds stays apart.
        changes, starts = np.append(True, marked[1:] != marked[:-1]), opens.view(bool)
        mixed = np.zeros(design.cells, bool)
        if (changes & ~starts).any():
            group = opens.cumsum(dtype=np.int64) - 1
            mixed = (np.bincount(group, changes & ~starts) > 0)[group]
        runs = starts & (changes | mixed | np.roll(mixed, 1) | (marked & self.share))
        cuts = np.flatnonzero(runs | changes)
        ranking = Ranking(np.empty(0, np.uint32), runs[cuts].view(np.uint8))
        merged = Design(len(cuts), design.rows, np.diff(rows[cuts], append=design.rows))
        return Curves([ranking], [marked[cuts]], self.share), merged


class RankProducts(_Ranked):
    """The sums of xy, xx and yy (the last two in either order), for centred mid-ranks."""

    width = 3

    def __init__(self, x: Ranking, y: Ranking) -> None:
        self.x, self.y = x, y

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(weights), 3))
        scratch = np.empty((len(self.y.order), 2), weights.dtype)
        kernels.rank_products(weights, self.x, self.y, scratch, totals)
        return totals

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Put the cells in the order of the side with fewer ties, which then reads in sequence."""
        x, y = sorted((self.x, self.y), key=lambda side: -np.count_nonzero(side.opens))
        places, in_turn = np.empty_like(x.order), np.arange(design.cells, dtype=np.uint32)
        places[x.order] = in_turn
        counts = None if design.counts is None else design.counts[x.order]
        if type(self) is RankProducts and x.opens.all():
            in_turn = in_turn[:0]
        sides = Ranking(in_turn, x.opens), Ranking(places.take(y.order), y.opens)
        return type(self)(*sides), Design(design.cells, design.rows, counts)


class Concordance(RankProducts):
    """The same sums, where x and y are the signs of the differences within each pair of rows."""

    def totals(self, weights: Array) -> Floats:
        totals, groups = np.empty((len(weights), 3)), np.empty_like(self.x.order)
        kernels.concordance(weights, self.x, self.y, groups, thread_count(), totals)
        return totals
