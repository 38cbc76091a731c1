"""Equal rows merged into cells with counts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._inputs.labels import Labels
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count

Column = Floats | Labels
Made = TypeVar("Made")

# Finding out that numbers are all distinct costs this many hash insertions.
_MOST_NUMERIC_CELLS = 1 << 13


@dataclass(slots=True)
class Cells:
    """One system's data, as a metric prepares it."""

    columns: tuple[Any, ...]
    """A `Column` for each that the family read, with an entry per cell."""
    counts: Ints | None
    """The rows in each cell; None where every cell is one row."""
    sample_weight: Floats | None = None
    """The importance of each of a cell's rows."""
    metrics: Sequence[str] = ()
    """The metrics that the columns were read for, for a family with a column for each."""
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def row_counts(self) -> Ints:
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    def weights(self) -> Floats:
        """Each cell's total weight in the data itself."""
        counts = self.row_counts().astype(np.float64)
        return counts if self.sample_weight is None else counts * self.sample_weight

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """`make()`, shared by all the metrics of one call that ask with this key."""
        if key not in self._made:
            self._made[key] = make()
        return cast(Made, self._made[key])


def merge_rows(
    columns: Sequence[Column], counts: Ints | None = None, *, limit: int | None = None
) -> tuple[list[Column], Ints | None]:
    """The distinct rows in a fixed order, and their counts.

    Past `limit` distinct rows they come back as they are. By default labels always merge, and
    numbers only where that saves work.
    """
    rows = len(columns[0])
    keys = [c.codes if isinstance(c, Labels) else c.view(np.int64) for c in columns]
    if counts is not None:
        return _merge_counted(columns, counts)
    if limit is None:
        labelled = all(isinstance(column, Labels) for column in columns)
        limit = rows if labelled else min(rows // 4, _MOST_NUMERIC_CELLS)
    found = kernels.distinct_rows(keys, limit, thread_count() if rows > 1 << 16 else 1)
    if found is None:
        return list(columns), None
    table = found.reshape(-1, len(keys) + 1).T.copy()
    merged: list[Column] = [
        Labels(key, column.names, column.kind)
        if isinstance(column, Labels)
        else key.view(np.float64)
        for column, key in zip(columns, table, strict=False)
    ]
    if any(isinstance(column, Labels) and column.names for column in columns):
        return _merge_counted(merged, table[-1])
    return merged, table[-1]


def _merge_counted(columns: Sequence[Column], counts: Ints) -> tuple[list[Column], Ints]:
    """Sort cells by their labels, not their codes, so that no result depends on the container."""
    columns = [c.in_order() if isinstance(c, Labels) else c for c in columns]
    keys: Array = np.stack(
        [c.codes if isinstance(c, Labels) else c.view(np.int64) for c in columns]
    )
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return [column[order[starts]] for column in columns], np.add.reduceat(counts[order], starts)
