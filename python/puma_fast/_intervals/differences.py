"""The differences between many pairs of systems, with their intervals, a block at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.order import between
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.interval import Interval, expanded_tails, interval
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import parallel_map, slices

Pair = tuple[Estimate, Estimate]

# NumPy asks for huge pages from 4 MB up. Small ones took longer to map than a pair takes in all.
_BLOCK_NUMBERS = 1 << 20
_CACHED_NUMBERS = 1 << 16
_FEWEST_PAIRS = 4


def with_intervals(pairs: Sequence[Pair]) -> list[tuple[Estimate, Interval]]:
    """`a - b` and its `interval`, for each pair."""
    first = pairs[0][0] - pairs[0][1]
    offsets = {estimate.offset for pair in pairs for estimate in pair}
    alike = first.paired and len(offsets) == 1 and first.jackknife is None
    found: list[tuple[Estimate, Interval | None]]
    if len(pairs) >= _FEWEST_PAIRS and alike and first.method.endswith("percentile"):
        blocks = slices(len(pairs), max(1, _BLOCK_NUMBERS // first.distribution.size))
        each = parallel_map(lambda block: _by_percentiles(pairs[block], first), blocks)
        found = [difference for block in each for difference in block]
    else:
        found = [(first, None), *((a - b, None) for a, b in pairs[1:])]
    return [(estimate, known or interval(estimate)) for estimate, known in found]


def _by_percentiles(
    pairs: Sequence[Pair], like: Estimate
) -> list[tuple[Estimate, Interval | None]]:
    """An interval is None unless it is ordinary: one that needs no note and no adjustment."""
    settings, estimates = like.settings, []
    distributions = np.empty((len(pairs), *like.distribution.T.shape))
    for (a, b), out in zip(pairs, distributions, strict=True):
        np.subtract(a.distribution, b.distribution, out=out.T)
        scores, resampled = a.scores + b.scores, a.resampled + b.resampled
        estimates.append(replace(like, scores=scores, resampled=resampled, distribution=out.T))
    tails = settings.tails()
    bounds, errors = _percentiles_and_spreads(
        distributions, tails if like.method == "percentile" else expanded_tails(like, tails)
    )
    low, high = bounds[:, 0], bounds[:, 1]
    values = np.array([estimate.value for estimate in estimates])
    limits = np.array([estimate.limits for estimate in estimates])
    ordinary = (limits[:, :1] <= low) & (low <= values) & (values <= high) & (high <= limits[:, 1:])
    ordinary &= (high - low > 1e-14 * np.abs(values)) & (errors > 1e-100) & (errors < 1e100)
    for side in {0, 1}.difference(settings.sides):
        bounds[:, side] = limits[:, side, None] if settings.auto else (-math.inf, math.inf)[side]
    found: list[tuple[Estimate, Interval | None]] = []
    for estimate, ends, error, plain in zip(
        estimates, bounds, errors, np.asarray(ordinary.all(axis=1)), strict=True
    ):
        if plain:
            # Filling the cached property spares the tests a sort of the distribution.
            vars(estimate)["bootstrap_error"] = error
        found.append((estimate, Interval(ends, error, like.method, []) if plain else None))
    return found


def _percentiles_and_spreads(distributions: Floats, tails: Floats) -> tuple[Floats, Floats]:
    """From (pairs, scores, resamples): (pairs, 2, scores) and (pairs, scores)."""
    rows = distributions.reshape(-1, distributions.shape[-1])
    last, shape = rows.shape[1] - 1, distributions.shape[:2]
    below = (tails * last).astype(np.int64)
    neighbours = np.append(below, np.minimum(below + 1, last))
    places, found = np.sort(neighbours), np.empty((len(rows), len(neighbours)))
    kernels.order_statistics(rows, places, found)
    lower, upper = np.split(found[:, places.searchsorted(neighbours)], 2, axis=1)
    bounds = between(lower, upper, tails * last - below)
    squares = np.empty(len(rows))
    for part in slices(len(rows), max(1, _CACHED_NUMBERS // last)):
        deviations = rows[part] - rows[part].mean(axis=1, keepdims=True)
        squares[part] = np.einsum("ij,ij->i", deviations, deviations)
    return bounds.reshape(*shape, 2).swapaxes(1, 2), np.sqrt(squares / last).reshape(shape)
