"""Additive reducers side by side, so that one pass over a resample gives the totals of them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.packing import Packing
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.sampler import (
    MOST_FUSED_COLUMNS,
    Sampler,
    count_type,
    fused_tables,
    narrowed,
)
from puma_fast._engine.sums import Bins, Sparse, Sums, weighted_sums
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import slices

Totals = dict[Reducer, Floats]

# Groups pay if they have this many cells on average, since each costs a binomial draw.
_CELLS_PER_GROUP = 16
_FEWEST_GROUPED = 1024
# Below this many cells, sparse sums take less time than preparing anything else.
_FEWEST_CELLS = 128
# A dense table pays at up to this many entries for each of the sparse one.
_DENSE_PER_SPARSE = 8
_MOST_DENSE = 1 << 24
# A product needs the counts of some dozens of resamples at once, which limits the units.
_MOST_COUNTS = 1 << 22
_MOST_PRODUCT_UNITS = _MOST_COUNTS // 32
# Per chunk: totals or counts that stay in the L2 cache, and draws or coins that take about 10 ms.
_CHUNK_NUMBERS = 1 << 16
_CHUNK_DRAWS = 1 << 25
_CHUNK_COINS = 1 << 28
# Up to this many equal units each get a coin. Beyond, the heads are counted and multiplied.
_MOST_REPEATS = 4
# The rounding error of a sum of some dozens of terms, relative to the sum of their sizes.
_ROUNDING = 2.0**-46


class Draws(NamedTuple):
    sampler: Sampler
    totals: Callable[[int, slice, Ints | None], Totals]
    """From a key, some of its resamples and their draws per stratum, if not the sampler's."""
    fitting: int
    """How many resamples make one chunk."""


class Swaps(NamedTuple):
    totals: Callable[[slice], tuple[Totals, Totals]]
    """For some choices of units to swap, the totals of those kept and of those swapped."""
    fitting: int


