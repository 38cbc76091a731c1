"""Twins of random.rs, binomial.rs and sampler.rs. They draw the same resamples, word for word.

A stream is a tuple of four words, which each helper returns advanced, so that it stays in
registers. The three are one file because Numba's cache notices changes in one file only.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels.twins.jit import count_ones, inlined, jit, multiply_high, u64

Stream = tuple[Any, Any, Any, Any]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
DIGITS = 6


@inlined
def _mix(z: Any) -> Any:
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inlined
def _new_stream(key: int, resample: int) -> Stream:
    a = _mix(u64(key) ^ _mix(u64(resample) + GOLDEN)) + GOLDEN
    return _mix(a), _mix(a + GOLDEN), _mix(a + u64(2) * GOLDEN), _mix(a + u64(3) * GOLDEN)


@inlined
def _word(stream: Stream) -> tuple[Stream, Any]:
    a, b, c, d = stream
    ca, db, total = c ^ a, d ^ b, a + d
    stream = (a ^ db, b ^ ca, ca ^ (b << u64(17)), db << u64(45) | db >> u64(19))
    return stream, (total << u64(23) | total >> u64(41)) + a


@inlined
def _uniform(stream: Stream) -> tuple[Stream, Any]:
    stream, word = _word(stream)
    return stream, np.int64(word >> u64(11)) * (1.0 / (1 << 53))


@inlined
def _stirling_tail(k: float) -> float:
    following = k + 1.0
    if k < 16.0:
        factorial = 1.0
        for factor in range(2, int(k) + 1):
            factorial *= factor
        rest = math.log(factorial) - (k + 0.5) * math.log(following)
        return rest + following - 0.5 * math.log(2.0 * math.pi)
    square = following * following
    return (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / 1260.0 / square) / square) / following


@jit
def _log_factorial_ratio(a: float, b: float) -> float:
    main = (b + 0.5) * math.log1p((a - b) / (b + 1.0)) + (a - b) * (math.log(a + 1.0) - 1.0)
    return main + _stirling_tail(a) - _stirling_tail(b)


@inlined
def _under_mass(height: float, k: float, n: float, p: float) -> bool:
    mode, q = float(np.floor((n + 1.0) * p)), 1.0 - p
    gap = abs(k - mode)
    if gap <= 15.0:
        rise, fall, i = 1.0, 1.0, min(k, mode)
        for _ in range(int(gap)):
            rise *= (n - i) * p
            i += 1.0
            fall *= i * q
        return height * fall <= rise if k > mode else height * rise <= fall
    log, variance = math.log(height), n * p * q
    if gap < variance / 2.0 - 1.0:
        normal = -gap * gap / (2.0 * variance)
        slack = gap / variance * (((gap / 3.0 + 0.625) * gap + 1.0 / 6.0) / variance + 0.5)
        if abs(log - normal) > slack:
            return log < normal
    ratio = _log_factorial_ratio(mode, k) + _log_factorial_ratio(n - mode, n - k)
    return log <= ratio + (k - mode) * math.log(p / q)


@inlined
def _by_inversion(stream: Stream, n: float, p: float) -> tuple[Stream, float]:
    odds, none = p / (1.0 - p), math.exp(n * math.log1p(-p))
    while True:
        stream, u = _uniform(stream)
        mass, k = none, 0.0
        while mass > 0.0:
            if u < mass:
                return stream, k
            u -= mass
            mass *= odds * (n - k) / (k + 1.0)
            k += 1.0


@inlined
def _by_rejection(stream: Stream, n: float, p: float) -> tuple[Stream, float]:
    spread = math.sqrt(n * p * (1.0 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        stream, u = _uniform(stream)
        stream, v = _uniform(stream)
        u -= 0.5
        edge = 0.5 - abs(u)
        k = np.floor((2.0 * a / edge + b) * u + (n * p + 0.5))
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return stream, k
        height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)
        if 0.0 <= k <= n and _under_mass(height, k, n, p):
            return stream, k


@jit
def _binomial(stream: Stream, trials: int, size: int, rest: int) -> tuple[Stream, int]:
    if size == rest or trials == 0:
        return stream, trials
    flip = 2 * size > rest
    n, p = float(trials), (rest - size if flip else size) / rest
    stream, hits = _by_inversion(stream, n, p) if n * p < 10.0 else _by_rejection(stream, n, p)
    return stream, trials - int(hits) if flip else int(hits)


@inlined
def _rejection_bounds(size: Any) -> tuple[Any, Any]:
    span = (size * size * size) * (size * size * size)
    return span, (u64(0) - span) % span


@inlined
def _accepted(stream: Stream, span: Any, biased: Any) -> tuple[Stream, Any]:
    while True:
        stream, word = _word(stream)
        if word * span >= biased:
            return stream, word


@inlined
def _count_draws(stream: Stream, size: Any, draws: int, slot: Any, cells: Any, out: Any) -> Stream:
    span, biased = _rejection_bounds(size)
    while draws > 0:
        stream, word = _accepted(stream, span, biased)
        for digit in range(DIGITS):
            if digit < draws:
                index = slot + multiply_high(word, size)
                out[u64(cells[index]) if len(cells) else index] += 1
                word *= size
        draws -= DIGITS
    return stream


@inlined
def _sum_draws(stream: Stream, size: Any, draws: int, block: Any) -> tuple[Stream, float]:
    span, biased = _rejection_bounds(size)
    square = size * size
    a = b = c = d = e = f = 0.0
    for _ in range(draws // DIGITS):
        stream, word = _accepted(stream, span, biased)
        a += block[multiply_high(word, size)]
        b += block[multiply_high(word * size, size)]
        word *= square
        c += block[multiply_high(word, size)]
        d += block[multiply_high(word * size, size)]
        word *= square
        e += block[multiply_high(word, size)]
        f += block[multiply_high(word * size, size)]
    if draws % DIGITS:
        stream, word = _accepted(stream, span, biased)
        for _ in range(draws % DIGITS):
            a += block[multiply_high(word, size)]
            word *= size
    return stream, a + b + c + d + e + f


@inlined
def _load(states: Array, i: int) -> Stream:
    return states[i, 0], states[i, 1], states[i, 2], states[i, 3]


@inlined
def _store(states: Array, i: int, stream: Stream) -> None:
    states[i, 0], states[i, 1], states[i, 2], states[i, 3] = stream


@jit
def _new_states(key: int, first: int, resamples: int) -> Array:
    states = np.empty((resamples, 4), np.uint64)
    for i in range(resamples):
        _store(states, i, _new_stream(key, first + i))
    return states


@jit
def _split(block: Ints, draws: Ints, states: Array, left: Ints, taken: Ints) -> None:
    """Move each resample's share of a block from `left` to `taken`."""
    for i in range(len(states)):
        if block[3] >= 0:
            left[i] = draws[min(i, len(draws) - 1), block[3]]
        stream, taken[i] = _binomial(_load(states, i), left[i], block[1], block[2])
        left[i] -= taken[i]
        _store(states, i, stream)


