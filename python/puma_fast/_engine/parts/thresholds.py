"""Operating points without all the thresholds: for a sample in parts, or a large one in memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Fact, Reduction, added
from puma_fast._engine.parts.curves import Curve, CurvesInParts, Piece, joined_range
from puma_fast._engine.parts.form import Approximation, Coarsening, InParts, Weigh
from puma_fast._engine.parts.outline import Outline, outline_of
from puma_fast._engine.ranks import Ranking
from puma_fast._engine.sample import Sample
from puma_fast._engine.sampler import HEAVY
from puma_fast._engine.sums import Counts
from puma_fast._engine.thresholds import SLACK, OperatingPoints, Points, Rule

# Around one point, each bin is so many times further from it than the last.
_GROWTH = 1.15
# The first try resamples the weight on either side of the point. Later ones keep every so many of
# those bins apart too. Their cost grows with the square of the bins if the rows have weights.
_STRIDES = (1 << 20, 8, 2)
# A threshold that is sure to meet a limit, or to miss it, fails to with a probability under
# exp(-40). Over a million thresholds that is 4e-12.
_LOG_ODDS = 40
# What a bin hides is noise that is independent of the rest. With this share of the standard error,
# it moves an end of the interval by 1.96 x 0.15^2 / 2, or 0.022 standard errors.
_MOST_ERROR = 0.15
# But the best of many thresholds with about the same precision gains from that noise. The bias, in
# standard errors, is about the share of the flagged rows that one standard error spans.
_MOST_SPAN = 0.015
_MOST_BIASED_ERROR = 0.03
# A curve is made of running totals, so a bin of a few dozen rows need not be Gaussian by itself.
_CURVE_LEVERAGE = 1 / 64
# At the ends of a curve, bins hold a few rows: so many from the end.
_LAST_ROWS = np.array([1, 2, 3, 4, 6, 16, 64])


def reduction_to(points: Points, curve: Curve) -> Reduction:
    return Reduction(OperatingPoints, bind(_reducer, curve, points), _PointsInParts(curve, points))


def _reducer(cells: Cells, curve: Curve, points: Points) -> OperatingPoints:
    return OperatingPoints(curve.ranking(cells), cells.derive(curve.marks), points)


def _is_marked(cells: Cells) -> Bools:
    return column(cells, 1) > 0


@dataclass(frozen=True)
class _PointsInParts(InParts):
    curve: Curve
    points: Points

    @property
    def _areas(self) -> CurvesInParts:
        """The area that needs the same thresholds."""
        return CurvesInParts((self.curve,), self.points.rule == Rule.PRECISION_AT_RECALL)

    def first_facts(self) -> list[Fact[Any]]:
        return [*self._areas.first_facts(), outline_of(self.curve)]

    def totals(self, sample: Sample, system: int) -> Floats:
        return self._totals_under(sample, system, lambda part: part.design.observed_weights())

    def _totals_under(self, sample: Sample, system: int, weigh: Weigh) -> Floats:
        points = self.points
        if sample.whole:
            reducer = _reducer(sample.whole.cells[system], self.curve, points)
            return reducer.totals(weigh(sample.whole))

        def merge(ranges: list[Floats]) -> Floats:
            """The best of any range; or that of the highest range to have one."""
            found = ranges[0]
            for higher in ranges[1:]:
                if points.rule == Rule.PRECISION_AT_RECALL:
                    found = np.where(np.isnan(higher), found, higher)
                else:
                    found = np.fmax(found, higher)
            return found

        def work(curve: int, pieces: list[Piece]) -> Floats:
            return _points_of_range(pieces, points)

        return self._areas.by_ranges(sample, system, weigh, work, merge)

    def coarsening(self, sample: Sample, system: int, attempt: int) -> Coarsening:
        """In memory this is for one point, and for rows that are not in clusters."""
        reducer = bind(_reducer, Curve(column, _is_marked), self.points)
        if sample.whole:
            columns = bind(_in_window, self.curve, self.points)
            return Coarsening(columns, Reduction(OperatingPoints, reducer))
        between = self._areas.coarsening(sample, system, attempt).columns
        return Coarsening(between, Reduction(OperatingPoints, reducer))

    def approximation(self, sample: Sample, system: int, attempt: int = 0) -> Approximation:
        """Each kind's weight is resampled in bins, within which it is spread as the data's is."""
        outline, alone = sample.find(system, outline_of(self.curve)), len(self.points.limits) == 1
        if alone:
            fine, coarse = _around_point(outline, self.points, sample.rows, _STRIDES[attempt])
        else:
            fine, coarse = _along_curve(outline, self.points, sample.rows)
        # Both list the first group of each bin. A fine bin is a straight piece of the curve.
        weights = np.add.reduceat(outline.weights, fine)
        owners = coarse.searchsorted(fine, "right") - 1
        shares = np.nan_to_num(weights / np.add.reduceat(outline.weights, coarse)[owners]).ravel()
        sources = (2 * owners[:, None] + np.arange(2)).ravel()
        tied = outline.tied[fine] & (np.diff(fine, append=len(outline.tied)) == 1)
        reducer = OperatingPoints.of_groups(self.points, ~tied)

        def totals(sums: Floats) -> Floats:
            spread = np.ascontiguousarray(sums).take(sources, axis=1)
            spread *= shares
            return reducer.totals(spread)

        edges = tuple(outline.scores[coarse[1:]].tolist())
        reduction = Reduction(Counts, bind(_binned, self.curve, edges))
        if not alone:
            return Approximation(reduction, totals, leverage_limit=_CURVE_LEVERAGE)
        exact = partial(self._totals_under, sample, system)
        finer = partial(self.approximation, sample, system, attempt + 1)
        last = attempt + 1 == len(_STRIDES)
        most = _MOST_BIASED_ERROR if _is_flat(outline, self.points, sample.rows) else _MOST_ERROR
        return Approximation(reduction, totals, exact, most, finer=None if last else finer)


def _is_flat(outline: Outline, points: Points, rows: int) -> bool:
    """Whether the precision stays near its limit over many thresholds."""
    if points.rule != Rule.RECALL_AT_PRECISION:
        return False
    running = outline.from_top() * (rows / outline.weights.sum())
    margins, variances = points.margins(*running)
    reach, flagged = 2 * np.sqrt(variances), running.sum(axis=0)
    fewest, most = (flagged[margins >= own].max() for own in (reach, -reach))
    return bool(most - fewest >= 4 * _MOST_SPAN * most)


def _in_window(cells: Cells, curve: Curve, points: Points) -> list[Floats]:
    """The scores, clipped to where any resample of rows has its threshold; and the marks."""
    (order, opens), design = curve.ranking(cells), cells.design
    scores, marks = cells.derive(curve.scores), cells.derive(curve.marks)
    order, ends = order[::-1], np.flatnonzero(opens.view(bool)[::-1])
    marked = marks.take(order)

    def running(power: int) -> list[Floats]:
        weights = design.cell_weights(power).take(order)
        return [(weights * kind).cumsum().take(ends) for kind in (marked, ~marked)]

    margins, variances = points.margins(*running(1))
    heaviest = 1.0
    if design.sample_weight is not None:
        variances, heaviest = points.margins(*running(2))[1], design.sample_weight.max()
    # Bernstein's bound.
    reach = np.sqrt(2 * _LOG_ODDS * variances) + 2 / 3 * _LOG_ODDS * heaviest
    high, low = (
        scores[order[ends[met]]].min(initial=np.inf)
        for met in (margins > reach, ~(margins < -reach))
    )
    return [scores.clip(np.nextafter(low, -np.inf), high), marks.astype(np.float64)]


def _points_of_range(pieces: list[Piece], points: Points) -> Floats:
    """Among the thresholds of one range. Cells above and below it stand for all the rest."""
    ranking, marks, weights, above = joined_range(pieces)
    own = np.column_stack([weights[:, :-2] @ kind for kind in (marks[:-2], ~marks[:-2])])
    whole = added([piece.whole for piece in pieces])
    below, cells = np.maximum(whole - above - own, 0), len(marks)
    # The two on top tie, as do the two at the bottom. Neither tie slopes, as neither is real.
    order = np.append(np.arange(cells, cells + 2, dtype=np.uint32), ranking.order)
    opens = np.concatenate([[1, 0], ranking.opens[:-1], [0]]).astype(np.uint8)
    sloped = np.pad(np.full(cells - 2, points.sloped), 2)
    reducer = OperatingPoints(
        Ranking(order, opens),
        np.append(marks, [True, False]),
        points._replace(sloped=False),
        sloped,
    )
    found = reducer.totals(np.ascontiguousarray(np.hstack([weights, below])))
    if points.rule == Rule.PRECISION_AT_RECALL:
        reached = (above + own)[:, :1] >= np.array(points.limits) * whole[:, :1] * (1 - SLACK)
        found[~reached] = np.nan
    return found


def _binned(cells: Cells, curve: Curve, edges: tuple[float, ...]) -> Counts:
    """A bin for the marked rows from each edge up, and one for the others."""
    order, scores = curve.ranking(cells).order, cells.derive(curve.scores)
    sizes = np.diff(scores.searchsorted(edges, sorter=order), prepend=0, append=len(order))
    # Narrow numbers stay in the cache while they are scattered.
    bins = np.empty(len(order), np.uint16)
    bins[order] = np.arange(1, 2 * len(sizes), 2, dtype=np.uint16).repeat(sizes)
    bins -= cells.derive(curve.marks)
    return Counts(bins.astype(np.int64), 2 * len(sizes))


def _bins_at(outline: Outline, running: Floats, levels: Floats) -> Ints:
    """The first groups of bins that end near these running weights from the top.

    A tie that is large beside its bin gets one of its own, across which the curve need not slope.
    """
    groups, levels = len(outline.tied), np.sort(levels.clip(0, running[-1]))
    crossed = (running.searchsorted(levels) - 1).clip(0, groups - 1)
    large = np.diff(running)[crossed] > np.gradient(levels) / 2
    large &= outline.tied[groups - 1 - crossed]
    starts = np.concatenate([[0], groups - 1 - crossed, groups - crossed[large]])
    return np.unique(starts[starts < groups])


def _around_point(outline: Outline, points: Points, rows: int, stride: int) -> tuple[Ints, Ints]:
    """Bins that widen away from the data's own threshold, and so suit any standard error."""
    hits, others = outline.from_top()
    running, row = hits + others, (hits[-1] + others[-1]) / rows
    own = running[np.flatnonzero(points.margins(hits, others)[0] >= 0).max(initial=0)]
    nearest = max(np.sqrt(min(own, running[-1] - own) / row) / 16, 1)
    distances = row * nearest * _GROWTH ** np.arange(np.log(rows / nearest) / np.log(_GROWTH))
    fine = _bins_at(outline, running, own + np.concatenate([-distances, [0], distances]))
    place = int(fine.searchsorted(len(outline.tied) - running.searchsorted(own)))
    # Ties are few, and a resample's threshold jumps between them, so they are never spread.
    sizes = np.diff(fine, append=len(outline.tied))
    large = (sizes == 1) & outline.tied[fine] & (outline.weights[fine].sum(axis=1) > HEAVY * row)
    apart = large | np.roll(large, 1) | ((np.arange(len(fine)) - place) % stride == 0)
    apart[0] = True
    return fine, fine[apart]


def _along_curve(outline: Outline, points: Points, rows: int) -> tuple[Ints, Ints]:
    """Bins from each point to the next, and finer ones that end two standard errors from each."""
    running, limits = outline.from_top(), np.array(points.limits)
    total = running[:, -1].sum()
    running = running[0 if points.rule == Rule.PRECISION_AT_RECALL else 1]
    row = total / rows / (running[-1] or total)
    ends = np.concatenate([_LAST_ROWS * row, 1 - _LAST_ROWS * row])
    coarse = _bins_at(outline, running, np.append(limits, ends) * running[-1])
    reach = 2 * np.sqrt(limits * (1 - limits) * row)
    beside = _bins_at(outline, running, np.append(limits - reach, limits + reach) * running[-1])
    return np.union1d(coarse, beside), coarse
