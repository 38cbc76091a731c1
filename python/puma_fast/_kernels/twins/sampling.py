"""Twins of random.rs, binomial.rs, sampler.rs and swaps.rs, which draw the same, word for word.

A stream is a tuple of four words, which each helper returns advanced, so that it stays in
registers. The four are one file because Numba's cache notices changes in one file only.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels.twins.jit import count_ones, inlined, jit, multiply_high, u64

Stream = tuple[Any, Any, Any, Any]
Bands = tuple[Ints, Array, Ints, Array]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
BLOCK, DIGITS, DIGIT_BITS = 1024, 6, 10
ONES = np.uint64(sum(BLOCK**lane for lane in range(DIGITS)))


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
    return stream, np.int64(word >> u64(12)) * (1.0 / (1 << 52))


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


@inlined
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
    # Not the squeeze of binomial.rs, but either only cuts short the same exact test.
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
        height = v * (2.83 * b + 5.1) * spread * edge * edge / (b * (a + b * edge * edge))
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
def _fill_wheel(wheel: Array, size: int, miss: Any) -> tuple[Any, Any]:
    """Repeat the first `size` entries. Returns the mask of a digit, and the number of hits."""
    length = 4
    while length < min(4 * size, BLOCK):
        length *= 2
    hits = length - length % size
    for entry in range(size, length):
        wheel[entry] = wheel[entry - size] if entry < hits else miss
    return u64(length - 1), u64(hits)


@inlined
def _misses(word: Any, mask: Any, hits: Any) -> Any:
    """How many of the word's digits are `hits` or more. `draw_digits` in sampler.rs says how."""
    lows, gaps = ONES * (mask >> u64(1)), ONES * (mask + u64(1) - hits)
    return np.int64(count_ones(((word & lows) + gaps) & word & (lows + ONES)))


@inlined
def _count_draws(stream: Stream, draws: int, wheel: Any, mask: Any, hits: Any, out: Any) -> Stream:
    misses = 0
    while draws >= DIGITS:
        stream, word = _word(stream)
        for lane in range(DIGITS):
            out[wheel[word >> u64(lane * DIGIT_BITS) & mask]] += 1
        missed = _misses(word, mask, hits)
        draws, misses = draws - DIGITS + missed, misses + missed
    while draws > 0:
        stream, word = _word(stream)
        for lane in range(DIGITS):
            digit = word >> u64(lane * DIGIT_BITS) & mask
            if draws > 0 and digit < hits:
                out[wheel[digit]] += 1
                draws -= 1
    out[wheel[0]] -= misses
    return stream


@inlined
def _sum_draws(
    stream: Stream, draws: int, wheel: Any, mask: Any, hits: Any
) -> tuple[Stream, float]:
    a = b = c = d = e = f = 0.0
    while draws >= DIGITS:
        stream, word = _word(stream)
        a += wheel[word & mask]
        b += wheel[word >> u64(DIGIT_BITS) & mask]
        c += wheel[word >> u64(2 * DIGIT_BITS) & mask]
        d += wheel[word >> u64(3 * DIGIT_BITS) & mask]
        e += wheel[word >> u64(4 * DIGIT_BITS) & mask]
        f += wheel[word >> u64(5 * DIGIT_BITS) & mask]
        draws += _misses(word, mask, hits) - DIGITS
    while draws > 0:
        stream, word = _word(stream)
        for lane in range(DIGITS):
            digit = word >> u64(lane * DIGIT_BITS) & mask
            if draws > 0 and digit < hits:
                a += wheel[digit]
                draws -= 1
    return stream, a + b + c + d + e + f


@inlined
def _load(states: Array, i: int) -> Stream:
    return states[i, 0], states[i, 1], states[i, 2], states[i, 3]


@inlined
def _store(states: Array, i: int, stream: Stream) -> None:
    states[i, 0], states[i, 1], states[i, 2], states[i, 3] = stream


@inlined
def _new_states(key: int, first: int, resamples: int) -> Array:
    states = np.empty((resamples, 4), np.uint64)
    for i in range(resamples):
        _store(states, i, _new_stream(key, first + i))
    return states


@inlined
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
    wheel = np.empty(BLOCK, np.uint32)
    out.fill(0)
    for block in blocks:
        _split(block, draws, states, left, taken)
        slot, size = block[0], block[1]
        for row in range(1 if block[4] else size):
            wheel[row] = cells[u64(slot + row)] if len(cells) else slot + row
        if block[4]:
            for i in range(len(out)):
                out[i, wheel[0]] = taken[i]
            continue
        mask, hits = _fill_wheel(wheel, size, wheel[0])
        for i in range(len(out)):
            _store(states, i, _count_draws(_load(states, i), taken[i], wheel, mask, hits, out[i]))


def draw_sums(
    blocks: Ints, draws: Ints, groups: Ints, values: Floats, key: int, first: int, out: Floats
) -> None:
    kernel = _sums_by_replay if values.shape[1] <= 2 else _sums_by_counts
    kernel(blocks, draws, groups, values, key, first, out)


@inlined
def _add_heavy(row: Floats, taken: Ints, start: int, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(row)):
            out[i, u64(start + j)] += row[j] * taken[i]


