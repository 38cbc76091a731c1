"""The ranks reducer: one sort per side, then a pass of prefix sums per resample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count


class Ranking(NamedTuple):
    order: Array
    """The cells by rising value."""
    opens: Array
    """1 at each place in `order` where a new value begins."""

    def places(self) -> Array:
        """Each cell's place in `order`."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places), dtype=places.dtype)
        return places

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
    return np.sort(values) if len(values) < 1 << 16 else values.take(rank(values).order)


class Curves(Reducer):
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
        marked, group = self.marked[0][order], opens.cumsum(dtype=np.int64) - 1
        counts = design.unit_counts()[order]
        own, others = (np.bincount(group, counts * mask) for mask in (marked, ~marked))
        # A group of ties joins the one before it if both hold only unmarked cells, or,
        # where only pairs count, only marked ones.
        joins = (own[1:] == 0) & (own[:-1] == 0)
        if not self.share:
            joins |= (others[1:] == 0) & (others[:-1] == 0)
        starts = np.flatnonzero(np.append(True, ~joins))
        table = np.add.reduceat(np.stack([others, own], axis=1), starts)
        run, side = table.nonzero()
        opens = (np.diff(run, prepend=-1) > 0).view(np.uint8)
        ranking = Ranking(np.arange(len(run), dtype=np.uint32), opens)
        merged = Design(len(run), design.rows, table[run, side].astype(np.int64))
        return Curves([ranking], [side == 1], self.share), merged


class RankProducts(Reducer):
    """The sums of xy, xx and yy, where x and y are centred mid-ranks."""

    width = 3

    def __init__(self, x: Ranking, y: Ranking) -> None:
        self.x, self.y = x, y

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(weights), 3))
        scratch = np.empty((weights.shape[1], 2), weights.dtype)
        kernels.rank_products(weights, self.x, self.y, scratch, totals)
        return totals

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Lay the cells out in stretches of y's order that fit the cache, each in x's order.

        x's pass then reads a few steady streams, and y's pass jumps only within a stretch.
        """
        stretch = self.y.places().take(self.x.order) // max(1 << 15, -(-design.cells // 64))
        cells = self.x.order.take(stretch.astype(np.uint8).argsort(kind="stable"))
        moved = Ranking(cells, self.x.opens).places()
        x, y = (Ranking(moved.take(side.order), side.opens) for side in (self.x, self.y))
        counts = None if design.counts is None else design.counts[cells]
        return type(self)(x, y), Design(design.cells, design.rows, counts)


class Concordance(RankProducts):
    """The same sums, where x and y are the signs of the differences within each pair of rows."""

    def __init__(self, x: Ranking, y: Ranking) -> None:
        super().__init__(x, y)
        self._groups, self._distinct = y.groups().take(x.order), int(np.count_nonzero(y.opens))

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(weights), 3))
        kernels.concordance(weights, self.x, self._groups, self._distinct, totals)
        return totals
