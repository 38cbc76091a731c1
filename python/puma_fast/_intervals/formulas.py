"""The interval formulas, each for one score. `tails` are the probabilities below the bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.order import between
from puma_fast._kernels import kernels


def normal_quantiles(probabilities: Floats) -> Floats:
    # The standard library's, because importing scipy takes longer than most intervals.
    from statistics import NormalDist

    inside = np.clip(probabilities, 1e-300, 1 - 1e-16)
    return np.array([NormalDist().inv_cdf(p) for p in inside.tolist()])


def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


def student_quantiles(probabilities: Floats, degrees_of_freedom: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(degrees_of_freedom, probabilities))


def defined(values: Floats) -> Floats:
    """Without the NaNs."""
    return values[~np.isnan(values)] if math.isnan(values.sum()) else values


def order_statistics(values: Floats, ranks: Ints | Sequence[int]) -> Floats:
    """What sorting would put at those ranks, in one row of values or in each of several."""
    places = np.ascontiguousarray(ranks, np.int64)
    found, rows = np.empty(places.shape), np.atleast_2d(np.ascontiguousarray(values))
    kernels.order_statistics(rows, places.reshape(len(rows), -1), found.reshape(len(rows), -1))
    return found


def spread(rows: Floats) -> Floats:
    """Each row's sample standard deviation, of the values that are not NaN, at any magnitude."""
    # Shifting first makes equal values give exactly zero.
    deviations = np.subtract(rows, rows[:, :1], order="C")
    deviations -= deviations.sum(axis=1, keepdims=True) / rows.shape[1]
    squares = np.einsum("ij,ij->i", deviations, deviations)
    spreads: Floats = np.sqrt(squares / (rows.shape[1] - 1))
    for row in np.flatnonzero(~((squares > 1e-200) & (squares < 1e200))):
        spreads[row] = _rescaled_spread(defined(rows[row]))
    return spreads


def _rescaled_spread(values: Floats) -> float:
    if len(values) < 2:
        return math.nan
    deviations = values - values[0]
    scale = float(np.abs(deviations).max()) or 1.0
    return scale * float((deviations / scale).std(ddof=1))


def tolerance(estimate: float, values: Floats) -> float:
    """Scores this close differ only by the order in which their terms were added."""
    low, high = order_statistics(values, [len(values) // 4, 3 * len(values) // 4]).tolist()
    width = high - low
    return 1e-14 * abs(estimate) + (1e-12 * width if math.isfinite(width) else 0)


def percentile(values: Floats, tails: Floats) -> Floats:
    place = tails * (len(values) - 1)
    below = place.astype(np.int64)
    neighbours = np.append(below, np.minimum(below + 1, len(values) - 1))
    found = order_statistics(values, neighbours)
    return between(found[: len(tails)], found[len(tails) :], place - below)


def basic(estimate: float, values: Floats, tails: Floats) -> Floats:
    return 2 * estimate - percentile(values, 1 - tails)


def bca(estimate: float, values: Floats, acceleration: float, tails: Floats) -> Floats | None:
    """None where the bias or the acceleration is undefined."""
    near = tolerance(estimate, values)
    below = int(
        np.count_nonzero(values < estimate - near) + np.count_nonzero(values <= estimate + near)
    )
    if not (0 < below < 2 * len(values) and math.isfinite(acceleration)):
        return None
    bias = normal_quantiles(np.array([below / (2 * len(values))]))
    shifted = bias + normal_quantiles(tails)
    if (acceleration * shifted >= 1).any():
        return None
    levels = bias + shifted / (1 - acceleration * shifted)
    return percentile(values, np.array([normal_cdf(z) for z in levels]))


def studentized(estimate: float, scores: Floats, errors: Floats, tails: Floats) -> Floats | None:
    """The first score and error are the data's own. None if too many resamples have no spread."""
    if not errors[0] > 0:
        return None
    # Rounding leaves a constant resample a tiny error instead of none.
    usable = np.where(errors[1:] > 1e-6 * errors[0], errors[1:], 0.0)
    pivots = defined((scores[1:] - scores[0]) / usable)
    if not len(pivots):
        return None
    bounds: Floats = estimate - errors[0] * percentile(pivots, 1 - tails)
    return bounds if np.isfinite(bounds).all() else None


def wilson(share: float, trials: float, tails: Floats) -> Floats:
    z = normal_quantiles(tails)
    half = z * np.sqrt(share * (1 - share) / trials + (z / trials) ** 2 / 4)
    return np.clip((share + z * z / (2 * trials) + half) / (1 + z * z / trials), 0, 1)
