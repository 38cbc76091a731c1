"""`auto`'s adjustments applied to resamples, and the bounds and p-values that they give."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._intervals.formulas import spread
from puma_fast._intervals.tails import tails_of
from puma_fast._kernels.threads import slices
from puma_fast._metrics.unseen import ONE_UNIT, WEIGHTS

# So many draws are adjusted at a time, to stay in the cache.
_MOST_DRAWS = 1 << 18

Columns = tuple[Sequence[Floats], ...]
"""The resamples of each score; or for differences those of each first score, and each second."""


def rows_of(columns: Columns, scores: slice = slice(None)) -> Floats:
    """(scores, resamples), in a new array."""
    first, *second = (side[scores] for side in columns)
    if not second:
        return np.array(first)
    rows = np.empty((len(first), len(first[0])))
    for row, a, b in zip(rows, first, second[0], strict=True):
        np.subtract(a, b, out=row)
    return rows


def pieces_of(columns: Columns) -> list[slice]:
    """The scores, a few at a time."""
    return slices(len(columns[0]), max(_MOST_DRAWS // len(columns[0][0]), 1))


class Rule(NamedTuple):
    """The adjustments for one estimate on one sample. Arrays have the scores on their last axis."""

    resamples: Columns
    centre: Floats
    """The same for the data itself."""
    error: Floats
    """The standard deviation of the resamples; 0 where they must not be stretched."""
    inflation: Floats
    degrees_of_freedom: float
    likely: Floats
    """(2, weights, scores): how far the unseen unit lowers the estimate, and raises it."""
    possible: Floats
    """The same for the most adverse unit that there can be."""
    unbounded: Floats
    """(2,): the probability that the truth lies below all that the data can show, and above it."""

    @property
    def reach(self) -> Floats:
        return self.likely[:, ONE_UNIT]

    def draws(self, scores: slice, side: int | None = None) -> Floats:
        """A row for each, less its estimate. With a side, its most adverse unit is in every one."""
        draws = rows_of(self.resamples, scores)
        draws -= self.centre[scores, None]
        count = draws.shape[1]
        _stretch(draws, self.error[scores])
        draws *= _student_factors(count, round(self.degrees_of_freedom, 1))
        draws *= self.inflation[scores, None]
        if side is not None:
            _shift(draws, self.possible[side, :, scores])
        else:
            _shift(draws[:, : count // 2], self.likely[0, :, scores])
            _shift(draws[:, count // 2 :], self.likely[1, :, scores])
        return draws


class Independent(NamedTuple):
    """The difference between two samples, each with its own adjustments, as in Welch's test."""

    first: Rule
    second: Rule

    @property
    def reach(self) -> Floats:
        return spanning(self.first.reach, -self.second.reach[::-1])

    @property
    def unbounded(self) -> Floats:
        return np.maximum(self.first.unbounded, self.second.unbounded[::-1])

    @property
    def resamples(self) -> Columns:
        return (*self.first.resamples, *self.second.resamples)

    def draws(self, scores: slice, side: int | None = None) -> Floats:
        other = self.second.draws(scores, None if side is None else 1 - side)
        return self.first.draws(scores, side) - other.take(_shuffled(other.shape[1]), axis=1)


def _stretch(deviations: Floats, errors: Floats) -> None:
    """Centre each row, and move it outward where skewness or bias says the truth may lie."""
    usable = (errors > 0) & (errors < np.inf)
    if not usable.all():
        if usable.any():
            _stretch(some := deviations[usable], errors[usable])
            deviations[usable] = some
        return
    error, bias = errors[:, None], _means(deviations)
    deviations -= bias
    z = deviations * (1 / error)
    beyond = z * z
    beyond *= z
    skewness = _means(beyond)
    # The long tail gets the skewness twice, as it does under Dirichlet weights.
    np.multiply(z, np.where(skewness > 0, 1.0, -1.0), out=beyond)
    np.maximum(beyond, np.ones(z.shape[1]), out=beyond)
    beyond *= beyond
    beyond -= 1
    beyond *= error * skewness / 6
    deviations += beyond
    # The estimate has some of the resamples' bias itself, as a mean over many small classes does.
    z *= np.sign(bias)
    deviations -= np.multiply(z < 0, bias / 2, out=beyond)


def _means(rows: Floats) -> Floats:
    """(rows, 1), of the values that are not NaN."""
    means: Floats = rows.sum(axis=1, keepdims=True) / rows.shape[1]
    if (partly := np.isnan(means[:, 0])).any():
        known = ~np.isnan(some := rows[partly])
        means[partly, 0] = np.where(known, some, 0).sum(axis=1) / known.sum(axis=1)
    return means


