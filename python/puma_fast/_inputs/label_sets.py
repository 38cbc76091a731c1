"""A column with a set of labels in each row, as a sparse table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._inputs.labels import check_one_kind
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count
from puma_fast._messages import InputError

# Sets of up to so many labels are told apart by the bits of one integer.
MOST_BITS = 62


def sparse_rows(starts: Array, columns: Array, width: int, values: Array | None = None) -> Any:
    """scipy's CSR matrix whose row i has `columns[starts[i]:starts[i + 1]]`, by default as True."""
    from scipy.sparse import csr_matrix

    values = np.ones(len(columns), bool) if values is None else values
    return csr_matrix((values, columns, starts), (len(starts) - 1, width))


def starts_of(lengths: Array) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@dataclass(slots=True)
class LabelSets:
    members: Any
    """A CSR matrix of True with a column for each name. Within a row the columns rise."""
    names: list[Any]
    """Sorted, unless they are a table's."""
    table: bool = False
    """Whether it came as an indicator table, whose columns are labels even if no row has them."""
    absent: Bools | None = None
    """The rows that have no answer, not even the empty set. They have no members."""

    def __len__(self) -> int:
        return int(self.members.shape[0])

    def __getitem__(self, rows: Array | slice) -> LabelSets:
        absent = None if self.absent is None else self.absent[rows]
        return LabelSets(self.members[rows], self.names, self.table, absent)

    def __array__(self, *_: Any, **__: Any) -> Array:
        """Only a tally hands this to a reader that does not know it."""
        raise InputError(
            "The tally keeps lists as sets of labels, without their order or repeats, which suits "
            "only metrics such as f1_micro; pass the lists themselves."
        )

    def gaps(self) -> Bools | None:
        return self.absent if self.absent is not None and self.absent.any() else None

    def among(self, names: list[Any]) -> LabelSets:
        """With other names, which include all that occur, in the same order."""
        if names == self.names:
            return self
        place_of = {name: place for place, name in enumerate(names)}
        places = np.array([place_of.get(name, 0) for name in self.names], np.int32)
        members = sparse_rows(self.members.indptr, places[self.members.indices], len(names))
        return replace(self, members=members, names=names)

    def trimmed(self) -> LabelSets:
        """Without the names that no row has."""
        if self.table:
            return self
        used = np.flatnonzero(np.bincount(self.members.indices))
        return self.among([self.names[place] for place in used.tolist()])


class SetCodes:
    """A number for each row's set, whose order depends on the sets alone; -1 for an absent one."""

    def __init__(self, sets: LabelSets) -> None:
        self._sets = sets = sets if len(sets.names) <= MOST_BITS else sets.trimmed()
        self._distinct = None
        if len(sets.names) <= MOST_BITS:
            self.codes: Ints = sets.members @ (1 << np.arange(len(sets.names), dtype=np.int64))
        else:
            self.codes, self._distinct = _interned(sets.members)
        if sets.absent is not None:
            self.codes[sets.absent] = -1

    def sets(self, codes: Ints) -> LabelSets:
        width, absent = len(self._sets.names), codes < 0
        if self._distinct is None:
            has = (np.maximum(codes, 0)[:, None] >> np.arange(width) & 1).astype(bool)
            members = sparse_rows(starts_of(has.sum(axis=1)), has.nonzero()[1], width)
        else:
            # An absent row has no members, so the empty set occurs, and it comes first.
            members = self._distinct[np.maximum(codes, 0)]
        return replace(self._sets, members=members, absent=absent if absent.any() else None)


def _interned(members: Any) -> tuple[Ints, Any]:
    """Each row's place among the distinct rows, and those."""
    codes = np.empty(members.shape[0], np.int64)
    data = np.ascontiguousarray(members.indices, np.int32).view(np.uint8)
    rows = kernels.encode_spans(data, 4 * members.indptr.astype(np.int64), codes, thread_count())
    distinct = members[np.array(rows)]
    # Any fixed order will do, and sorting by a sum is much faster than comparing lists.
    keys = distinct @ np.random.default_rng(0).integers(1, 1 << 48, members.shape[1])
    order = keys.argsort(kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[codes], distinct[order]


def shared_names(columns: Sequence[LabelSets], name: str) -> list[Any]:
    """Names that serve all of the columns. Tables must have the same ones already."""
    if columns[0].table:
        return columns[0].names
    names = list(dict.fromkeys(label for column in columns for label in column.names))
    check_one_kind(names, name)
    return sorted(names)


def joined_sets(pieces: Sequence[LabelSets], name: str) -> LabelSets:
    """Columns that were read apart, end to end."""
    names = shared_names(pieces, name)
    parts = [piece.among(names).members for piece in pieces]
    starts = starts_of(np.concatenate([np.diff(part.indptr) for part in parts]))
    members = sparse_rows(starts, np.concatenate([part.indices for part in parts]), len(names))
    absent = [np.zeros(len(p), bool) if p.absent is None else p.absent for p in pieces]
    return LabelSets(members, names, pieces[0].table, np.concatenate(absent))
