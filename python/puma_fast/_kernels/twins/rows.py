"""Twins of distinct.rs and intern.rs."""

from __future__ import annotations

from typing import Any

import numpy as np

from puma_fast._base import Array, Ints
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._kernels.twins.jit import inlined, jit, multiply_high, u64

TABLE_BITS = 12
STEP = 512


@inlined
def _fold(state: Any, value: Any) -> Any:
    mixed, odd = state ^ u64(value), u64(0x9E3779B97F4A7C15)
    return (mixed * odd) ^ multiply_high(mixed, odd)


@jit
def _count_small(columns: tuple[Ints, ...], start: int, stop: int) -> Ints:
    """The cells, or none unless every value is small."""
    bits = TABLE_BITS // len(columns)
    table, keys = np.zeros(1 << TABLE_BITS, np.int64), np.empty(STEP, np.uint64)
    for first in range(start, stop, STEP):
        length, seen = min(STEP, stop - first), 0
        keys[:] = 0
        for column in columns:
            values = column[first : first + length]
            for i in range(length):
                seen |= values[i] + 1
                keys[i] = keys[i] << u64(bits) | u64(values[i] + 1)
        if seen >> bits:
            return np.empty((0, len(columns) + 1), np.int64)
        for i in range(length):
            table[keys[i]] += 1
    found = 0
    for count in table:
        found += 1 if count else 0
    cells = np.empty((found, len(columns) + 1), np.int64)
    for key in range(len(table) - 1, -1, -1):
        if table[key]:
            found -= 1
            for j in range(len(columns)):
                cells[found, j] = (key >> bits * (len(columns) - 1 - j) & (1 << bits) - 1) - 1
            cells[found, -1] = table[key]
    return cells


@jit
def _count_any(rows: Ints, limit: int) -> Ints:
    """The cells of a table with a row per column, or none if there are over `limit`."""
    width, room = len(rows), min(limit, rows.shape[1])
    cells, found, slots = np.zeros((room, width + 1), np.int64), 0, 2
    while slots < 2 * room:
        slots *= 2
    table = np.zeros(slots, np.uint32)
    for i in range(rows.shape[1]):
        slot = u64(1)
        for j in range(width):
            slot = _fold(slot, rows[j, i])
        while True:
            slot &= u64(slots - 1)
            if table[slot] == 0:
                if found == room:
                    return cells[:0]
                for j in range(width):
                    cells[found, j] = rows[j, i]
                found += 1
                table[slot] = found
            cell, same = table[slot] - 1, True
            for j in range(width):
                same &= cells[cell, j] == rows[j, i]
            if same:
                cells[cell, width] += 1
                break
            slot += u64(1)
    return cells[:found]


def distinct_rows(columns: list[Ints], limit: int, threads: int) -> Ints | None:
    if not len(columns[0]):
        return np.empty(0, np.int64)
    # Continuous values show themselves in the head of one column, with no kernel to compile.
    wide = [column for column in columns if not -1 <= column[0] < 1 << TABLE_BITS]
    heads = (np.sort(column[: limit + limit // 8 + 1]) for column in wide if len(column) > limit)
    if any(np.count_nonzero(head[1:] != head[:-1]) >= limit for head in heads):
        return None
    # Numba types a tuple's arrays alike only if all are writable or none is.
    frozen = tuple(column.view() for column in columns)
    for column in frozen:
        column.setflags(write=False)

    def count(part: slice) -> Ints:
        small = len(frozen) <= 4 and not wide
        if small and len(cells := _count_small(frozen, part.start, part.stop)):
            return cells
        # The head alone often shows that the rows are distinct, which saves copying the rest.
        for stop in sorted({min(part.stop, part.start + 2 * limit), part.stop}):
            cells = _count_any(np.stack([column[part.start : stop] for column in frozen]), limit)
            if not len(cells):
                break
        return cells[np.lexsort(cells.T[-2::-1])]

    rows = len(columns[0])
    shares = slices(rows, max(-(-rows // threads), 1 << 17))
    parts = parallel_map(count, shares, threads) if len(shares) > 1 else [count(shares[0])]
    if not all(map(len, parts)):
        return None
    cells = parts[0]
    if len(parts) > 1:
        cells = np.concatenate(parts)
        cells = cells[np.lexsort(cells.T[-2::-1])]
        starts = np.flatnonzero(np.append(True, (cells[1:, :-1] != cells[:-1, :-1]).any(axis=1)))
        counts = np.add.reduceat(cells[:, -1], starts)
        cells = cells[starts]
        cells[:, -1] = counts
    return cells.ravel() if len(cells) <= limit else None


@jit
def _intern(data: Array, starts: Ints, stops: Ints, codes: Ints) -> Ints:
    slots, found = 2, 0
    while slots < 2 * len(codes):
        slots *= 2
    table, first = np.zeros(slots, np.uint32), np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        start, length, slot = u64(starts[row]), stops[row] - starts[row], u64(0)
        for i in range(length):
            slot = slot * u64(1099511628211) + u64(data[start + u64(i)]) + u64(1)
        slot = _fold(slot, 1)
        while True:
            slot &= u64(slots - 1)
            if table[slot] == 0:
                first[found] = row
                found += 1
                table[slot] = found
            other = first[table[slot] - 1]
            same = stops[other] - starts[other] == length
            for i in range(length if same else 0):
                same &= data[start + u64(i)] == data[u64(starts[other] + i)]
            if same:
                codes[row] = table[slot] - 1
                break
            slot += u64(1)
    return first[:found]


def encode_spans(data: Array, offsets: Ints, codes: Ints, threads: int) -> list[int]:
    if not len(codes):
        return []
    starts, stops = offsets[:-1], offsets[1:]
    shares = slices(len(codes), max(-(-len(codes) // threads), 1 << 15))
    firsts = parallel_map(
        lambda part: part.start + _intern(data, starts[part], stops[part], codes[part]),
        shares,
        threads,
    )
    rows = np.concatenate(firsts)
    merged = np.empty_like(rows)
    found = _intern(data, starts[rows], stops[rows], merged)
    renumbered = np.split(merged, np.cumsum([len(first) for first in firsts]))
    for part, new in zip(shares[1:], renumbered[1:], strict=False):
        codes[part] = new[codes[part]]
    return list(rows[found].tolist())


def encode_strings(items: list[Any] | Array, codes: Ints) -> list[int]:
    """Plain Python, as Numba cannot read objects."""
    try:
        names = [name for name in dict.fromkeys(items) if isinstance(name, str)]
    except TypeError:
        codes[:] = -1
        return []
    numbers = {name: code for code, name in enumerate(names)}
    codes[:] = np.fromiter(map(numbers.get, items, [-1] * len(items)), np.int64, len(items))
    return list(np.searchsorted(np.maximum.accumulate(codes), range(len(names))).tolist())
