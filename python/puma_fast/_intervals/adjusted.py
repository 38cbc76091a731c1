"""`auto`'s adjustments applied to resamples, and the bounds and p-values that they give."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._intervals.formulas import defined, spread
from puma_fast._intervals.tails import Tails, tails_of
from puma_fast._metrics.unseen import ONE_UNIT, WEIGHTS


class Rule(NamedTuple):
    """The adjustments for one estimate on one sample. Arrays have the scores on their last axis."""

    resamples: tuple[Floats, ...]
    """Those of one score, or of the two whose difference is wanted."""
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

    def draws(self, k: int, side: int | None = None) -> Floats:
        """Score k's, less the estimate. With a side, its most adverse unit is in every one."""
        first, *second = (resamples[:, k] for resamples in self.resamples)
        draws: Floats = (first - second[0] if second else first) - self.centre[k]
        count = len(draws)
        if 0 < self.error[k] < math.inf:
            _stretch(draws, float(self.error[k]))
        draws *= _student_factors(count, round(self.degrees_of_freedom, 1))
        draws *= self.inflation[k]
        if side is not None:
            return draws + _shifts(self.possible[side, :, k], count)
        for half, table in zip(
            (draws[: count // 2], draws[count // 2 :]), self.likely[:, :, k], strict=True
        ):
            if table[-1]:
                half += _shifts(table, len(half))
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

    def draws(self, k: int, side: int | None = None) -> Floats:
        other = self.second.draws(k, None if side is None else 1 - side)
        return self.first.draws(k, side) - other[_shuffled(len(other))]


def _stretch(deviations: Floats, error: float) -> None:
    """Centre the draws, and move them outward where skewness or bias says the truth may lie."""
    known = defined(deviations)
    bias = float(known.sum()) / len(known)
    z = (deviations - bias) * (1 / error)
    cubed = z if known is deviations else defined(z)
    skewness = float(np.einsum("i,i", cubed * cubed, cubed)) / len(known)
    # The long tail gets the skewness twice, as it does under Dirichlet weights.
    beyond = np.maximum(z, 1) if skewness > 0 else np.minimum(z, -1)
    beyond *= beyond
    beyond *= error * skewness / 6
    deviations += beyond
    deviations -= bias + error * skewness / 6
    # The estimate has some of the resamples' bias itself, as a mean over many small classes does.
    deviations -= (z < 0 if bias > 0 else z > 0) * (bias / 2)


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
    cautious: Callable[[], Floats]
    """Gives the bounds with the most adverse unit possible in every draw."""

    @classmethod
    def of(
        cls,
        rule: Rule | Independent,
        value: Floats,
        tail: float,
        cautious_tail: float,
        tolerance: Floats | None,
        units: int,
    ) -> Adjusted:
        """`tolerance` is how near to zero a difference is zero but for rounding."""
        bounds, levels = np.full((2, len(value)), np.nan), np.ones((2, len(value)))
        spreads = np.full(len(value), np.nan)
        for k, estimate in enumerate(value.tolist()):
            draws, unbounded = defined(rule.draws(k)), rule.unbounded.tolist()
            if not len(draws) or math.isnan(estimate):
                continue
            tails, spreads[k] = (
                tails_of(draws, tail, 0 if tolerance is None else -estimate),
                spread(draws),
            )
            is_zero = tolerance is not None and abs(estimate) <= tolerance[k]
            if tolerance is not None and not is_zero:
                if tails.width <= tolerance[k]:
                    # A gap that never varies has only the sign test's evidence.
                    unbounded = [max(beyond, 0.5**units) for beyond in unbounded]
                side = int(estimate < 0)
                levels[side, k] = max(tails.beyond, unbounded[side], 1e-300)
                levels[1 - side, k] = max(1 - tails.beyond, 0.5)
            low, high = _ends(tails, estimate, tail, unbounded)
            bounds[:, k] = (min(low, 0), max(high, 0)) if is_zero else (low, high)
        cautious = partial(_cautious_bounds, rule, value, cautious_tail)
        return cls(bounds, levels, spreads, rule.reach, rule.unbounded, cautious)


def _ends(tails: Tails, value: float, tail: float, unbounded: list[float]) -> tuple[float, float]:
    low = -math.inf if unbounded[0] > tail else value + min(tails.low, 0)
    return low, math.inf if unbounded[1] > tail else value + max(tails.high, 0)


def _cautious_bounds(rule: Rule | Independent, value: Floats, tail: float) -> Floats:
    bounds = np.full((2, len(value)), np.nan)
    for side, k in np.ndindex(bounds.shape):
        if len(draws := defined(rule.draws(k, side))):
            tails = tails_of(draws, tail)
            # Draws that never vary give no scale for what has not been seen.
            unbounded = rule.unbounded.tolist() if tails.width else [1.0, 1.0]
            bounds[side, k] = _ends(tails, float(value[k]), tail, unbounded)[side]
    return bounds


def _shifts(table: Floats, count: int) -> Floats:
    """From the shifts at `WEIGHTS`, those of so many units with exponential weights."""
    return np.interp(_exponential_weights(count), WEIGHTS, table)


# The resamples are in random order, so these need no seed of the caller's.


@lru_cache(maxsize=8)
def _exponential_weights(count: int) -> Floats:
    return -np.log1p(-(np.arange(count) + 0.5) / count)


@lru_cache(maxsize=8)
def _student_factors(count: int, degrees_of_freedom: float) -> Floats:
    half = degrees_of_freedom / 2
    return np.sqrt(half / np.random.default_rng(0).standard_gamma(half, count))


@lru_cache(maxsize=2)
def _shuffled(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)
