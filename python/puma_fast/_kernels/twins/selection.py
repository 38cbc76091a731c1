"""The twin of selection.rs."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64

_BINS = 1024


@inlined
def _partition(row: Floats, low: int, high: int, pivot: float, or_equal: bool) -> int:
    """Lomuto's, without a branch. Returns where the values that are not moved down begin."""
    middle = low
    for i in range(low, high):
        value = row[u64(i)]
        row[u64(i)], row[u64(middle)] = row[u64(middle)], value
        middle += value <= pivot if or_equal else value < pivot
    return middle


@inlined
def _select(row: Floats, high: int, place: int) -> float:
    """Among the values before `high`, none of them NaN."""
    low = 0
    while low <= place:
        pivot = row[(low + high) // 2]
        middle = _partition(row, low, high, pivot, False)
        if middle == low:
            low = _partition(row, low, high, pivot, True)
        elif place < middle:
            high = middle
        else:
            low = middle
    return float(row[place])


@inlined
def _fill_bins(row: Floats, bins: Ints) -> None:
    low, high, last = np.inf, -np.inf, _BINS - 1.0
    for i in range(0, len(row), len(row) // 256 + 1):
        if np.isfinite(row[i]):
            low, high = min(low, row[i]), max(high, row[i])
    scale = min(max(last / (high - low), 1e-300), 1e300)
    for i in range(len(row)):
        place = (row[i] - low) * scale
        place = place if place < last else last
        bins[i] = int(place if place > 0 else 0.0)


@jit
def order_statistics(values: Floats, places: Ints, out: Floats) -> None:
    bins, keys = np.empty(values.shape[1], np.int64), np.empty(values.shape[1])
    counts, skipped = np.empty(_BINS, np.int64), np.empty(places.shape[1], np.int64)
    for r in range(len(values)):
        _fill_bins(values[r], bins)
        for b in range(_BINS):
            counts[b] = 0
        for own in bins:
            counts[u64(own)] += 1
        for j in range(len(skipped)):
            skipped[j] = 0
        # The count of a bin that is not wanted becomes 0.
        below = 0
        for b in range(_BINS):
            kept = False
            for j in range(len(skipped)):
                kept |= (below <= places[r, j]) & (places[r, j] < below + counts[b])
            below += int(counts[b])
            if not kept:
                for j in range(len(skipped)):
                    skipped[j] += counts[b] * (below <= places[r, j])
                counts[b] = 0
        size = 0
        for i in range(len(bins)):
            if counts[u64(bins[i])]:
                keys[size] = np.inf if np.isnan(values[r, i]) else values[r, i]
                size += 1
        for j in range(len(skipped)):
            out[r, j] = _select(keys, size, places[r, j] - skipped[j])
