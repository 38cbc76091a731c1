"""The sums reducer, dense and sparse."""

from __future__ import annotations

from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.terms import Terms
from puma_fast._inputs.label_sets import sparse_rows
from puma_fast._kernels import kernels

_ALL_ONES = np.empty((0, 0))
# Numbers in a table with every total of every unit: 256 MB.
_MOST_DENSE = 1 << 25


def weighted_sums(weights: Array, values: Floats) -> Floats:
    """`weights @ values.T`, without BLAS, whose threads would change the bits."""
    sums = np.empty((len(weights), len(values)))
    kernels.weighted_sums(weights, values, sums)
    return sums


class Sums(Reducer):
    """The totals of each row of `values`, which has a column per cell; then the total weight."""

    additive = dense = True

    def __init__(self, values: Floats) -> None:
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.width = len(values) + 1

    def totals(self, weights: Array) -> Floats:
        sums = weighted_sums(weights, self.values)
        return np.column_stack([sums, weights.sum(axis=1, dtype=weights.dtype)])

    def observed_totals(self, design: Design) -> Floats:
        if design.all_ones:
            return np.append(self.values.sum(axis=1), design.rows)[None]
        return super().observed_totals(design)

    def per_unit(self, design: Design) -> Floats:
        return design.fold([*self.values, np.ones(design.cells)])

    def terms(self, design: Design) -> Terms:
        if design.sample_weight is None and design.cluster is None:
            return Terms.dense(self.values)
        return Terms.dense(self.per_unit(design))


class Bins(Reducer):
    """Many totals, of which a cell adds to few: for each row of `bins`, to the one named there.

    It adds its weight, times the matching entry of `values` if there are any.
    """

    additive = True

    def __init__(self, bins: Ints, width: int, values: Floats | None = None) -> None:
        self.bins, self.width = bins, width
        self.values = _ALL_ONES if values is None else values
        self.entries = bins.size

    def totals(self, weights: Array) -> Floats:
        # Column-major totals make a formula's sums over a few classes several times faster.
        totals = np.empty((self.width, len(weights)))
        kernels.binned_sums(weights, self.bins, self.values, totals)
        return totals.T

    def per_unit(self, design: Design) -> Floats:
        """The table is dense, so this is only for few bins, or few units."""
        if design.cluster is not None:
            weights = None if design.all_ones else design.cell_weights()
            return self.by_group(design.cluster, design.units(), weights)
        return design.fold(self.by_group(np.arange(design.cells), design.cells))

    def by_group(
        self, groups: Ints, count: int, weights: Floats | None = None, cells: Ints | None = None
    ) -> Floats:
        """(width, count): the totals of each group, given those of all cells or of `cells`."""
        totals = np.zeros(self.width * count)
        which = slice(None) if cells is None else cells
        for row, bins in enumerate(self.bins):
            terms = weights
            if len(self.values):
                terms = self.values[row][which] * (1 if weights is None else weights)
            places = bins[which] * count
            places += groups
            totals += np.bincount(places, terms, len(totals))
        return totals.reshape(self.width, count)

    def terms(self, design: Design) -> Terms | None:
        if design.cluster is not None or design.strata is not None:
            return _dense_terms(self, design)
        return Terms(self.width, self._weighted(design), [(0, bins) for bins in self.bins])

    def _weighted(self, design: Design) -> list[Floats]:
        """For each row of `bins`, what one row of each cell adds."""
        weights = design.sample_weight
        if not len(self.values):
            return [np.ones(design.cells) if weights is None else weights] * len(self.bins)
        return list(self.values if weights is None else self.values * weights)


class Counts(Bins):
    """The weight in each bin, where every cell is in just one."""

    def __init__(self, bins: Ints, width: int) -> None:
        super().__init__(bins[None], width)


class Sparse(Reducer):
    """As `Bins`, where cells differ in how many totals they add to.

    `table` is scipy's CSR matrix, with a row per cell. Its products use no threads or BLAS.
    """

    additive = True

    def __init__(self, table: Any) -> None:
        self.table, self.width, self.entries = table, table.shape[1], table.nnz
        self._transposed = table.T

    def totals(self, weights: Array) -> Floats:
        totals: Floats = self._transposed @ np.ascontiguousarray(weights.T, np.float64)
        return totals.T

    def by_cluster(self, clusters: Ints, design: Design) -> Any:
        """A sparse table of each cluster's totals, given the cluster of each cell."""
        starts, count = np.arange(design.cells + 1), int(clusters.max()) + 1
        return sparse_rows(starts, clusters, count, design.cell_weights()).T.tocsr() @ self.table

    def per_unit(self, design: Design) -> Floats:
        if design.cluster is None:
            return design.fold(self._transposed.toarray(order="C"))
        return np.asarray(self.by_cluster(design.cluster, design).T.toarray(order="C"))

    def padded(self) -> Bins:
        """The same, with zeros added to every cell's entries until it has as many as any."""
        starts, cells = self.table.indptr, self.table.shape[0]
        lengths = np.diff(starts)
        rows = np.arange(cells).repeat(lengths)
        places = np.arange(self.entries) - starts[rows], rows
        shape = max(int(lengths.max()), 1), cells
        bins, values = np.zeros(shape, np.int64), np.zeros(shape)
        bins[places], values[places] = self.table.indices, self.table.data
        return Bins(bins, self.width, values)

    def terms(self, design: Design) -> Terms | None:
        if design.cluster is not None or design.strata is not None:
            return _dense_terms(self, design)
        small = int(np.diff(self.table.indptr).max()) * design.cells <= _MOST_DENSE
        return self.padded().terms(design) if small else None


def _dense_terms(reducer: Reducer, design: Design) -> Terms | None:
    small = reducer.width * len(design.unit_counts()) <= _MOST_DENSE
    return Terms.dense(reducer.per_unit(design)) if small else None
