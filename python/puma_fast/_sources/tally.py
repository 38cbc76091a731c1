"""`Tally`: distinct rows with counts, which merge across batches, files and machines."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from puma_fast._base import Ints
from puma_fast._engine.cells import merge_rows
from puma_fast._inputs.arrays import (
    as_numbers,
    check_indexes,
    check_lengths,
    is_partitioned,
    rereadable,
)
from puma_fast._inputs.label_sets import LabelSets
from puma_fast._inputs.multilabel import is_sparse
from puma_fast._messages import InputError, InputTypeError, show
from puma_fast._sources import tally_file
from puma_fast._sources.source import Batch
from puma_fast._sources.tally_columns import (
    LISTS_ADVICE,
    Counted,
    check_kinds,
    merge_batches,
    to_arguments,
    to_columns,
    with_label_sets,
)
from puma_fast._sources.tally_file import MOST_ROWS, Layout
from puma_fast._types import ColumnLike, PathLike


def split_systems(data: Sequence[Any]) -> dict[str | None, Sequence[Any]]:
    """Each system's columns, from shared columns followed by a dict of each system's own."""
    systems: dict[str | None, Sequence[Any]] = {}
    for name, own in data[-1].items():
        if not isinstance(name, str):
            raise InputTypeError(f"A system is named {show(name)}; names must be strings.")
        several = isinstance(own, tuple) and own and all(map(_is_column, own))
        systems[name] = (*data[:-1], *(own if several else (own,)))
    if len({len(columns) for columns in systems.values()}) != 1:
        raise InputError("The dict of systems must hold some, each with equally many columns.")
    return systems


def _is_column(data: Any) -> bool:
    return isinstance(data, Iterable) and not isinstance(data, str | bytes)


def _is_empty(data: Any) -> bool:
    if is_sparse(data):
        return not data.shape[0]
    return hasattr(data, "__len__") and not len(data)


class Tally:
    """The distinct rows of some data, with their counts, for data that comes in batches.

    `score`, `bootstrap` and `compare` take one in place of the arrays, and give the same bits
    however the rows were batched or ordered. `a + b` merges two, and `len` counts the rows.

    Examples
    --------
    >>> tally = pf.Tally()
    >>> tally.update(["bug", "bug"], ["bug", "bug"])
    >>> tally.update(["task"], ["bug"], counts=[3])
    >>> tally
    <Tally of 5 rows, 2 distinct>
    """

    # Pickles name the module, and this one never moves.
    __module__ = "puma_fast"

    def __init__(self) -> None:
        self._layout: Layout | None = None
        self._batches: list[Counted] = []

    def update(self, *data: ColumnLike, counts: ColumnLike | None = None) -> None:
        """Add a batch of rows.

        Parameters
        ----------
        *data
            The columns as `score` takes them, or ending in `compare`'s dict of systems. They hold
            numbers, bools, strings or sets of labels, and may have gaps. Every batch must have the
            same columns and systems.
        counts
            How often each row occurs, for data that is already grouped. By default each occurs
            once.

        Examples
        --------
        >>> tally = pf.Tally()
        >>> tally.update(["bug", "task"], ["bug", "bug"], counts=[90, 10])
        >>> pf.score("accuracy", tally)
        0.9
        """
        if not data:
            raise InputTypeError("update needs the data, as in update(y_true, y_pred).")
        names, shared, arguments = None, 0, list(data)
        if isinstance(data[-1], Mapping):
            systems, shared = split_systems(data), len(data) - 1
            names = tuple(map(str, systems))
            arguments = [*data[:-1], *(own for name in names for own in systems[name][shared:])]
        arguments = rereadable(arguments)
        named = {f"data[{place}]": column for place, column in enumerate(arguments)}
        if any(map(is_partitioned, arguments)):
            raise InputTypeError(
                "update takes data in memory; pass Dask columns to score or bootstrap."
            )
        if all(map(_is_empty, arguments)):
            return
        check_indexes([*named.items(), ("counts", counts)])
        named = with_label_sets(named, self._batches[0][0] if self._batches else ())
        tables = {name: to_columns(column, name) for name, column in named.items()}
        sized: dict[str, Any] = {name: table[0] for name, table in tables.items()}
        columns = [column for table in tables.values() for column in table]
        if counts is not None:
            counts = sized["counts"] = _checked_counts(counts)
        check_lengths(sized)
        if counts is not None:
            columns, counts = [column[counts > 0] for column in columns], counts[counts > 0]
        if len(columns[0]):
            merged, found = merge_rows(columns, counts, limit=len(columns[0]))
            assert found is not None
            self._add(Layout(names, shared, tuple(map(len, tables.values()))), [(merged, found)])

    def _add(self, layout: Layout, batches: list[Counted]) -> None:
        layout, batches = _aligned(layout, batches, self._layout)
        if self._layout not in (None, layout):
            sets = isinstance(batches[0][0][0], LabelSets)
            raise InputError(
                f"The tally holds {self._layout}, but the new rows have {layout}; "
                f"every batch must have the same columns and systems.{f' {LISTS_ADVICE}' * sets}"
            )
        batches = self._batches + batches
        if sum(int(counts.sum()) for _, counts in batches) > MOST_ROWS:
            raise InputError(f"A tally holds at most {MOST_ROWS:,} rows; split the data.")
        check_kinds(batches)
        # Waiting until the new rows rival the old keeps the total cost near n log n.
        if len(batches) > 64 or sum(len(counts) for _, counts in batches[1:]) >= len(batches[0][1]):
            batches = [merge_batches(batches)]
        self._layout, self._batches = layout, batches

    def _cells(self) -> Counted:
        if not self._batches:
            return [], np.zeros(0, np.int64)
        if len(self._batches) > 1:
            self._batches = [merge_batches(self._batches)]
        return self._batches[0]

    def _batch(self) -> Batch:
        """The distinct rows, as arrays again."""
        if self._layout is None:
            raise InputError("The tally is empty; add rows with update.")
        (columns, counts), (names, shared, widths) = self._cells(), self._layout
        arguments = to_arguments(columns, widths)
        systems: dict[str | None, Sequence[Any]] = {None: arguments}
        if names is not None:
            own = (len(arguments) - shared) // len(names)
            starts = zip(names, range(shared, len(arguments), own), strict=True)
            systems = {name: arguments[:shared] + arguments[at : at + own] for name, at in starts}
        return Batch(systems, counts=counts, place="the tally's distinct rows")

    def __add__(self, other: Tally) -> Tally:
        if not isinstance(other, Tally):
            return NotImplemented
        total = Tally()
        for part in (self, other):
            if part._layout:
                total._add(part._layout, part._batches)
        return total

    def __radd__(self, other: object) -> Tally:
        """Lets `sum` start from 0."""
        return Tally() + self if isinstance(other, int) and other == 0 else NotImplemented

    def __len__(self) -> int:
        return sum(int(counts.sum()) for _, counts in self._batches)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tally) and self.__getstate__() == other.__getstate__()

    def __repr__(self) -> str:
        return f"<Tally of {len(self):,} rows, {len(self._cells()[1]):,} distinct>"

    def __getstate__(self) -> bytes:
        """Pickles hold the file format, so they too keep opening in later versions."""
        return tally_file.encode(self._layout, *self._cells())

    def __setstate__(self, state: bytes, name: str = "The pickle") -> None:
        self._layout, columns, counts = tally_file.decode(state, name)
        self._batches = [merge_batches([(columns, counts)])] if self._layout else []

    def save(self, path: PathLike) -> None:
        """Write the tally to a file of plain data, which later versions can also read.

        Parameters
        ----------
        path
            Where to write. A file that is there is replaced whole or not at all.

        Examples
        --------
        >>> tally = pf.Tally()
        >>> tally.update([1, 2, 2])
        >>> tally.save("monday.tally")
        """
        tally_file.write(path, self.__getstate__())

    @classmethod
    def load(cls, path: PathLike) -> Tally:
        """Read a tally from a file.

        Parameters
        ----------
        path
            A file that `save` wrote. A damaged one, or one in a newer format, is a `ValueError`.

        Returns
        -------
        Tally
            The tally as it was saved.

        Examples
        --------
        >>> tally = pf.Tally()
        >>> tally.update([1, 2, 2])
        >>> tally.save("monday.tally")
        >>> pf.Tally.load("monday.tally")
        <Tally of 3 rows, 2 distinct>
        """
        tally = cls()
        with open(path, "rb") as file:
            tally.__setstate__(file.read(), repr(os.fspath(path)))
        return tally


def _aligned(
    layout: Layout, batches: list[Counted], to: Layout | None
) -> tuple[Layout, list[Counted]]:
    """The same rows, with the systems in the other layout's order if they are the same ones."""
    if not (to and to.systems and layout.systems and set(to.systems) == set(layout.systems)):
        return layout, batches
    first = sum(layout.widths[: layout.shared])
    own = (sum(layout.widths) - first) // len(layout.systems)
    starts = [first + own * layout.systems.index(name) for name in to.systems]
    order = [*range(first), *(start + i for start in starts for i in range(own))]
    moved = [([columns[i] for i in order], counts) for columns, counts in batches]
    return layout._replace(systems=to.systems), moved


def _checked_counts(counts: Any) -> Ints:
    values = as_numbers(counts, "counts")
    if (bad := (values < 0) | (values != np.rint(values))).any():
        row = bad.argmax()
        raise InputError(f"counts is {values[row]:g} at row {row}; pass whole numbers from 0 up.")
    if values.sum() > MOST_ROWS:
        raise InputError(f"counts add up to {values.sum():g}; a tally holds at most {MOST_ROWS:,}.")
    return values.astype(np.int64)
