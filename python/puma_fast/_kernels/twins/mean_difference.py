"""The twin of mean_difference.rs. It sorts in full, which leaves little to compile."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._kernels.twins.jit import jit
from puma_fast._kernels.twins.sorting import sort_order


@jit
def _share_of(values: Floats, order: Array, start: int, stop: int) -> float:
    """The value of rank i counts 2i - n + 1 times. From the median, no such term is negative."""
    n, total = len(order), 0.0
    median, share = values[order[n // 2]], 1 / n
    for i in range(start, stop):
        total += (2 * i - n + 1) * share * ((values[order[i]] - median) * share)
    return 2 * total


def mean_difference(values: Floats, scratch: Floats, threads: int) -> float:
    order, opens = np.empty(len(values), np.uint32), np.empty(len(values), np.uint8)
    sort_order(values, scratch.view(np.uint64), order, opens, threads)
    parts = slices(len(values), 1 << 14)
    return sum(parallel_map(lambda p: _share_of(values, order, p.start, p.stop), parts, threads))
