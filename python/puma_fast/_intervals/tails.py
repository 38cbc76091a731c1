"""Bounds and tail probabilities from one curve through some draws, so that they always agree."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals.formulas import order_statistics

# Below the tenth draw the curve is an exponential tail, fitted up to the hundredth. A Gaussian's
# falls faster, so this errs toward larger p-values: it gives 1e-6 at 5.4 standard errors, not 4.8.
_ANCHOR, _FITTED = 10, 100
_SIGNS = np.array([[1.0], [-1.0]])


class Tails(NamedTuple):
    """Each field has an entry for each row of draws; NaN if the row has no defined draw."""

    bounds: Floats
    """(2, rows)."""
    beyond: Floats
    """The probability of the value asked about, or of any further from zero."""
    width: Floats
    """From the least draw to the greatest."""


def tails_of(draws: Floats, probability: float, values: Floats) -> Tails:
    """Of rows of draws around zero: the bounds that leave this probability outside.

    The draw of rank r, from 0, has a probability of (r + 1) / (count + 1) below it.
    """
    count = np.full(len(draws), draws.shape[1])
    if np.isnan(draws.sum()):
        count -= np.count_nonzero(np.isnan(draws), axis=1)
    anchor, fitted = np.minimum(_ANCHOR, count // 20 + 1), np.minimum(_FITTED, count // 2 + 1)
    place = np.minimum(np.maximum(probability * (count + 1), 1), count) - 1
    reached = np.array(
        [
            np.count_nonzero(row >= value if value > 0 else row <= value) if value else 0
            for row, value in zip(draws, values.tolist(), strict=True)
        ]
    )
    ranks = [0 * count, anchor - 1, fitted - 1, place // 1, -(-place // 1), reached - 1, reached]
    lower = np.maximum(np.minimum(ranks, count - 1), 0).T
    found = order_statistics(draws, np.hstack([lower, np.maximum(count[:, None] - 1 - lower, 0)]))
    # Each is (2, rows). The upper tail is the lower tail of the negated draws.
    least, start, end, low, high, inside, outside = found.reshape(len(draws), 2, -1).T * _SIGNS
    at_start = anchor / (count + 1)
    scale = np.where(fitted > anchor, (end - start) / np.log(fitted / anchor), 0.0)
    bounds = np.where(
        probability <= at_start,
        start + scale * np.log(probability / at_start),
        np.where(low == high, low, low + (high - low) * (place % 1)),
    )
    # The inverse of that.
    value = -np.abs(values)
    beyond = np.where(
        value < start,
        np.where(scale != 0, at_start * np.exp((value - start) / scale), 0.0),
        np.where(
            reached == count, 1.0, (reached + (value - inside) / (outside - inside)) / (count + 1)
        ),
    )
    beyond = np.where(values > 0, beyond[1], np.where(values < 0, beyond[0], 0.5))
    known = np.where(count > 0, 1.0, np.nan)
    return Tails(bounds * _SIGNS * known, beyond * known, -least.sum(axis=0) * known)
