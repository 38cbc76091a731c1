"""The order reducer: a quantile, from two neighbouring order statistics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, cached_property
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import rank
from puma_fast._engine.reducer import Reducer
from puma_fast._kernels import kernels

# Hyndman and Fan's plotting positions (alpha, beta), under NumPy's names.
_POSITIONS = {
    "interpolated_inverted_cdf": (0.0, 1.0),
    "hazen": (0.5, 0.5),
    "weibull": (0.0, 0.0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda place: place,
    "lower": np.floor,
    "higher": np.ceil,
    "nearest": np.rint,
    "midpoint": lambda place: (np.floor(place) + np.ceil(place)) / 2,
}
WEIGHTED_METHODS = ("averaged_inverted_cdf", "inverted_cdf")
METHODS = (*_ROUNDINGS, *WEIGHTED_METHODS, "closest_observation", *_POSITIONS)

# A subsample of about so many cells says which values to sort.
_SUBSAMPLE = 1 << 14


def between(low: Array, high: Array, fraction: Array | float) -> Floats:
    """Linear interpolation that gives either end exactly, even an infinite one."""
    gap = high - low
    inner = np.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
    return np.where((fraction == 0) | (low == high), low, inner)


class Stretch(NamedTuple):
    """The cells that have weight and a value in some range, by rising value."""

    cells: Array
    values: Floats
    below: float
    """The weight of all lower cells."""
    ends: Floats | None
    """The running weight after each cell; None where each weighs one."""
    covers: tuple[float, float]
    """The running weights that fall in it. An end is infinite if no cell lies beyond it."""

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, low: float, high: float) -> Stretch:
        cells, below, lowest, highest = None, 0.0, True, True
        if low > -np.inf or high < np.inf:
            lower = values < low
            cells, count = np.flatnonzero((values <= high) ^ lower), np.count_nonzero(lower)
            below = float(count if weights is None else (weights * lower).sum())
            lowest, highest = count == 0, count + len(cells) == len(values)
            values, weights = values.take(cells), None if weights is None else weights.take(cells)
        order = rank(values).order
        ends, end = None, below + len(order)
        if weights is not None:
            order = order if weights.all() else order[weights.take(order) > 0]
            ends = below + weights.take(order).cumsum()
            end = ends[-1] if len(ends) else below
        covers = -np.inf if lowest else below, np.inf if highest else end
        cells = order if cells is None else cells.take(order)
        return cls(cells, values.take(order), below, ends, covers)

    def holds(self, low: float, high: float) -> bool:
        return len(self.cells) > 0 and self.covers[0] <= low and high < self.covers[1]

    def at(self, levels: Array) -> Floats:
        """The values at which the running weight first exceeds these levels, or the nearest."""
        if self.ends is None:
            return self.values.take((levels - self.below).astype(np.int64), mode="clip")
        return self.values.take(self.ends.searchsorted(levels, side="right"), mode="clip")

    def span(self, low: Any, high: Any) -> tuple[Any, Any]:
        """Where the values from `low` to `high` start and stop."""
        return self.values.searchsorted(low), self.values.searchsorted(high, side="right")


def _stretch(values: Floats, weights: Floats | None, low: float, high: float) -> Stretch:
    """A stretch with the running weights from `low` to `high`, if possible without a full sort."""
    step = len(values) // _SUBSAMPLE
    if step >= 4:
        some = np.ascontiguousarray(values[::step])
        own = np.ones(len(some)) if weights is None else weights[::step]
        order = rank(some).order
        own = own[order] / (own.sum() or 1.0)
        shares = np.clip(np.array([low, high]) / _total(values, weights), 0, 1)
        # Five standard errors of the subsample's own quantile. Its heaviest cells may be missing.
        squares = (own * own).sum()
        margin = 5 * np.sqrt(shares * (1 - shares) * squares) + 12 * squares
        levels = np.concatenate([[0], own.cumsum()])
        ordered = np.concatenate([[-np.inf], some[order], [np.inf]])
        for reach in (margin, 4 * margin):
            ends = ordered[levels.searchsorted(shares + [-1, 1] * reach)]
            if (found := Stretch.of(values, weights, *ends)).holds(low, high):
                return found
    return Stretch.of(values, weights, -np.inf, np.inf)


def _total(values: Floats, weights: Floats | None) -> float:
    return float(len(values) if weights is None else weights.sum())


def _weights(design: Design) -> Floats | None:
    """The cells' weights in the data itself; None where each is one."""
    return design.sample_weight if design.counts is None else design.cell_weights()


