"""Bounds and tail probabilities from one curve through some draws, so that they always agree."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals.formulas import order_statistics

# Below the tenth draw the curve is an exponential tail, fitted up to the hundredth. A Gaussian's
# falls faster, so this errs toward larger p-values: it gives 1e-6 at 5.4 standard errors, not 4.8.
_ANCHOR, _FITTED = 10, 100


class Tails(NamedTuple):
    low: float
    high: float
    beyond: float
    """The probability of the value asked about, or of any further from zero."""
    width: float
    """From the least draw to the greatest."""


def tails_of(draws: Floats, probability: float, value: float = 0.0) -> Tails:
    """Of draws around zero, none of them NaN: the bounds that leave this probability outside."""
    count, last = len(draws), len(draws) - 1
    anchor, fitted = min(_ANCHOR, count // 20 + 1), min(_FITTED, count // 2 + 1)
    place = min(max(probability * (count + 1), 1), count) - 1
    ranks = {0, anchor - 1, fitted - 1, math.floor(place), math.ceil(place)}
    ranks |= {last - rank for rank in ranks}
    reached = int(np.count_nonzero(draws >= value if value > 0 else draws <= value)) if value else 0
    if 0 < reached < count:
        ranks |= {last - reached, last - reached + 1} if value > 0 else {reached - 1, reached}
    wanted = sorted(ranks)
    found = dict(zip(wanted, order_statistics(draws, wanted).tolist(), strict=True))
    # The upper tail is the lower tail of the negated draws.
    lower = _Curve.through(found.__getitem__, count, anchor, fitted)
    upper = _Curve.through(lambda rank: -found[last - rank], count, anchor, fitted)
    beyond = (upper if value > 0 else lower).probability(-abs(value), reached) if value else 0.5
    low, high = lower.bound(probability, place), -upper.bound(probability, place)
    return Tails(low, high, beyond, found[last] - found[0])


class _Curve(NamedTuple):
    """A lower tail. The draw of rank r, from 0, has a probability of (r + 1) / (count + 1)."""

    draw: Callable[[int], float]
    draws: int
    start: float
    """Where the exponential part starts."""
    below_start: float
    scale: float

    @classmethod
    def through(cls, draw: Callable[[int], float], count: int, anchor: int, fitted: int) -> _Curve:
        start = draw(anchor - 1)
        scale = (draw(fitted - 1) - start) / math.log(fitted / anchor) if fitted > anchor else 0.0
        return cls(draw, count, start, anchor / (count + 1), scale)

    def bound(self, probability: float, place: float) -> float:
        if probability <= self.below_start:
            return self.start + self.scale * math.log(probability / self.below_start)
        low, high = self.draw(math.floor(place)), self.draw(math.ceil(place))
        return low if low == high else low + (high - low) * (place % 1)

    def probability(self, value: float, reached: int) -> float:
        """The inverse of `bound`, given how many draws are at or below the value."""
        if value < self.start:
            return (
                self.below_start * math.exp((value - self.start) / self.scale) if self.scale else 0
            )
        if reached == self.draws:
            return 1.0
        low, high = self.draw(reached - 1), self.draw(reached)
        return (reached + (value - low) / (high - low)) / (self.draws + 1)
