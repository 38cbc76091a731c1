"""The exact errors of guessing, which are SA's baselines and the cost of a missing estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, cached_property
from puma_fast._engine.cells import Cells, merge_rows
from puma_fast._engine.facts import Fact
from puma_fast._engine.ranks import Ranking, rank, taken
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import as_numbers
from puma_fast._inputs.labels import Labels
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count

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
        if weights is None:
            return _EvenRows(values)
        order, opens = ranking or rank(values)
        if opens.all():
            return cls(taken(values, order), taken(weights, order))
        starts = np.flatnonzero(opens.view(bool))
        return cls(taken(values, order[starts]), np.add.reduceat(taken(weights, order), starts))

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
        """A call has few pools, and a hash of their values would have to sort them."""
        return 0

    def shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum(axis=-1, keepdims=True)
        return shares

    def places(self, points: Floats, ranking: Ranking | None) -> Array:
        """Where each of some of its own values is. Their ranking saves a search among many."""
        if len(self) <= FEW_VALUES:
            return np.asarray(self.values.searchsorted(points))
        ranking = ranking or rank(points)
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
            # From one value to the next, the mean distance rises by the gap times the share below
            # it, less the share above.
            shares, terms = self.shares(), np.empty(len(self))
            below = shares.cumsum()[:-1]
            below -= 0.5
            below *= np.diff(self.values)
            terms[0] = 0
            np.cumsum(below, out=terms[1:])
            terms -= np.einsum("i,i", shares, terms)
            terms *= 4
            return terms + self.own_error(baseline)
        guess = self.guess(baseline)
        errors: Floats = np.abs(self.values - guess)
        if baseline == "mean":
            errors += (self.shares() * np.sign(guess - self.values)).sum() * (self.values - guess)
        return errors


class _EvenRows(Pool):
    """Rows that weigh one each. A bare SA needs no order of them, so that is found when needed."""

    _rows: Floats

    def __init__(self, rows: Floats) -> None:
        vars(self)["_rows"] = rows

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self.values, self.weights)

    @cached_property
    def _ranking(self) -> Ranking:
        return rank(self._rows)

    @cached_property
    def _mean_difference(self) -> float:
        return kernels.mean_difference(self._rows, np.empty(len(self._rows)), thread_count())

    @cached_property
    def values(self) -> Floats:
        order, opens = self._ranking
        return taken(self._rows, order if opens.all() else order[opens.view(bool)])

    @cached_property
    def weights(self) -> Floats:
        if len(self) == len(self._rows):
            return np.broadcast_to(1.0, len(self))
        return self._ranking.tie_sizes().astype(np.float64)

    def places(self, points: Floats, ranking: Ranking | None) -> Array:
        return self._ranking.groups() if points is self._rows else super().places(points, ranking)

    def own_error(self, baseline: str) -> Floats:
        if baseline.startswith("random"):
            return np.asarray(self._mean_difference)
        return super().own_error(baseline)


def true_ranking(cells: Cells) -> Ranking:
    return rank(cells.columns[0])


def _counted(values: Floats) -> Pool | None:
    """The pool of values that weigh one each, if few are distinct."""
    distinct: Any
    # Story points are whole numbers or halves, and small integers are counted with no hashing.
    if not (values[:64] % 0.5).any():
        halves = np.multiply(values, 2, out=np.empty(len(values), np.int64), casting="unsafe")
        if (halves * 0.5 == values).all():
            distinct, counts = merge_rows([Labels(halves)], limit=FEW_VALUES)
            return None if counts is None else Pool(distinct[0].codes * 0.5, counts.astype(float))
    distinct, counts = merge_rows([values], limit=FEW_VALUES)
    return None if counts is None else Pool.of(distinct[0], counts.astype(float))


def _true_values(cells: Cells) -> Pool:
    design, truth = cells.design, cells.columns[0]
    if not design.all_ones:
        return Pool.of(truth, design.cell_weights(), cells.derive(true_ranking))
    return _counted(truth) or Pool.of(truth)


def pool_of(facts: Facts, train: Any) -> Pool:
    """The values that a random guess is drawn from."""
    if train is None:
        return facts.find(Fact(_true_values, Pool.merged))
    return Pool.of(as_numbers(train, "train"))