class Quantile(Reducer):
    """The `q` quantile of `values`. With sample weights, `method` is one of WEIGHTED_METHODS."""

    width = 1
    smooth = False

    def __init__(self, values: Floats, q: float, method: str, weighted: bool) -> None:
        self.values, self.q, self.method, self.weighted = values, q, method, weighted
        self._last: tuple[Design, Stretch] | None = None

    @cached_property
    def _order(self) -> Array:
        return rank(self.values).order

    def _place(self, rows: Array) -> tuple[Array, Array]:
        """The rank, from 0, of the value below the quantile, and the way on to the next."""
        mass = rows * self.q
        if self.method in _ROUNDINGS:
            place = _ROUNDINGS[self.method]((rows - 1) * self.q)
        elif self.method in _POSITIONS:
            alpha, beta = _POSITIONS[self.method]
            place = mass + (alpha + self.q * (1 - alpha - beta)) - 1
        elif self.method == "closest_observation":
            place = np.rint(mass) - 1
        else:
            place = np.ceil(mass) - 1
            if self.method == "averaged_inverted_cdf":
                place += 0.5 * (mass == np.floor(mass))
        place = np.clip(place, 0, rows - 1)
        return np.floor(place), place - np.floor(place)

    def targets(self, total: Floats) -> tuple[Floats, Array]:
        """For each total weight, two running weights, and the quantile's way from one to the other.

        Each stands for the first value at which it is exceeded.
        """
        if self.weighted:
            # A running weight within rounding of the target has reached it.
            targets = total[:, None] * self.q * np.array([1 - 1e-13, 1 + 1e-13])
            return targets, np.array(0.5 * (self.method == "averaged_inverted_cdf"))
        below, fraction = self._place(total)
        return np.stack([below, below + 1], axis=1), fraction

    def totals(self, weights: Array) -> Floats:
        total = weights.sum(axis=1, dtype=weights.dtype).astype(np.float64)
        targets, fraction = self.targets(total)
        cells = np.empty((len(weights), 2), np.int64)
        kernels.select(weights, self._order, targets, cells)
        low, high = self.values[cells].T
        return np.where(total > 0, between(low, high, fraction), np.nan)[:, None]

    def observed_totals(self, design: Design) -> Floats:
        total = _total(self.values, _weights(design))
        if not 0 < total < np.inf:
            return super().observed_totals(design)
        targets, fraction = self.targets(np.array([total]))
        low, high = self.at(targets.T, design)
        return between(low, high, fraction)[:, None]

    def draw(self, design: Design, key: int, resamples: int) -> Floats:
        """Totals of a plain design's resamples in O(1) each.

        A resample is n uniforms mapped to sorted rows. The k-th smallest is Beta(k, n - k + 1),
        and the next is the least of the n - k above it.
        """
        rows, rng = design.rows, np.random.default_rng(key)
        below, fraction = self._place(np.array(float(rows)))
        first = rng.beta(below + 1, rows - below, resamples)
        second = first + (1 - first) * rng.beta(1, max(rows - int(below) - 1, 1), resamples)
        low, high = self.at(np.stack([first, second if fraction else first]) * rows, design)
        return between(low, high, fraction)[:, None]

    def at(self, levels: Array, design: Design) -> Floats:
        """The values at which the data's running weight first exceeds these levels."""
        # So few bare values sort faster than they rank.
        if len(self.values) < _SUBSAMPLE and _weights(design) is None:
            return np.sort(self.values).take(levels.astype(np.int64), mode="clip")
        return self.stretch(design, levels.min(), levels.max()).at(levels)

    def stretch(self, design: Design, low: float, high: float) -> Stretch:
        """A stretch that holds the data's running weights from `low` to `high`."""
        last = self._last
        if last is None or last[0] is not design or not last[1].holds(low, high):
            last = self._last = design, _stretch(self.values, _weights(design), low, high)
        return last[1]