@jit
def _sums_by_replay(
    blocks: Ints, draws: Ints, groups: Ints, values: Floats, key: int, first: int, out: Floats
) -> None:
    states = _new_states(key, first, len(out))
    left, taken = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    wheel, columns = np.empty(BLOCK), values.shape[1]
    out.fill(0.0)
    for place, block in enumerate(blocks):
        _split(block, draws, states, left, taken)
        slot, size, start = block[0], block[1], groups[place] * columns
        if block[4]:
            _add_heavy(values[slot], taken, start, out)
            continue
        for j in range(columns):
            for row in range(size):
                wheel[row] = values[slot + row, j]
            mask, hits = _fill_wheel(wheel, size, 0.0)
            for i in range(len(out)):
                stream, total = _sum_draws(_load(states, i), taken[i], wheel, mask, hits)
                out[i, start + j] += total
                # Every column replays the same words, so the stream moves on after the last.
                if j == columns - 1:
                    _store(states, i, stream)


@partial(jit, fastmath={"reassoc"})
def _add_products(counts: Array, columns: Floats, size: int, out: Floats) -> None:
    for j in range(len(out)):
        total = 0.0
        for row in range(size):
            total += counts[row] * columns[j, row]
        out[j] += total


@jit
def _sums_by_counts(
    blocks: Ints, draws: Ints, groups: Ints, values: Floats, key: int, first: int, out: Floats
) -> None:
    """Numba keeps no row in a vector register, so wide rows are counted and then multiplied."""
    states = _new_states(key, first, len(out))
    left, taken = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    width = values.shape[1]
    wheel, counts = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.int32)
    columns = np.empty((width, BLOCK))
    out.fill(0.0)
    for place, block in enumerate(blocks):
        _split(block, draws, states, left, taken)
        slot, size, start = block[0], block[1], groups[place] * width
        if block[4]:
            _add_heavy(values[slot], taken, start, out)
            continue
        for row in range(size):
            wheel[row] = row
            for j in range(width):
                columns[j, row] = values[slot + row, j]
        mask, hits = _fill_wheel(wheel, size, 0)
        for i in range(len(out)):
            counts[:size] = 0
            _store(states, i, _count_draws(_load(states, i), taken[i], wheel, mask, hits, counts))
            _add_products(counts, columns, size, out[i, start : start + width])


@jit
def half_sums(offsets: Ints, values: Floats, key: int, first: int, out: Floats) -> None:
    states, words = _new_states(key, first, len(out)), np.empty(len(out), np.uint64)
    width, subsets = values.shape[1], np.zeros(256)
    out.fill(0.0)
    for group in range(len(offsets) - 1):
        for start in range(offsets[group], offsets[group + 1], 64):
            for i in range(len(out)):
                stream, words[i] = _word(_load(states, i))
                _store(states, i, stream)
            for j in range(width):
                for coin in range(64):
                    value = values[start + coin, j] if start + coin < offsets[group + 1] else 0.0
                    empty, bit = u64(coin // 4 * 16), u64(1 << coin % 4)
                    for subset in range(empty, empty + bit):
                        subsets[subset + bit] = subsets[subset] + value
                for i in range(len(out)):
                    word, even, odd = words[i], 0.0, 0.0
                    for byte in range(8):
                        even += subsets[u64(32 * byte) + (word >> u64(8 * byte) & u64(15))]
                        odd += subsets[u64(32 * byte + 16) + (word >> u64(8 * byte + 4) & u64(15))]
                    out[i, u64(group * width + j)] += even + odd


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


@inlined
def _deal(by: Bands, band: int, counts: Array, key: Any, drawn: Array) -> None:
    starts, cells, firsts, places = by
    drawn[firsts[starts[band]] : firsts[starts[band + 1]]] = 0
    for i in range(starts[band], starts[band + 1]):
        first, rows = u64(firsts[i]), u64(firsts[i + 1] - firsts[i])
        if rows == 1:
            drawn[places[first]] = counts[cells[i]]
            continue
        stream = _new_stream(key, cells[i])
        for _ in range(counts[cells[i]]):
            stream, word = _word(stream)
            drawn[places[first + multiply_high(word, rows)]] += 1


@jit
def draw_ranks(counts: Array, by: Bands, ranks: Ints, key: int, first: int, out: Ints) -> None:
    starts, cells, firsts, places = by
    drawn = np.empty(len(places), np.uint32)
    out.fill(len(places))
    for i, row in enumerate(counts):
        own_key, found, running = _word(_new_stream(key, first + i))[1], 0, 0
        for band in range(len(starts) - 1):
            passed = running
            for j in range(starts[band], starts[band + 1]):
                running += row[cells[u64(j)]]
            if running <= ranks[found]:
                continue
            _deal(by, band, row, own_key, drawn)
            place, end = firsts[starts[band]], firsts[starts[band + 1]]
            while place < end and found < len(ranks):
                if passed + drawn[u64(place)] > ranks[found]:
                    out[i, found] = place
                    found += 1
                else:
                    passed += drawn[u64(place)]
                    place += 1
            if found == len(ranks):
                break
