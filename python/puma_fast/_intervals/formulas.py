"""The interval formulas, each for one score. `tails` are the probabilities below the bounds."""

from __future__ import annotations

import math

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.order import between
from puma_fast._engine.ranks import in_order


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


def defined_in_order(values: Floats) -> Floats:
    """Sorted, without the NaNs."""
    undefined = np.isnan(values)
    return in_order(values[~undefined] if undefined.any() else np.ascontiguousarray(values))


def spread(values: Floats) -> float:
    """The sample standard deviation of the values that are not NaN, at any magnitude."""
    scale = float(np.ptp(values)) if len(values) else 0.0
    if math.isnan(scale):
        values = values[~np.isnan(values)]
        scale = float(np.ptp(values)) if len(values) else 0.0
    if len(values) < 2:
        return math.nan
    if scale == 0 or 1e-100 < scale < 1e100:
        return float(values.std(ddof=1)) if scale else 0.0
    return float(scale * (values / scale).std(ddof=1))


def tolerance(estimate: float, ordered: Floats) -> float:
    """Scores this close differ only by the order in which their terms were added."""
    width = abs(float(ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]))
    return 1e-14 * abs(estimate) + (1e-12 * width if math.isfinite(width) else 0)


def percentile(ordered: Floats, tails: Floats) -> Floats:
    place = tails * (len(ordered) - 1)
    below = place.astype(np.int64)
    return between(ordered[below], ordered[np.minimum(below + 1, len(ordered) - 1)], place - below)


def basic(estimate: float, ordered: Floats, tails: Floats) -> Floats:
    return 2 * estimate - percentile(ordered, 1 - tails)


def bca(estimate: float, ordered: Floats, acceleration: float, tails: Floats) -> Floats | None:
    """None where the bias or the acceleration is undefined."""
    near = tolerance(estimate, ordered)
    below = ordered.searchsorted(estimate - near) + ordered.searchsorted(estimate + near, "right")
    if not (0 < below < 2 * len(ordered) and math.isfinite(acceleration)):
        return None
    bias = normal_quantiles(np.array([below / (2 * len(ordered))]))
    shifted = bias + normal_quantiles(tails)
    if (acceleration * shifted >= 1).any():
        return None
    levels = bias + shifted / (1 - acceleration * shifted)
    return percentile(ordered, np.array([normal_cdf(z) for z in levels]))


def studentized(estimate: float, scores: Floats, errors: Floats, tails: Floats) -> Floats | None:
    """The first score and error are the data's own. None if too many resamples have no spread."""
    if not errors[0] > 0:
        return None
    # Rounding leaves a constant resample a tiny error instead of none.
    usable = np.where(errors[1:] > 1e-6 * errors[0], errors[1:], 0.0)
    pivots = defined_in_order((scores[1:] - scores[0]) / usable)
    if not len(pivots):
        return None
    bounds: Floats = estimate - errors[0] * percentile(pivots, 1 - tails)
    return bounds if np.isfinite(bounds).all() else None


def wilson(share: float, trials: float, tails: Floats) -> Floats:
    z = normal_quantiles(tails)
    half = z * np.sqrt(share * (1 - share) / trials + (z / trials) ** 2 / 4)
    return np.clip((share + z * z / (2 * trials) + half) / (1 + z * z / trials), 0, 1)
