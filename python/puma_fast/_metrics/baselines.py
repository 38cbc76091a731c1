"""The exact errors of guessing, which are SA's baselines and the cost of a missing estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.ranks import rank

BASELINES = ("random", "random_other", "majority", "median", "mean")


@dataclass(frozen=True, eq=False)
class Pool:
    """The values that a guess is drawn from: distinct and rising, with (..., values) weights."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Pool:
        order, opens = rank(values)
        starts, weights = (
            np.flatnonzero(opens),
            np.ones(len(values)) if weights is None else weights,
        )
        return cls(values[order[starts]], np.add.reduceat(weights[order], starts))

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

    def distance(self, points: Floats) -> Floats:
        """Each point's mean absolute distance to the pool, from sums of positive terms only."""
        values, shares, gaps = self.values, self.shares(), np.diff(self.values)
        below, above = shares.cumsum(), shares[::-1].cumsum()[::-1]
        down = np.append(0, (below[:-1] * gaps).cumsum())
        up = np.append((above[1:] * gaps)[::-1].cumsum()[::-1], 0)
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
        shares = self.shares()
        if baseline.startswith("random"):
            # A gap lies between a random pair if one is below it and the other above.
            below = shares.cumsum(axis=-1)[..., :-1]
            above = shares[..., ::-1].cumsum(axis=-1)[..., -2::-1]
            errors = 2 * below * above * np.diff(self.values)
        else:
            errors = shares * np.abs(self.values - np.asarray(self.guess(baseline))[..., None])
        return np.where(shares.max(axis=-1) < 1, errors.sum(axis=-1), 0.0)

    def first_order_errors(self, baseline: str, points: Floats) -> Floats:
        """Per point, terms whose mean follows `own_error` to first order as the weights change."""
        if baseline.startswith("random"):
            return 2 * self.distance(points) - self.own_error(baseline)
        guess = self.guess(baseline)
        errors: Floats = np.abs(points - guess)
        if baseline == "mean":
            errors += (self.shares() * np.sign(guess - self.values)).sum() * (points - guess)
        return errors
