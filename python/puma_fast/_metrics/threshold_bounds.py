"""What resamples cannot show about a threshold with few rows of a class on one side of it."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.parts.curves import Curve
from puma_fast._engine.parts.outline import Outline, outline_of
from puma_fast._engine.sample import Facts
from puma_fast._engine.thresholds import OperatingPoints, Points, Rule
from puma_fast._metrics.binomial import binomial_reach, few_rows, scarcity
from puma_fast._metrics.scores import class_sizes
from puma_fast._metrics.statistic import Allowance, Observed
from puma_fast._metrics.unseen import WEIGHTS, Unseen, effective_units

# A few rows move a long curve so little that so many quantiles of it show how far.
_LEVELS = 256


def _outline(facts: Facts, curve: Curve) -> Outline:
    return Outline.merged([facts.find(outline_of(curve))], _LEVELS)


def unseen_row(curve: Curve, points: Points, facts: Facts, totals: Floats) -> Unseen:
    """One more positive or negative, with the lowest score of all or the highest."""
    outline = _outline(facts, curve)
    weights = np.empty((2, 2, len(WEIGHTS), outline.weights.size + 4))
    weights[:] = np.pad(outline.weights.ravel(), 2)
    extra = WEIGHTS * outline.weights.sum() / effective_units(facts)
    # A positive lowers the curve from the bottom, and a negative from the top.
    for (side, case), cell in zip(np.ndindex(2, 2), (0, -1, -2, 1), strict=True):
        weights[side, case, :, cell] = extra
    reducer = OperatingPoints.of_groups(points, np.pad(~outline.tied, 1))
    values = reducer.totals(weights.reshape(-1, weights.shape[-1])).reshape(2, 2, len(WEIGHTS), -1)
    shifts = np.nan_to_num(values - values[:, :, :1])
    return Unseen(np.stack([np.minimum(shifts[0], 0), np.maximum(shifts[1], 0)]))


class _Classes(NamedTuple):
    """A curve's positives and negatives."""

    outline: Outline
    rows: Floats
    """Kish's effective rows of each."""

    @property
    def per_row(self) -> Floats:
        return np.asarray(np.nan_to_num(self.outline.weights.sum(axis=0) / self.rows))

    def flagged(self, weight: Floats, precision: Floats | float) -> Floats:
        """The effective rows above a threshold, from their weight and its precision."""
        positive, negative = self.per_row
        per_row = (1 - precision) * positive + precision * (negative or positive)
        return np.asarray(weight / per_row)


def few_rows_at_threshold(
    curve: Curve, positive: Any, points: Points, observed: Observed
) -> Allowance | None:
    """Binomial bounds on where the threshold lies, and on the share there, added in squares."""
    value, tail, limits = observed.totals[0], float(observed.tails[0]), np.array(points.limits)
    rows = class_sizes([positive], observed.facts, rest=True)
    classes = _Classes(_outline(observed.facts, curve), rows)
    # The trials of the share that is the value, and of the share that has the limit.
    trials, limited = rows
    if points.rule == Rule.PRECISION_AT_RECALL:
        hits = np.maximum(limits * rows[0], 1) * classes.per_row[0]
        trials, limited = classes.flagged(hits / value, value), rows[0]
    elif points.rule == Rule.RECALL_AT_PRECISION:
        limited = classes.flagged(value * rows[0] * classes.per_row[0] / limits, limits)
    rarest = np.minimum(_rarer(value) * trials, _rarer(limits) * limited)
    # A limit of 1 on the false positives, or of 0 on the precision, lets every row be flagged.
    unlimited = {Rule.TPR_AT_FPR: 1, Rule.RECALL_AT_PRECISION: 0}.get(points.rule)
    scarce = scarcity(rarest) * (limits != unlimited)
    if not scarce.any():
        return None
    if points.rule == Rule.RECALL_AT_PRECISION:
        moved = _recalls_that_may_do(classes, points, tail)
    else:
        moved = _at_moved_thresholds(classes, points, limited, tail)
    shifts = np.maximum([value - moved.min(axis=0), moved.max(axis=0) - value], 0)
    reach = scarce * np.hypot(shifts, binomial_reach(value, trials, tail))
    text = "Few rows of a class lie on one side of the threshold; the interval allows for that."
    return few_rows(value, reach, text)


def _rarer(share: Floats) -> Floats:
    return np.minimum(share, 1 - share)


def _at_moved_thresholds(classes: _Classes, points: Points, rows: float, tail: float) -> Floats:
    """(2, limits): the values at the highest and the lowest that each true threshold may be.

    Of the `rows` in the class that the limits are shares of, a binomial number lie above it.
    """
    limits, reaching = np.array(points.limits), points.rule == Rule.PRECISION_AT_RECALL
    # Cornish and Fisher's quantiles. As mid-p bounds do, they count half of the last one's chance.
    z = -NormalDist().inv_cdf(tail)
    middle = rows * limits + (z * z - 1) * (1 - 2 * limits) / 6
    reach = np.maximum(z * np.sqrt(rows * limits * (1 - limits)) - 0.5, 0)
    above_all, below_all = np.array([1 - limits, limits]) ** rows > 2 * tail
    fewest = np.where(above_all, 0, np.maximum(np.rint(middle - reach), 1))
    most = np.where(below_all, rows, np.minimum(np.rint(middle + reach), rows - 1))
    shares = np.maximum.accumulate((np.array([fewest - 1, most]) + reaching) / rows, axis=1)
    weights, sloped = classes.outline.weights, ~classes.outline.tied
    each = (points._replace(limits=tuple(own)) for own in shares.clip(0, 1))
    moved = np.vstack(
        [OperatingPoints.of_groups(own, sloped).totals(weights.reshape(1, -1)) for own in each]
    )
    if reaching:
        # Below the lowest positive, every row may be flagged.
        prevalence = weights[:, :1].sum(axis=0) / weights.sum()
        trials = classes.flagged(weights.sum(), prevalence)
        moved[1, below_all] = prevalence - binomial_reach(prevalence, trials, tail)[0]
    else:
        moved[0, above_all] = 0
    return moved


def _recalls_that_may_do(classes: _Classes, points: Points, tail: float) -> Floats:
    """(2, 1): the best recall whose precision is surely enough, and the best whose may be."""
    (hits, others), (precision,) = classes.outline.from_top(), points.limits
    flagged = hits + others
    # Wilson's test of each threshold's precision, from the top.
    error = np.sqrt(precision * (1 - precision) / classes.flagged(flagged, precision))
    reach, gain = -NormalDist().inv_cdf(tail) * error, hits / flagged - precision
    met = np.array([gain > reach, gain >= -reach])
    return np.asarray((hits * met).max(axis=1, keepdims=True) / hits[-1])
