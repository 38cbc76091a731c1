"""The twin of selection.rs."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64


@inlined
def _partition(row: Floats, low: int, high: int, pivot: float, or_equal: bool) -> int:
    """Lomuto's, without a branch. Returns where the values that are not moved down begin."""
    middle = low
    for i in range(low, high):
        value = row[u64(i)]
        row[u64(i)], row[u64(middle)] = row[u64(middle)], value
        # With the negation, even a NaN as the pivot leaves less to do.
        middle += (not value > pivot) if or_equal else value < pivot
    return middle


@jit
def order_statistics(values: Floats, places: Ints, out: Floats) -> None:
    row = np.empty(values.shape[1])
    for r in range(len(values)):
        for i in range(len(row)):
            row[i] = values[r, i]
        settled = 0
        for j, place in enumerate(places):
            low, high = settled, len(row)
            while low <= place:
                pivot = row[(low + high) // 2]
                middle = _partition(row, low, high, pivot, False)
                if middle == low:
                    low = _partition(row, low, high, pivot, True)
                elif place < middle:
                    high = middle
                else:
                    low = middle
            out[r, j], settled = row[place], low
