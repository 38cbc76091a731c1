"""What each unit adds to some totals, in the form that the scatter kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from puma_fast._base import Array, Floats, Ints


@dataclass(frozen=True)
class Terms:
    """A table with a row per unit and `width` columns, dense or sparse."""

    width: int
    values: list[Floats]
    """With no `bins`, the columns. Otherwise each row's few entries that are not zero."""
    bins: list[tuple[int, Ints]] = field(default_factory=list)
    """For each of `values`: the columns of its entries, counted from a first one."""

    @classmethod
    def dense(cls, columns: Sequence[Floats] | Floats) -> Terms:
        return cls(len(columns), [np.ascontiguousarray(column) for column in columns])

    @classmethod
    def side_by_side(cls, tables: Sequence[Terms]) -> Terms:
        """Of tables that are all dense or all sparse."""
        width, values, bins = 0, [], []
        for table in tables:
            values += table.values
            bins += [(width + first, columns) for first, columns in table.bins]
            width += table.width
        return cls(width, values, bins)

    def __len__(self) -> int:
        return len(self.values[0])

    def take(self, rows: Array | slice) -> Floats:
        """Some of the rows, as a dense (width, rows) array."""
        values = np.array([column[rows] for column in self.values])
        if not self.bins:
            return values
        dense, places = np.zeros((self.width, values.shape[1])), np.arange(values.shape[1])
        for (first, columns), entries in zip(self.bins, values, strict=True):
            dense[first + columns[rows], places] += entries
        return dense