class Joint:
    """The columns that some reducers add up, and the way from those sums to each one's totals.

    Sparse totals become dense columns where that is cheap, as it is once cells are folded into
    clusters. Where many cells add to the same bins, they form a group instead, within which a
    column is summed: weighted label pairs need only the total weight of each pair.
    Sums are (columns, groups, resamples).
    """

    def __init__(self, design: Design, reducers: Sequence[Reducer]) -> None:
        """Leaves out of `readers` the reducers that are better served by weights."""
        self.design = design
        self.readers: dict[Reducer, Callable[[Floats], Floats]] = {}
        self._tables: list[Floats] = []
        sparse = [r for r in reducers if isinstance(r, Bins) and design.cells >= _FEWEST_CELLS]
        self.groups = _groups(design, sparse)
        self.group_count = 1 if self.groups is None else int(self.groups.max()) + 1
        # Every reducer's total weight is the same, so it is kept once, as the last column.
        for reducer in reducers:
            if isinstance(reducer, Sums):
                places = self._add(design.fold(reducer.values))
                self.readers[reducer] = partial(_read_dense, [*places, -1])
        either: list[Bins | Sparse] = [*sparse, *(r for r in reducers if isinstance(r, Sparse))]
        if self.groups is not None:
            self._add_grouped(sparse, self.groups)
        elif _pays_to_be_dense(design, either):
            for reducer in either:
                self.readers[reducer] = partial(_read_dense, self._add(reducer.per_unit(design)))
        self._needs_weight = self.groups is not None or any(r.dense for r in self.readers)

    def _add(self, columns: Floats) -> list[int]:
        start = sum(map(len, self._tables))
        self._tables.append(columns)
        return list(range(start, start + len(columns)))

    def _add_grouped(self, reducers: Sequence[Bins], groups: Ints) -> None:
        members = np.empty(self.group_count, np.int64)
        members[groups] = np.arange(len(groups))
        for reducer in reducers:
            places = [-1] * len(reducer.bins)
            for row, values in enumerate(reducer.values):
                if (values != 1).any():
                    places[row] = self._add(self.design.fold(values[None]))[0]
            of_groups = Bins(reducer.bins[:, members].reshape(1, -1).copy(), reducer.width)
            self.readers[reducer] = partial(_read_grouped, places, of_groups)

    def _columns(self, weight: bool) -> Floats:
        tables = self._tables
        if weight:
            tables = [*tables, self.design.fold(np.ones((1, self.design.cells)))]
        return tables[0] if len(tables) == 1 else np.vstack(tables)

    def _read(self, sums: Floats) -> Totals:
        return {reducer: read(sums) for reducer, read in self.readers.items()}

    def draws(self, most_draws: int) -> Draws:
        """The way to resample, with at most so many units in a resample."""
        design, sampler = self.design, self.design.sampler(self.groups)
        # Where every unit weighs one, the total weight is just the number of draws.
        counted = self.groups is None and design.sample_weight is None and design.cluster is None
        columns = self._columns(self._needs_weight and not counted)
        packing, width = Packing(columns, most_draws), len(columns)
        words, units = packing.words, columns.shape[1]
        wide = len(words) > MOST_FUSED_COLUMNS
        by_product = wide and self.groups is None and units <= _MOST_PRODUCT_UNITS
        tables = [] if by_product else sampler.lay_out(words)

        def totals(key: int, resamples: slice, draws: Ints | None) -> Totals:
            if by_product:
                sums = weighted_sums(sampler.counts(key, resamples, draws), words).T[:, None]
            else:
                sums = sampler.sums(tables, key, resamples, draws)[: len(words)]
            full = np.empty((width + counted, *sums.shape[1:]))
            full[:width] = packing.unpacked(sums)
            full[width:] = design.rows if draws is None else draws.T
            return self._read(full)

        fitting = min(_CHUNK_DRAWS // sampler.cost, self._fitting(width))
        if by_product:
            fitting = min(fitting, max(4 * _CHUNK_NUMBERS // units, 256), _MOST_COUNTS // units)
        return Draws(sampler, totals, fitting)

    def _fitting(self, columns: int) -> int:
        width = max(columns * self.group_count, sum(r.width for r in self.readers))
        return max(_CHUNK_NUMBERS // width, min(_MOST_COUNTS // width, 128))

    def swaps(self, keys: tuple[int, int]) -> Swaps:
        """The way to swap units by a fair coin each."""
        counts, columns = self.design.unit_counts(), self._columns(self._needs_weight)
        packing = Packing(columns, self.design.units())
        words, groups, group_count = packing.words, self.groups, self.group_count
        many = np.flatnonzero(counts > _MOST_REPEATS)
        repeats = np.where(counts > _MOST_REPEATS, 0, counts)
        add_up: Callable[[Array], Floats]
        if groups is None:
            rows = None if (counts == 1).all() else np.arange(len(counts)).repeat(repeats)
            offsets = np.array([0, repeats.sum()], np.int64)
            add_up = partial(weighted_sums, values=words.take(many, axis=1))
        else:
            order = narrowed(groups).argsort(kind="stable")
            rows = order.repeat(repeats[order])
            offsets = np.append(0, np.bincount(groups, repeats).cumsum()).astype(np.int64)
            bins = groups[many] + group_count * np.arange(len(words))[:, None]
            add_up = Bins(bins, len(words) * group_count, words.take(many, axis=1)).totals
        tables, many_counts = fused_tables(words, rows), counts[many]
        observed = _by_group(columns, counts, groups)[..., None]
        rounding = _ROUNDING * _by_group(np.abs(columns), counts, groups)[..., None]

        def totals(choices: slice) -> tuple[Totals, Totals]:
            count = choices.stop - choices.start
            if offsets[-1]:
                sums = _half_sums(offsets, tables, keys[0], choices)[: len(words)]
            else:
                sums = np.zeros((len(words), group_count, count))
            if len(many):
                heads: Array = np.empty((count, len(many)), count_type(self.design.units()))
                kernels.draw_halves(many_counts, keys[1], choices.start, heads)
                sums += add_up(heads).T.reshape(sums.shape)
            swapped = packing.unpacked(sums)
            kept = observed - swapped
            # Rounding must not leave a trace of a class whose units were all swapped.
            kept[np.abs(kept) < rounding] = 0
            return self._read(kept), self._read(swapped)

        coins = int(offsets[-1]) * len(tables) + 64 * len(many)
        fitting = min(_CHUNK_COINS // coins, self._fitting(len(columns)))
        return Swaps(totals, min(fitting, _MOST_COUNTS // 8 // max(len(many), 1)))


def _read_dense(places: list[int], sums: Floats) -> Floats:
    if sums.shape[1] > 1:
        return np.asarray(sums[places].sum(axis=1).T)
    # For a lone reducer the sums are its totals, and a copy would cost as much as they did.
    return sums[:, 0].T if len(places) == len(sums) else sums[places, 0].T


def _read_grouped(places: list[int], of_groups: Bins, sums: Floats) -> Floats:
    return of_groups.totals(np.ascontiguousarray(sums[places].reshape(-1, sums.shape[2]).T))


def _by_group(columns: Floats, counts: Ints, groups: Ints | None) -> Floats:
    """(columns, groups): the sums of the data itself."""
    if groups is None:
        return weighted_sums(counts.astype(np.float64)[None], columns).T
    return np.stack([np.bincount(groups, column * counts) for column in columns])


def _half_sums(offsets: Ints, tables: list[Floats], key: int, choices: slice) -> Floats:
    count, groups = choices.stop - choices.start, len(offsets) - 1
    sums = np.empty((sum(table.shape[1] for table in tables), groups, count))
    kernel = kernels.half_sums
    for table, part in zip(tables, slices(len(sums), MOST_FUSED_COLUMNS), strict=True):
        out = np.empty((count, groups * table.shape[1]))
        kernel(offsets, table, key, choices.start, out)
        sums[part] = out.reshape(count, groups, -1).T
    return sums


def _pays_to_be_dense(design: Design, reducers: Sequence[Bins | Sparse]) -> bool:
    units = design.cells if design.cluster is None else design.units()
    entries = units * sum(reducer.width for reducer in reducers)
    sparse = sum(reducer.entries for reducer in reducers)
    return entries <= max(sparse, min(_DENSE_PER_SPARSE * sparse, _MOST_DENSE))


def _groups(design: Design, reducers: Sequence[Bins]) -> Ints | None:
    """A number for each cell, the same for those with the same bins. None if too few share one."""
    if not reducers or design.cluster is not None or design.cells < _FEWEST_GROUPED:
        return None
    strata = 1 if design.strata is None else int(design.strata.max()) + 1
    groups, count = np.zeros(design.cells, np.int64), 1
    for bins in (row for reducer in reducers for row in reducer.bins):
        lowest = int(bins.min())
        span = int(bins.max()) - lowest + 1
        if count * span > _DENSE_PER_SPARSE * design.cells:
            return None
        groups *= span
        groups += bins
        groups -= lowest
        occurs = np.zeros(count * span, bool)
        occurs[groups] = True
        count = int(np.count_nonzero(occurs))
        if count * strata * _CELLS_PER_GROUP > design.cells:
            return None
        if count < len(occurs):
            groups = (occurs.cumsum() - 1)[groups]
    return groups