def spanning(first: Floats, second: Floats) -> Floats:
    """The least intervals that hold both. A NaN holds nothing."""
    return np.array([np.fmin(first[0], second[0]), np.fmax(first[1], second[1])])


class Adjusted(NamedTuple):
    """What the adjusted draws say. The bounds and the tail probabilities are inverses."""

    bounds: Floats
    """(2, scores)."""
    tail_probabilities: Floats
    """(2, scores): for a difference, the levels at which those bounds reach zero."""
    spread: Floats
    reach: Floats
    """(2, scores): how far one unseen unit lowers the estimate, and raises it."""
    unbounded: Floats

    @classmethod
    def of(
        cls,
        rule: Rule | Independent,
        value: Floats,
        tail: float,
        tolerance: Floats | None,
        units: int,
    ) -> Adjusted:
        """`tolerance` is how near to zero a difference is zero but for rounding."""
        zeros, found = np.zeros(len(value)) if tolerance is None else -value, []
        for scores in pieces_of(rule.resamples):
            draws = rule.draws(scores)
            found.append(np.vstack([*tails_of(draws, tail, zeros[scores]), spread(draws)]))
        low, high, beyond, width, spreads = np.where(np.isnan(value), np.nan, np.hstack(found))
        unbounded, levels = rule.unbounded[:, None], np.ones((2, len(value)))
        if tolerance is None:
            bounds = _ends(low, high, value, unbounded > tail)
            return cls(bounds, levels, spreads, rule.reach, rule.unbounded)
        is_zero = (np.abs(value) <= tolerance) & ~np.isnan(low)
        # A gap that never varies has only the sign test's evidence.
        unbounded = np.maximum(unbounded, np.where((width <= tolerance) & ~is_zero, 0.5**units, 0))
        levels = np.where(
            np.array([value >= 0, value < 0]),
            np.maximum(beyond, np.maximum(unbounded, 1e-300)),
            np.maximum(1 - beyond, 0.5),
        )
        levels[:, is_zero | np.isnan(beyond)] = 1
        bounds = _ends(low, high, value, unbounded > tail)
        bounds = spanning(bounds, np.where([is_zero, is_zero], 0, np.nan))
        return cls(bounds, levels, spreads, rule.reach, rule.unbounded)


def _ends(low: Floats, high: Floats, value: Floats, is_open: Bools) -> Floats:
    bounds = value + np.array([np.minimum(low, 0), np.maximum(high, 0)])
    return np.where(is_open & ~np.isnan(bounds), [[-np.inf], [np.inf]], bounds)


def cautious_bounds(rule: Rule | Independent, scores: slice, value: Floats, tail: float) -> Floats:
    """(2, scores): the bounds with the most adverse unit possible in every draw."""
    bounds = np.empty((2, len(value)))
    for side in range(2):
        with np.errstate(all="ignore"):
            (low, high), _, width = tails_of(rule.draws(scores, side), tail, np.zeros(len(value)))
        # Draws that never vary give no scale for what has not been seen.
        is_open = (rule.unbounded[:, None] > tail) | (width == 0)
        bounds[side] = _ends(low, high, value, is_open)[side]
    return bounds


def _shift(draws: Floats, table: Floats) -> None:
    """Add units with exponential weights, from each row's (weights, rows) shifts at `WEIGHTS`."""
    if table.any():
        lengths, shares = _exponential_weights(draws.shape[1])
        steps = (table[1:] - table[:-1]).T.repeat(lengths, axis=1)
        steps *= shares
        draws += steps
        draws += table[:-1].T.repeat(lengths, axis=1)


# The resamples are in random order, so these need no seed of the caller's.


@lru_cache(maxsize=8)
def _exponential_weights(count: int) -> tuple[Ints, Floats]:
    """How many lie between each two of `WEIGHTS`, and how far along each one is."""
    weights = -np.log1p(-(np.arange(count) + 0.5) / count)
    places = np.interp(weights, WEIGHTS, np.arange(len(WEIGHTS)))
    steps = np.minimum(places.astype(np.int64), len(WEIGHTS) - 2)
    return np.bincount(steps, minlength=len(WEIGHTS) - 1), places - steps


@lru_cache(maxsize=8)
def _student_factors(count: int, degrees_of_freedom: float) -> Floats:
    half = degrees_of_freedom / 2
    return np.sqrt(half / np.random.default_rng(0).standard_gamma(half, count))


@lru_cache(maxsize=2)
def _shuffled(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)
