"""The twin of sorting.rs."""

from __future__ import annotations

from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._kernels.twins.jit import inlined, jit, u64

BIN_BITS = 14
SAMPLE = 1 << 14
BUCKETS = 256
DIGIT_BITS = 10
SORTED_FROM = 56 - 2 * DIGIT_BITS


@inlined
def _key(value: float) -> Any:
    bits = np.float64(value + 0.0).view(np.int64)
    return u64(bits) ^ (u64(bits >> 63) | u64(1 << 63))


@inlined
def _starts(counts: Array) -> None:
    total = 0
    for i in range(len(counts)):
        counts[i], total = total, total + counts[i]


@jit
def _into_buckets(values: Floats, first: int, words: Array, spare: Array) -> Array:
    """Returns where each bucket starts in `words`, and where the last ends."""
    sample = values[:: -(-len(values) // SAMPLE)]
    low, high, zeros = ~u64(0), u64(0), u64(0)
    for value in sample:
        low, high = min(low, _key(value)), max(high, _key(value))
    span = (high - low) | u64(1)
    while not (span << zeros) >> u64(63):
        zeros += u64(1)
    edges = np.full((1 << BIN_BITS) + 1, 1 << 12, np.uint32)
    for value in sample:
        edges[(_key(value) - low) << zeros >> u64(64 - BIN_BITS)] += (63 << 26) // len(sample) - 1
    _starts(edges)
    places, share = np.zeros(BUCKETS + 2, np.uint32), values[first:]
    for i in range(len(words)):
        place = min(max(_key(share[i]), low) - low, span) << zeros
        bin_ = place >> u64(64 - BIN_BITS)
        width = u64(edges[bin_ + u64(1)] - edges[bin_])
        spare[i] = edges[bin_] + ((place << u64(BIN_BITS) >> u64(32)) * width >> u64(32))
        places[u64(1 + (spare[i] >> 24))] += 1
    _starts(places)
    for i in range(len(words)):
        bucket = u64(1 + (spare[i] >> 24))
        words[places[bucket]] = u64(spare[i]) << u64(32) | u64(first + i)
        places[bucket] += 1
    return places[:-1]


@inlined
def _digit(word: Any, n: int) -> Any:
    return word >> u64(SORTED_FROM + n * DIGIT_BITS) & u64((1 << DIGIT_BITS) - 1)


@inlined
def _scatter(source: Array, target: Array, places: Array, n: int) -> None:
    for word in source:
        target[places[_digit(word, n)]] = word
        places[_digit(word, n)] += 1


@jit
def _sort_buckets(values: Floats, words: Array, edges: Ints, order: Array, opens: Array) -> None:
    """`edges` has a row per share of `words`. Runs of unequal values get a 2 in `opens`."""
    start = 0
    for bucket in range(edges.shape[1] - 1):
        places, size = np.zeros((2, 1 << DIGIT_BITS), np.uint32), 0
        for share in edges:
            size += share[bucket + 1] - share[bucket]
            for word in words[share[bucket] : share[bucket + 1]]:
                places[0, _digit(word, 0)] += 1
                places[1, _digit(word, 1)] += 1
        _starts(places[0])
        _starts(places[1])
        once, twice = np.empty(size, np.uint64), np.empty(size, np.uint64)
        for share in edges:
            _scatter(words[share[bucket] : share[bucket + 1]], once, places[0], 0)
        _scatter(once, twice, places[1], 1)
        rows, marks, run = order[start:], opens[start:], 0
        for i in range(size):
            rows[i] = twice[i]
            marks[i] = i == 0 or (twice[i] ^ twice[u64(run)]) >> u64(SORTED_FROM) != 0
            if marks[i]:
                run = i
            elif values[rows[i]] != values[rows[run]]:
                marks[run] = 2
        start += size


def sort_order(values: Floats, words: Array, order: Array, opens: Array, threads: int) -> None:
    if len(values) < 1 << 12:
        order[:], opens[:], opens[:1] = np.arange(len(values)), 0, 2
    else:
        shares = slices(len(values), max(-(-len(values) // threads), 1 << 15))

        def spread(part: slice) -> Ints:
            starts = _into_buckets(values, part.start, words[part], order[part])
            return starts.astype(np.int64) + int(part.start)

        edges = np.array(parallel_map(spread, shares, threads))
        before = (edges - edges[:, :1]).sum(axis=0)

        def finish(part: slice) -> None:
            own, start = edges[:, part.start : part.stop + 1].copy(), before[part.start]
            _sort_buckets(values, words, own, order[start:], opens[start:])

        parallel_map(finish, slices(BUCKETS, 32), len(shares))
    # NumPy settles the runs, all at once: compiling Numba's sort would take seconds.
    places = _unsettled(opens)
    order[places] = order[places][np.argsort(values[order[places]], kind="stable")]
    opens[places[:1]] = 1
    opens[places[1:]] = values[order[places[1:]]] != values[order[places[:-1]]]


@jit
def _unsettled(opens: Array) -> Ints:
    places, found, inside = np.empty(len(opens), np.int64), 0, False
    for i in range(len(opens)):
        inside = opens[i] == 2 or (inside and opens[i] == 0)
        if inside:
            places[found] = i
            found += 1
    return places[:found]
