"""The least time a case could take here: to read its input once, or to make its random bits."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from benches.case import Case
from benches.timing import best_time

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
LANES = 256


def floor(case: Case, data: tuple) -> dict[str, Any]:
    reading = _bytes_in(data) / bytes_per_second()
    drawing = case.resamples * case.random_bits(case.rows) / random_bits_per_second()
    return {
        "seconds": max(reading, drawing),
        "by": "memory" if reading > drawing else "random bits",
    }


@cache
def bytes_per_second() -> float:
    """Read speed over 16 MB, two columns of a million rows, so caches help as in the cases."""
    words = np.ones(2_000_000, np.int64)
    return words.nbytes / _on_all_cores(np.max, np.array_split(words, CORES))


@cache
def random_bits_per_second() -> float:
    steps = 100_000
    states = np.random.default_rng(0).integers(2**63, size=(CORES, 5 * LANES), dtype=np.uint64)
    seconds = _on_all_cores(lambda state: _xoshiro(state, steps), list(states))
    return 64 * LANES * steps * CORES / seconds


@numba.njit(nogil=True)
def _xoshiro(state, steps):
    """Step xoshiro256++ in independent lanes, which the compiler turns into vector code."""
    for _ in range(steps):
        for i in range(LANES):
            a, b, c, d = state[i], state[i + LANES], state[i + 2 * LANES], state[i + 3 * LANES]
            state[i + 4 * LANES] ^= ((a + d) << 23 | (a + d) >> 41) + a
            c ^= a
            d ^= b
            state[i] = a ^ d
            state[i + LANES] = b ^ c
            state[i + 2 * LANES] = c ^ b << 17
            state[i + 3 * LANES] = d << 45 | d >> 19


def _on_all_cores(work: Callable[[Any], Any], parts: list) -> float:
    work(parts[0])
    with ThreadPoolExecutor(CORES) as pool:
        return best_time(lambda: list(pool.map(work, parts)))


def _bytes_in(value: Any) -> int:
    if isinstance(value, Path):
        return value.stat().st_size
    if isinstance(value, dict):
        return _bytes_in(list(value)) + _bytes_in(list(value.values()))
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return sum(8 + _bytes_in(item) for item in value)
    return getattr(value, "nbytes", None) or sys.getsizeof(value)
