"""Bounds and tail probabilities from one curve through sorted draws, so that they always agree."""

from __future__ import annotations

import math

from puma_fast._base import Floats

# Below the tenth draw the curve is an exponential tail, fitted up to the hundredth. A Gaussian's
# falls faster, so this errs toward larger p-values: it gives 1e-6 at 5.4 standard errors, not 4.8.
_ANCHOR, _FITTED = 10, 100


def _exponential_tail(ordered: Floats) -> tuple[float, float, float]:
    """Where it starts, the probability below that, and its scale."""
    anchor = min(_ANCHOR, len(ordered) // 20 + 1)
    fitted = min(_FITTED, len(ordered) // 2 + 1)
    start = float(ordered[anchor - 1])
    scale = (ordered[fitted - 1] - start) / math.log(fitted / anchor) if fitted > anchor else 0.0
    return start, anchor / (len(ordered) + 1), float(scale)


def lower_bound(ordered: Floats, probability: float) -> float:
    """The value that has this probability below it."""
    start, below, scale = _exponential_tail(ordered)
    if probability <= below:
        return start + scale * math.log(probability / below)
    place = min(probability * (len(ordered) + 1), len(ordered)) - 1
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(low if low == high else low + (high - low) * (place % 1))


def probability_below(ordered: Floats, value: float) -> float:
    """The inverse of `lower_bound`. Draws equal to the value count as below it."""
    start, below, scale = _exponential_tail(ordered)
    if value < start:
        return below * math.exp((value - start) / scale) if scale else 0.0
    count = int(ordered.searchsorted(value, "right"))
    if count == len(ordered):
        return 1.0
    low, high = ordered[count - 1], ordered[count]
    return float(count + (value - low) / (high - low)) / (len(ordered) + 1)
