"""The ranks reducer: one sort per side, then a pass of prefix sums per resample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Linearised, Reducer
from puma_fast._engine.sampler import count_type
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

    def tie_sizes(self) -> Array:
        """The number of cells that share each distinct value."""
        return np.diff(np.flatnonzero(self.opens), append=len(self.opens))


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
    return taken(values, rank(values).order)


def taken(values: Floats, order: Array) -> Floats:
    """`values[order]`, on all threads."""
    ordered = np.empty(len(order))
    # With any other mode, take writes to a buffer first.
    parallel_map(
        lambda part: values.take(order[part], out=ordered[part], mode="clip"),
        slices(len(order), 1 << 16),
    )
    return ordered


def _observed_weights(design: Design) -> Array:
    if design.all_ones:
        # To these kernels one weight stands for all, which saves reading ones at random.
        return np.ones((1, 1), np.uint32)
    return design.observed_weights()


class Ranked(Reducer):
    """A reducer of sorted cells.

    One that `compact` returns may lack an order, and then gives only the totals of resamples.
    """

    _observed: tuple[Design, Floats] | None = None

    def observed_totals(self, design: Design) -> Floats:
        """Kept, as both the score and `linearised` need them."""
        if self._observed is None or self._observed[0] is not design:
            self._observed = design, self.totals(_observed_weights(design))
        return self._observed[1].copy()


class _LinearCurve(NamedTuple):
    """One curve's totals, from the sums of two columns and the total weight.

    The first column is the gradient of the area less `score` times its denominator, and so sums to
    zero in the data. The second is 1 for the rarer kind of cell, whose weight would otherwise be a
    difference of large sums.
    """

    observed: Floats
    share: bool
    marked_rows: float
    """The fraction of the rows that are marked."""

    @property
    def score(self) -> float:
        marked, others, area = self.observed
        return float(area / (marked if self.share else marked * others))

    @property
    def most_error(self) -> float:
        """For the share of pairs, on a plain design, to second order.

        The error is the part of a pair's outcome that neither row explains alone, and a product of
        the rows' own parts with the changes of the two weights. Their variances add up to no more
        than that of a mean of marked * others independent outcomes.
        """
        marked, others, _ = self.observed
        return math.sqrt(max(self.score * (1 - self.score), 0) / (marked * others))

    def fill(self, weights: Array, ranking: Ranking, marks: Bools, columns: Floats) -> None:
        marked, others, _ = self.observed.tolist()
        slopes = (1.0, 0.0) if self.share else (others, marked)
        factors = (-self.score * slopes[0], -self.score * slopes[1], 1.0)
        kernels.curve_gradient(
            weights, ranking, marks.view(np.uint8), self.share, factors, columns[0]
        )
        columns[1] = marks if self.marked_rows <= 0.5 else ~marks

    def totals(self, change: Floats, rarer: Floats, weight: Floats) -> list[Floats]:
        marked, others = rarer, weight - rarer
        if self.marked_rows > 0.5:
            marked, others = others, marked
        denominator = marked if self.share else marked * others
        if not self.share:
            # Each kind's part of the change grows with the weight of the other kind. The parts
            # share a column, so take the rarer kind's to be the larger, in proportion.
            change = change * (
                self.marked_rows * marked / self.observed[0]
                + (1 - self.marked_rows) * others / self.observed[1]
            )
        return [marked, others, np.clip(self.score * denominator + change, 0, denominator)]


class Curves(Ranked):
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

    def linearised(self, design: Design) -> Linearised | None:
        observed, weights = self.observed_totals(design).reshape(-1, 3), _observed_weights(design)
        if not observed[:, : 1 if self.share else 2].all():
            return None
        curves = []
        for its, marked in zip(observed, self.marked, strict=True):
            rows = np.count_nonzero(marked) if design.counts is None else design.counts @ marked
            curves.append(_LinearCurve(its, self.share, int(rows) / design.rows))
        columns = np.empty((len(curves), 2, design.cells))
        parallel_map(
            lambda k: curves[k].fill(weights, self.rankings[k], self.marked[k], columns[k]),
            range(len(curves)),
        )

        def totals(sums: Floats) -> Floats:
            found = []
            for k, curve in enumerate(curves):
                found += curve.totals(sums[:, 2 * k], sums[:, 2 * k + 1], sums[:, -1])
            return np.column_stack(found)

        most_error = math.inf
        if not self.share and design.sample_weight is None and design.cluster is None:
            # Each stratum's fixed size adds at most half the variance to the squared bias.
            strata = 0 if design.strata is None else int(design.strata.max()) + 1
            most_error = max(curve.most_error for curve in curves) * math.sqrt(1 + strata / 2)
        return Linearised(columns.reshape(-1, design.cells), totals, most_error)

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Sort the cells, and merge the neighbours that the area cannot tell apart."""
        if len(self.rankings) > 1:
            return self, design
        ranking, marked, merged = merged_runs(self.rankings[0], self.marked[0], design, self.share)
        return Curves([ranking], [marked], self.share), merged


