"""Twins of scatter.rs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._kernels.twins.jit import jit, u64

T = TypeVar("T")
Table = tuple[list[Floats], list[tuple[int, Ints]], Ints]

_CHUNK = 1 << 15
_BLOCK = 256


def _in_chunks(table: Table, threads: int, work: Callable[[Floats, Ints, Floats], T]) -> list[T]:
    """`work` of each chunk's values, bins and counts. Numba would compile a tuple per length."""
    values, bins, counts = table

    def on_chunk(rows: slice) -> T:
        size = rows.stop - rows.start
        columns = np.array([first + own[rows] for first, own in bins], np.int64).reshape(-1, size)
        repeats = counts[rows].astype(np.float64) if len(counts) else np.ones(size)
        return work(np.array([own[rows] for own in values]), columns, repeats)

    return parallel_map(on_chunk, slices(len(values[0]), _CHUNK), threads)


def cross_products(table: Table, origin: Floats, threads: int, out: Floats) -> None:
    def work(values: Floats, bins: Ints, counts: Floats) -> Floats:
        sums = np.zeros_like(out)
        if len(bins):
            _sparse_products(values, bins, counts, sums)
        else:
            values -= origin[:, None]
            _dense_products(values, counts, sums)
        return sums

    out[:] = sum(_in_chunks(table, threads, work))
    products = out[:-1]
    products += np.where(np.eye(len(products), dtype=bool), 0, products.T)


@partial(jit, fastmath={"reassoc"})
def _dense_products(values: Floats, counts: Floats, sums: Floats) -> None:
    width = len(values)
    for start in range(0, len(counts), 4 * _BLOCK):
        repeats = counts[start : start + 4 * _BLOCK]
        for i in range(width):
            column = values[i, start : start + 4 * _BLOCK]
            for j in range(i + 1):
                other, total = values[j, start : start + 4 * _BLOCK], 0.0
                for row in range(len(repeats)):
                    total += repeats[row] * column[row] * other[row]
                sums[i, j] += total
            total = 0.0
            for row in range(len(repeats)):
                total += repeats[row] * column[row]
            sums[width, i] += total


@jit
def _sparse_products(values: Floats, bins: Ints, counts: Floats, sums: Floats) -> None:
    last = len(sums) - 1
    for row in range(len(counts)):
        for place in range(len(values)):
            column, counted = u64(bins[place, row]), counts[row] * values[place, row]
            for earlier in range(place):
                other = u64(bins[earlier, row])
                sums[column, other] += (
                    (2.0 if other == column else 1.0) * counted * values[earlier, row]
                )
            sums[column, column] += counted * values[place, row]
            sums[last, column] += counted


def far_rows(
    table: Table, origin: Floats, whitening: Floats, limit: float, threads: int
) -> tuple[Ints, Floats]:
    image = -(origin[:, None] * whitening).sum(axis=0)

    def work(values: Floats, bins: Ints, counts: Floats) -> tuple[Ints, Floats]:
        lengths = np.zeros(len(counts))
        if len(bins):
            _sparse_lengths(values, bins, whitening, image, lengths)
        else:
            values -= origin[:, None]
            _dense_lengths(values, whitening, lengths)
        far = np.flatnonzero((lengths > limit) & (counts > 0))
        return far, lengths[far]

    parts = _in_chunks(table, threads, work)
    rows = [far + number * _CHUNK for number, (far, _) in enumerate(parts)]
    return np.concatenate(rows), np.concatenate([lengths for _, lengths in parts])


@jit
def _dense_lengths(values: Floats, whitening: Floats, lengths: Floats) -> None:
    along = np.empty(_BLOCK)
    for start in range(0, len(lengths), _BLOCK):
        own = lengths[start : start + _BLOCK]
        for axis in range(len(values)):
            along[:] = 0.0
            for j in range(axis + 1):
                factor, column = whitening[j, axis], values[j, start : start + _BLOCK]
                for row in range(len(own)):
                    along[row] += factor * column[row]
            for row in range(len(own)):
                own[row] += along[row] * along[row]


@partial(jit, fastmath={"reassoc"})
def _sparse_lengths(
    values: Floats, bins: Ints, whitening: Floats, image: Floats, lengths: Floats
) -> None:
    along = np.empty(len(image))
    for row in range(len(lengths)):
        for axis in range(len(along)):
            along[axis] = image[axis]
        for place in range(len(values)):
            column, value = u64(bins[place, row]), values[place, row]
            for axis in range(len(along)):
                along[axis] += value * whitening[column, axis]
        total = 0.0
        for axis in range(len(along)):
            total += along[axis] * along[axis]
        lengths[row] = total
