"""Figures from a cell's trials, each with its Monte Carlo error.

A trial is a dict, and `found` has an array for each of its keys. A share's error is that at the
limit, since the observed one is zero whenever every trial agrees.
"""

import numpy as np

ALPHA = 0.05


def share(hits, limit):
    rate = hits.mean() if limit is None else limit / 100
    return 100 * hits.mean(), 100 * np.sqrt(rate * (1 - rate) / len(hits))


def _median(values):
    with np.errstate(invalid="ignore"):
        spread = np.subtract(*np.percentile(values, [75, 25])) / 1.35
    error = 1.25 * spread / np.sqrt(len(values))
    return np.median(values), error if np.isfinite(error) else 0.0


def coverage(found, limit):
    # The truth and an end can be one number, summed in two orders.
    slack = 1e-12 * (1 + abs(found["truth"]))
    held = (found["low"] - slack <= found["truth"]) & (found["truth"] <= found["high"] + slack)
    return share(held, limit)


def rejects(found, limit):
    return share(found["p"] <= ALPHA, limit)


def passes(found, limit):
    return share(found["passed"], limit)


def clashes(found, limit):
    excludes = (found["low"] > 0) | (found["high"] < 0)
    return share(excludes != (found["p"] <= ALPHA), limit)


def open_ends(found, limit):
    return share(np.isinf(found["high"]), limit)


def lead(found, limit):
    """Power, less the peer's on the same data sets."""
    gain = 100.0 * (found["p"] <= ALPHA) - 100.0 * (found["peer"] <= ALPHA)
    return gain.mean(), gain.std() / np.sqrt(len(gain))


def width(found, limit):
    return _median(found["high"] - found["low"])


def width_ratio(found, limit):
    ours, theirs = found["high"] - found["low"], found["bca"]
    ours, theirs = ours[~np.isnan(theirs)], theirs[~np.isnan(theirs)]
    if not len(ours):
        return np.nan, 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        return _median(np.where(ours == theirs, 1, ours / theirs))


def upper_end(found, limit):
    return found["high"].max(), 0.0


def overshoot(found, limit):
    """How far an end lies outside the plain resamples, in units of their range."""
    beyond = np.maximum(found["least"] - found["low"], found["high"] - found["most"])
    return max(0.0, (beyond / (found["most"] - found["least"])).max()), 0.0