def merged_runs(
    ranking: Ranking, marks: Bools, design: Design, marked_apart: bool
) -> tuple[Ranking, Bools, Design]:
    """A plain design's cells in order, with each run of one kind merged into one cell."""
    order, opens = ranking
    marked, rows = marks.take(order), np.arange(design.cells + 1)
    if design.counts is not None:
        rows = np.append(0, design.counts.take(order).cumsum())
    # A group of ties joins the one before it if both hold only unmarked cells, or, where
    # only pairs count, only marked ones. A group of both kinds stays apart.
    changes, starts = np.append(True, marked[1:] != marked[:-1]), opens.view(bool)
    mixed = np.zeros(design.cells, bool)
    if (changes & ~starts).any():
        group = opens.cumsum(dtype=np.int64) - 1
        mixed = (np.bincount(group, changes & ~starts) > 0)[group]
    runs = starts & (changes | mixed | np.roll(mixed, 1) | (marked & marked_apart))
    cuts = np.flatnonzero(runs | changes)
    merged = Design(len(cuts), design.rows, np.diff(rows[cuts], append=design.rows))
    return Ranking(np.empty(0, np.uint32), runs[cuts].view(np.uint8)), marked[cuts], merged


def _most_distinct_first(x: Ranking, y: Ranking) -> tuple[Ranking, Ranking]:
    return (x, y) if np.count_nonzero(x.opens) >= np.count_nonzero(y.opens) else (y, x)


class RankProducts(Ranked):
    """The sums of xy, xx and yy (the last two in either order), for centred mid-ranks."""

    width = 3

    def __init__(self, x: Ranking, y: Ranking) -> None:
        self.x, self.y = x, y

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(weights), 3))
        scratch = np.empty((len(self.y.order), 2), weights.dtype)
        kernels.rank_products(weights, self.x, self.y, scratch, totals)
        return totals

    def gradient(self, weights: Array, factors: tuple[float, float, float]) -> Floats:
        """The derivative of `factors @ totals` by each cell's weight."""
        gradient, scratch = np.empty(len(self.y.order)), np.empty(len(self.y.order))
        kernels.rank_products_gradient(
            weights, self.x, self.y, factors, scratch, thread_count(), gradient
        )
        return gradient

    def linearised(self, design: Design) -> Linearised | None:
        """The correlation plus the mean of its influence values, as totals with unit variances."""
        xy, xx, yy = self.observed_totals(design)[0].tolist()
        if not (spread := math.sqrt(xx * yy)) > 0:
            return None
        weights, correlation = _observed_weights(design), xy / spread
        total = design.rows if design.sample_weight is None else float(weights.sum())
        slope = -total * correlation / 2
        influence = self.gradient(weights, (total / spread, slope / xx, slope / yy))

        def totals(sums: Floats) -> Floats:
            found = np.ones((len(sums), 3))
            found[:, 0] = correlation + sums[:, 0] / sums[:, 1]
            return found

        return Linearised(influence[None], totals)

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Put the cells in the order of the side with fewer ties, which then reads in sequence."""
        x, y = _most_distinct_first(self.x, self.y)
        places, in_turn = np.empty_like(x.order), np.arange(design.cells, dtype=np.uint32)
        places[x.order] = in_turn
        counts = None if design.counts is None else design.counts[x.order]
        ordered = Design(design.cells, design.rows, counts)
        y = Ranking(places.take(y.order), y.opens)
        if type(self) is RankProducts and x.opens.all() and count_type(design.rows) is np.uint32:
            return _RankProductsAbreast(y), ordered
        return type(self)(Ranking(in_turn, x.opens), y), ordered


class _RankProductsAbreast(Reducer):
    """For resamples of cells that rise in x without ties. It takes half the time."""

    width, abreast = 3, 4

    def __init__(self, y: Ranking) -> None:
        self.y = y

    def totals(self, weights: Array) -> Floats:
        totals = np.empty((len(weights), 3))
        scratch = np.empty((len(self.y.order) + 1, self.abreast), np.int32)
        kernels.rank_products_abreast(weights, self.y, scratch, totals)
        return totals


class Concordance(RankProducts):
    """The same sums, where x and y are the signs of the differences within each pair of rows."""

    def __init__(self, x: Ranking, y: Ranking) -> None:
        # The kernels' tree has a key per value of y, so y should be the side with fewer.
        super().__init__(*_most_distinct_first(x, y))

    def totals(self, weights: Array) -> Floats:
        totals, groups = np.empty((len(weights), 3)), np.empty_like(self.x.order)
        kernels.concordance(weights, self.x, self.y, groups, thread_count(), totals)
        return totals

    def gradient(self, weights: Array, factors: tuple[float, float, float]) -> Floats:
        gradient, groups = np.empty(len(self.x.order)), np.empty_like(self.x.order)
        kernels.concordance_gradient(weights, self.x, self.y, factors, groups, gradient)
        return gradient
