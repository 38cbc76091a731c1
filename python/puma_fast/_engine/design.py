"""What is resampled: rows or clusters, within strata, carrying their sample weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.sampler import Sampler, count_type


@dataclass(slots=True)
class Design:
    """Maps *units*, which are drawn, to cells, which are reduced.

    A unit is one row of a cell, or with `cluster` a whole cluster. Equal units are kept once,
    with a count.
    """

    cells: int
    rows: int
    counts: Ints | None = None
    """The rows in each cell; None where every cell is one row."""
    sample_weight: Floats | None = None
    """The importance of each of a cell's rows."""
    cluster: Ints | None = None
    """Each cell's cluster."""
    strata: Ints | None = None
    """Each unit's stratum."""

    @property
    def plain(self) -> bool:
        return self.sample_weight is None and self.cluster is None and self.strata is None

    @property
    def all_ones(self) -> bool:
        """Whether every cell is a single row with a weight of one."""
        return self.counts is None and self.sample_weight is None

    def row_counts(self) -> Ints:
        return np.ones(self.cells, np.int64) if self.counts is None else self.counts

    def cell_weights(self, power: int = 1) -> Floats:
        """For each cell, the sum of its rows' sample weights, or of a power of them."""
        if self.sample_weight is None:
            return np.ones(self.cells) if self.counts is None else self.counts.astype(np.float64)
        weights: Floats = self.sample_weight**power
        return weights if self.counts is None else self.counts * weights

    def unit_counts(self) -> Ints:
        if self.cluster is not None:
            return np.ones(self.cluster.max() + 1, np.int64)
        return self.row_counts()

    def units(self) -> int:
        """The number of units in the data, and so in a resample."""
        return self.rows if self.cluster is None else int(self.cluster.max()) + 1

    def sampler(self, groups: Ints | None = None) -> Sampler:
        if self.cluster is None:
            return Sampler(self.cells, self.counts, self.strata, groups)
        return Sampler(self.units(), None, self.strata, groups)

    def weights(self, unit_counts: Array) -> Array:
        """The cells' weights, for each row of counts of units."""
        if self.cluster is not None:
            # Clusters differ in size, so a resample may have more rows than the data.
            most_rows = int(unit_counts.max(initial=0)) * self.rows
            kind = count_type(most_rows) if self.counts is None else np.float64
            unit_counts = unit_counts.astype(kind, copy=False).take(self.cluster, axis=1)
        return self._scaled(unit_counts)

    def observed_weights(self) -> Array:
        """The cells' weights in the data itself, as the one row that a reducer takes."""
        if self.sample_weight is not None:
            return self.cell_weights()[None]
        if self.counts is None:
            return np.ones((1, self.cells), np.uint32)
        return self.counts.astype(count_type(self.rows))[None]

    def fold(self, values: Sequence[Floats] | Floats) -> Floats:
        """What one unit adds to each total, from what one row of each cell adds."""
        if self.cluster is None:
            return self._scaled(np.asarray(values))
        return np.stack([np.bincount(self.cluster, self._scaled(row)) for row in values])

    def _scaled(self, per_cell: Array) -> Array:
        if self.cluster is not None and self.counts is not None:
            per_cell = per_cell * self.counts
        return per_cell if self.sample_weight is None else per_cell * self.sample_weight
