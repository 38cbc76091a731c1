"""Bounds on a share of few rows. Resamples understate those: 5 of 5 never varies."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import Note
from puma_fast._metrics.statistic import Allowance

# The bounds count in full with up to so many rows of the rarer outcome, and not from twice as many.
_FEW = 20


def scarcity(rows: Floats) -> Floats:
    """From 0 to 1: how far resamples are not to be trusted with so many rows of an outcome."""
    return np.asarray(np.clip(2 - np.nan_to_num(rows) / _FEW, 0, 1))


def binomial_reach(share: Floats, trials: Floats | float, tail: float) -> Floats:
    """(2, shares): how far the mid-p bounds lie below each share, and above it.

    Those lie between two quantiles of Beta laws. One a quarter of the way is close, and is quick.
    """
    # Importing scipy takes longer than most intervals.
    from scipy.special import betaincinv

    def below(own: Floats) -> Floats:
        hits = own * trials
        bound = betaincinv(hits + np.minimum(hits, 1) / 4, trials - hits + 0.75, tail)
        return np.where(hits > 0, np.maximum(own - bound, 0), 0)

    return np.array([below(share), below(1 - share)])


def few_rows(value: Floats, reach: Floats, text: str) -> Allowance:
    bounds = np.array([value - reach[0], value + reach[1]])
    return Allowance(
        "binomial", "extended for outcomes with few rows", bounds, Note("few_rows", text)
    )