@jit
def draw_counts(blocks: Ints, draws: Ints, cells: Array, key: int, first: int, out: Array) -> None:
    states = _new_states(key, first, len(out))
    left, taken = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    out.fill(0)
    for block in blocks:
        _split(block, draws, states, left, taken)
        slot, size = u64(block[0]), u64(block[1])
        for i in range(len(out)):
            if block[4]:
                out[i, u64(cells[slot]) if len(cells) else slot] = taken[i]
            else:
                stream = _count_draws(_load(states, i), size, taken[i], slot, cells, out[i])
                _store(states, i, stream)


@jit
def draw_sums(blocks: Ints, draws: Ints, values: Floats, key: int, first: int, out: Floats) -> None:
    states = _new_states(key, first, len(out))
    left, taken = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    columns = np.empty((values.shape[1], 1024))
    out.fill(0.0)
    for block in blocks:
        _split(block, draws, states, left, taken)
        slot, size = block[0], block[1]
        for j in range(len(columns)):
            if block[4]:
                for i in range(len(out)):
                    out[i, j] += values[slot, j] * taken[i]
                continue
            column = columns[j]
            for row in range(size):
                column[row] = values[slot + row, j]
            for i in range(len(out)):
                if size == 1024:
                    stream, total = _sum_draws(_load(states, i), u64(1024), taken[i], column)
                else:
                    stream, total = _sum_draws(_load(states, i), u64(size), taken[i], column)
                out[i, j] += total
                # Every column replays the same words, so the stream moves on after the last.
                if j == len(columns) - 1:
                    _store(states, i, stream)


@jit
def draw_halves(counts: Ints, key: int, first: int, out: Array) -> None:
    for i in range(len(out)):
        stream, coins, left = _new_stream(key, first + i), u64(0), 0
        for cell, count in enumerate(counts):
            if count >= 64:
                stream, out[i, cell] = _binomial(stream, count, np.int64(1), np.int64(2))  # type: ignore[arg-type]
                continue
            if left < count:
                stream, coins = _word(stream)
                left = 64
            out[i, cell] = count_ones(coins & ((u64(1) << u64(count)) - u64(1)))
            coins >>= u64(count)
            left -= count
