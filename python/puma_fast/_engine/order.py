"""The order reducer: a quantile, from two neighbouring order statistics."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from puma_fast._base import Array, Floats, Ints, cached_property
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import in_order, rank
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


def between(low: Array, high: Array, fraction: Array | float) -> Floats:
    """Linear interpolation that gives either end exactly, even an infinite one."""
    gap = high - low
    inner = np.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
    return np.where((fraction == 0) | (low == high), low, inner)


class Quantile(Reducer):
    """The `q` quantile of `values`. With sample weights, `method` is one of WEIGHTED_METHODS."""

    width = 1
    smooth = False

    def __init__(self, values: Floats, q: float, method: str, weighted: bool) -> None:
        self.values, self.q, self.method, self.weighted = values, q, method, weighted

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

    def totals(self, weights: Array) -> Floats:
        total = weights.sum(axis=1, dtype=weights.dtype).astype(np.float64)
        if self.weighted:
            # A running weight within rounding of the target has reached it.
            targets = total[:, None] * self.q * np.array([1 - 1e-13, 1 + 1e-13])
            fraction = np.array(0.5 * (self.method == "averaged_inverted_cdf"))
        else:
            below, fraction = self._place(total)
            targets = np.stack([below, below + 1], axis=1)
        cells = np.empty((len(weights), 2), np.int64)
        kernels.select(weights, self._order, targets, cells)
        low, high = self.values[cells].T
        return np.where(total > 0, between(low, high, fraction), np.nan)[:, None]

    def observed_totals(self, design: Design) -> Floats:
        if self.weighted:
            return super().observed_totals(design)
        below, fraction = self._place(np.array([float(design.rows)]))
        low, high = self._at(np.stack([below, below + 1]), design)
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
        low, high = self._at(np.stack([first, second if fraction else first]) * rows, design)
        return between(low, high, fraction)[:, None]

    def _at(self, places: Array, design: Design) -> Floats:
        """The data's values at these ranks."""
        ranks: Ints = np.minimum(places.astype(np.int64), design.rows - 1)
        if design.counts is not None:
            ends = design.counts[self._order].cumsum()
            return self.values[self._order[ends.searchsorted(ranks, side="right")]]
        below, stretch = self._stretch
        if ranks.min() < below or ranks.max() >= below + len(stretch):
            below, stretch = 0, in_order(self.values)
        return stretch[ranks - below]

    @cached_property
    def _stretch(self) -> tuple[int, Floats]:
        """The values around the quantile, sorted, and how many lie below them."""
        values, step = self.values, len(self.values) >> 14
        if step < 4:
            return 0, in_order(values)
        sample = np.concatenate([[-np.inf], np.sort(values[::step]), [np.inf]])
        # The sample's own rank has a standard deviation of at most 72, and a resample's is smaller.
        reach = int(300 + 2.5 * np.sqrt(len(values)) / step)
        low, high = sample.take(int(self.q * len(sample)) + np.array([-reach, reach]), mode="clip")
        inside = values >= low
        below = len(values) - int(np.count_nonzero(inside))
        inside &= values <= high
        return below, in_order(values.take(np.flatnonzero(inside)))
