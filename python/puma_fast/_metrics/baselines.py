"""The exact errors of guessing, which are SA's baselines and the cost of a missing estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.ranks import Ranking, rank, taken
from puma_fast._engine.sums import weighted_sums
from puma_fast._kernels.threads import slices

BASELINES = ("random", "random_other", "majority", "median", "mean")
# Among so few values, a search is faster than sorting what is searched for.
FEW_VALUES = 256


@dataclass(frozen=True, eq=False)
class Pool:
    """The values that a guess is drawn from: distinct and rising, with (..., values) weights."""

    values: Floats
    weights: Floats

    @classmethod
    def of(
        cls, values: Floats, weights: Floats | None = None, ranking: Ranking | None = None
    ) -> Pool:
        """`ranking` is that of the values, if it is at hand."""
        order, opens = ranking or rank(values)
        if opens.all():
            # Where no two rows tie and all weigh one, a single number stands for every weight.
            ones = np.broadcast_to(1.0, len(values))
            return cls(taken(values, order), ones if weights is None else taken(weights, order))
        starts = np.flatnonzero(opens.view(bool))
        if weights is None:
            sums = np.diff(starts, append=len(values)).astype(np.float64)
        else:
            sums = np.add.reduceat(taken(weights, order), starts)
        return cls(taken(values, order[starts]), sums)

    @classmethod
    def merged(cls, pools: list[Pool]) -> Pool:
        values, weights = zip(*((pool.values, pool.weights) for pool in pools), strict=True)
        return cls.of(np.concatenate(values), np.concatenate(weights))

    def __len__(self) -> int:
        return len(self.values)

    # Pools are compared by content, so that what is derived from equal ones is shared.

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Pool)
            and np.array_equal(self.values, other.values)
            and np.array_equal(self.weights, other.weights)
        )

    def __hash__(self) -> int:
        return len(self.values)

    def shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum(axis=-1, keepdims=True)
        return shares

    def places(self, points: Floats, ranking: Ranking | None) -> Array:
        """Where each of some of its own values is. Their ranking saves a search among many."""
        if ranking is None:
            return np.asarray(self.values.searchsorted(points))
        if np.count_nonzero(ranking.opens) == len(self):
            return ranking.groups()
        distinct = points[ranking.order[ranking.opens.view(bool)]]
        return np.asarray(self.values.searchsorted(distinct)[ranking.groups()])

    def _distances(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each value's share at or below it, and at or above; and its mean distance down and up.

        They are sums of positive terms only.
        """
        shares, gaps = self.shares(), np.diff(self.values)
        below, above = shares.cumsum(), shares[::-1].cumsum()[::-1]
        down, up = np.zeros(len(self)), np.zeros(len(self))
        np.cumsum(below[:-1] * gaps, out=down[1:])
        np.cumsum((above[1:] * gaps)[::-1], out=up[:-1][::-1])
        return below, above, down, up

    def distance(self, points: Floats) -> Floats:
        """Each point's mean absolute distance to the pool."""
        values, (below, above, down, up) = self.values, self._distances()
        if len(self) <= FEW_VALUES:
            right = values.searchsorted(points)
        else:
            # Searching in order is several times faster among many values.
            order, right = rank(points).order, np.empty(len(points), np.int64)
            right[order] = values.searchsorted(points[order])
        left, last = np.maximum(right - 1, 0), np.minimum(right, len(values) - 1)
        to_lower = np.where(right > 0, down[left] + below[left] * (points - values[left]), 0)
        to_upper = np.where(right <= last, up[last] + above[last] * (values[last] - points), 0)
        return to_lower + to_upper

    def root_square_distance(self, points: Floats) -> Floats:
        mean = self.guess("mean")
        deviations = np.sqrt(self.shares()) * (self.values - mean)
        return np.asarray(np.hypot(points - mean, np.hypot.reduce(np.append(0, deviations))))

    def guess(self, rule: str) -> Any:
        """The pool's majority value (the lowest of equals), median or mean."""
        if rule == "mean":
            return (self.shares() * (self.values - self.values[0])).sum(axis=-1) + self.values[0]
        if rule == "majority":
            return self.values[self.weights.argmax(axis=-1)]
        running = self.weights.cumsum(axis=-1)
        half = running[..., -1:] / 2
        lower, upper = (running >= half).argmax(axis=-1), (running > half).argmax(axis=-1)
        return (self.values[lower] + self.values[upper]) / 2

    def own_error(self, baseline: str) -> Floats:
        """The MAE of a baseline that guesses the pool's values from the pool itself."""
        if baseline.startswith("random") and self.weights.strides == (0,):
            return np.asarray(_mean_difference(self.values))
        shares = self.shares()
        if baseline.startswith("random"):
            # A gap lies between a random pair if one is below it and the other above.
            below = shares.cumsum(axis=-1)[..., :-1]
            above = shares[..., ::-1].cumsum(axis=-1)[..., -2::-1]
            errors = 2 * below * above * np.diff(self.values)
        else:
            errors = shares * np.abs(self.values - np.asarray(self.guess(baseline))[..., None])
        return np.where(shares.max(axis=-1) < 1, errors.sum(axis=-1), 0.0)

    def first_order_errors(self, baseline: str) -> Floats:
        """Per value, terms whose mean follows `own_error` to first order as the weights change."""
        if baseline.startswith("random"):
            _, _, down, up = self._distances()
            return 2 * (down + up) - self.own_error(baseline)
        guess = self.guess(baseline)
        errors: Floats = np.abs(self.values - guess)
        if baseline == "mean":
            errors += (self.shares() * np.sign(guess - self.values)).sum() * (self.values - guess)
        return errors


def _mean_difference(values: Floats) -> float:
    """Gini's, of rising values with equal weights, in pieces that stay in the cache.

    Value i counts 2i - n + 1 times. Measured from the median, no such term is negative.
    """
    n, step, total = len(values), min(len(values), 1 << 14), 0.0
    ramp = np.stack([np.arange(step) * (2 / n), np.ones(step)]) * (2 / n)
    for part in slices(n, step):
        deviations = values[None, part] - values[n // 2]
        used = np.ascontiguousarray(ramp[:, : part.stop - part.start])
        ((rising, level),) = weighted_sums(deviations, used)
        total += rising + level * ((2 * part.start - n + 1) / n)
    return total
