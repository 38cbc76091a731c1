"""Equal rows merged into cells with counts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._inputs.label_sets import MOST_BITS, LabelSets, SetCodes, joined_sets
from puma_fast._inputs.labels import Labels, joined_labels
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count

T = TypeVar("T")

# Finding out that numbers are all distinct costs this many hash insertions.
_MOST_NUMERIC_CELLS = 1 << 13
_MOST_SET_CELLS = 1 << 16


@dataclass(slots=True)
class Opaque:
    """Values that only a user's function understands. Their rows never merge."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> Opaque:
        return Opaque(self.values[rows])


Column = Floats | Labels | LabelSets | Opaque


@dataclass(slots=True, eq=False)
class Cells:
    """One system's data in one part of a sample."""

    columns: Sequence[Any]
    """A `Column` for each that the family read, with an entry per cell."""
    design: Design
    _derived: dict[Callable[[Cells], Any], Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.design.cells

    def derive(self, function: Callable[[Cells], T]) -> T:
        """`function(self)`, computed once however many metrics ask for it."""
        if function not in self._derived:
            self._derived[function] = function(self)
        derived: T = self._derived[function]
        return derived


class _Bound(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self, cells: Cells) -> Any:
        return self.function(cells, *self.arguments)


def bind(function: Callable[..., T], *arguments: Any) -> Callable[[Cells], T]:
    """`function(cells, *arguments)` as a function of the cells alone.

    Unlike a lambda it equals any other with the same function and arguments, even in another
    process. That is how metrics share work, and how facts from different parts find each other.
    """
    return cast(Callable[[Cells], T], _Bound(function, arguments))


def column(cells: Cells, place: int = 0) -> Floats:
    """One of the columns as it was read."""
    values: Floats = cells.columns[place]
    return values


def joined(pieces: Sequence[Any], name: str) -> Column:
    """The pieces of one column, end to end."""
    if isinstance(pieces[0], Labels):
        return joined_labels(pieces, name)
    if isinstance(pieces[0], LabelSets):
        return joined_sets(pieces, name)
    if isinstance(pieces[0], Opaque):
        return Opaque(np.concatenate([piece.values for piece in pieces]))
    return np.concatenate(pieces)


def merge_rows(
    columns: Sequence[Column], counts: Ints | None = None, *, limit: int | None = None
) -> tuple[list[Column], Ints | None]:
    """The distinct rows in a fixed order, and their counts.

    Past `limit` distinct rows they come back as they are. By default labels always merge, and
    numbers and sets of labels only where that saves work.
    """
    kinds = set(map(type, columns))
    if Opaque in kinds:
        return list(columns), counts
    if LabelSets in kinds:
        return _merge_sets(columns, counts, limit)
    if counts is not None:
        return _merge_counted(columns, counts)
    rows, keys = len(columns[0]), [_keys(c) for c in columns]
    if limit is None:
        limit = rows if kinds == {Labels} else min(rows // 4, _MOST_NUMERIC_CELLS)
    found = kernels.distinct_rows(keys, limit, thread_count() if rows > 1 << 16 else 1)
    if found is None:
        return list(columns), None
    table = found.reshape(-1, len(keys) + 1).T.copy()
    merged: list[Column] = [
        Labels(key, c.names, c.kind) if isinstance(c, Labels) else key.view(np.float64)
        for c, key in zip(columns, table, strict=False)
    ]
    if any(isinstance(c, Labels) and c.names for c in columns):
        return _merge_counted(merged, table[-1])
    return merged, table[-1]


def _merge_sets(
    columns: Sequence[Column], counts: Ints | None, limit: int | None
) -> tuple[list[Column], Ints | None]:
    sets = {place: c for place, c in enumerate(columns) if isinstance(c, LabelSets)}
    if limit is None and counts is None:
        # Numbering the sets of many labels costs more than scoring them, and few are equal.
        wide = any(len(c.names) > MOST_BITS for c in sets.values())
        if wide and len(columns[0]) > _MOST_SET_CELLS:
            return list(columns), None
        limit = min(len(columns[0]), _MOST_SET_CELLS)
    coders = {place: SetCodes(c) for place, c in sets.items()}
    coded = [Labels(coders[i].codes) if i in sets else c for i, c in enumerate(columns)]
    merged, counts = merge_rows(coded, counts, limit=limit)
    if counts is None:
        return list(columns), None
    return [coders[i].sets(_keys(c)) if i in sets else c for i, c in enumerate(merged)], counts


def _keys(values: Any) -> Array:
    """Integers that are equal where the values are."""
    keys: Array = values.codes if isinstance(values, Labels) else values.view(np.int64)
    return keys


def _merge_counted(columns: Sequence[Column], counts: Ints) -> tuple[list[Column], Ints]:
    """Sort cells by their labels, not their codes, so that no result depends on the container."""
    columns = [c.in_order() if isinstance(c, Labels) else c for c in columns]
    keys: Array = np.stack([_keys(c) for c in columns])
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return [c[order[starts]] for c in columns], np.add.reduceat(counts[order], starts)
