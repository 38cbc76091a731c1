"""The sums reducer, dense and sparse."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Fused, Reducer
from puma_fast._engine.sampler import MOST_FUSED_COLUMNS, Sampler
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import slices

_ALL_ONES = np.empty((0, 0))


class Sums(Reducer):
    """The totals of each row of `values`, which has a column per cell; then the total weight."""

    additive = dense = True

    def __init__(self, values: Floats) -> None:
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.width = len(values) + 1

    def totals(self, weights: Array) -> Floats:
        sums = np.empty((len(weights), len(self.values)))
        kernels.weighted_sums(weights, self.values, sums)
        return np.column_stack([sums, weights.sum(axis=1, dtype=weights.dtype)])

    def observed_totals(self, design: Design) -> Floats:
        if design.counts is None and design.sample_weight is None:
            return np.append(self.values.sum(axis=1), design.rows)[None]
        return super().observed_totals(design)

    def per_unit(self, design: Design) -> Floats:
        return design.fold(np.vstack([self.values, np.ones(design.cells)]))

    def fused(self, design: Design, sampler: Sampler) -> Fused:
        # Where every unit weighs one, the total weight is just the number of draws.
        unweighted = design.sample_weight is None and design.cluster is None
        values = self.values if unweighted else self.per_unit(design)
        tables = [sampler.lay_out(values[part]) for part in slices(len(values), MOST_FUSED_COLUMNS)]

        def totals(key: int, resamples: slice, draws: Ints | None) -> Floats:
            columns: list[Array] = [
                sampler.sums(table, key, resamples, draws).T for table in tables
            ]
            if unweighted:
                count = resamples.stop - resamples.start
                columns.append(np.full((1, count), design.rows) if draws is None else draws.T)
            return np.vstack(columns).T

        return totals


class Bins(Reducer):
    """Many totals, of which a cell adds to few: for each row of `bins`, to the one named there.

    It adds its weight, times the matching entry of `values` if there are any.
    """

    additive = True

    def __init__(self, bins: Ints, width: int, values: Floats | None = None) -> None:
        self.bins, self.width = bins, width
        self.values = _ALL_ONES if values is None else values

    def totals(self, weights: Array) -> Floats:
        # Column-major totals make a formula's sums over a few classes several times faster.
        totals = np.empty((self.width, len(weights)))
        kernels.binned_sums(weights, self.bins, self.values, totals)
        return totals.T

    def per_unit(self, design: Design) -> Floats:
        """The table is dense, so this is only for few bins."""
        values = np.zeros((self.width, design.cells))
        for row, bins in enumerate(self.bins):
            values[bins, np.arange(design.cells)] += self.values[row] if len(self.values) else 1
        return design.fold(values)
