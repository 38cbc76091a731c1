"""Dask columns, reduced where they lie: to a tally if their distinct rows are few enough."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from puma_fast._engine.cells import merge_rows
from puma_fast._inputs.arrays import check_indexes, check_lengths, is_partitioned
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import InputError, InputTypeError, counted, show
from puma_fast._sources.data import Given, naming
from puma_fast._sources.tally_columns import (
    Batch,
    check_kinds,
    merge_batches,
    to_arguments,
    to_columns,
)

_FAN_IN = 8


class TooManyRowsError(InputError):
    """The distinct rows exceed the limit that was set for a tally."""


@dataclass
class Partitions:
    """A call's Dask columns, of which a shared one is kept once."""

    names: list[str]
    """What messages call each column."""
    columns: list[Any]
    systems: dict[str | None, list[int]]
    extras: dict[str, int]
    """Both give places among the columns."""

    @classmethod
    def of(cls, given: Given, arguments: Sequence[str]) -> Partitions:
        columns: dict[int, tuple[str, Any]] = {}

        def place(name: str, column: Any) -> int:
            if not is_partitioned(column):
                raise InputTypeError(
                    f"{name} is a {type(column).__name__}, but other columns are Dask's; "
                    "make them all Dask columns, or compute them all."
                )
            columns.setdefault(id(column), (name, column))
            return list(columns).index(id(column))

        names = [*arguments, *(f"data[{i}]" for i in range(len(arguments), given.arity))]
        systems = {
            system: [
                place(f"{name} of {show(system)}" if number else name, column)
                for name, column in zip(names, data, strict=False)
            ]
            for number, (system, data) in enumerate(given.systems.items())
        }
        extras = {name: place(name, column) for name, column in given.extras.items()}
        names, collections = map(list, zip(*columns.values(), strict=True))
        collections = [_chunked_like(column, collections[0]) for column in collections]
        for name, column in zip(names, collections, strict=True):
            if column.npartitions != collections[0].npartitions:
                raise InputError(
                    f"{names[0]} has {counted(collections[0].npartitions, 'partition')} but {name} "
                    f"has {column.npartitions:,}; take them from one DataFrame, or repartition."
                )
        return cls(names, collections, systems, extras)

    def given(self, columns: Sequence[Any], counts: Any = None) -> Given:
        systems = {name: [columns[i] for i in places] for name, places in self.systems.items()}
        return Given(systems, {name: columns[i] for name, i in self.extras.items()}, counts)

    def without_data(self) -> Partitions:
        """The layout alone, which is all that a task should carry."""
        return Partitions(self.names, [], self.systems, self.extras)

    def only(self, column: int) -> Partitions:
        return Partitions([self.names[column]], [self.columns[column]], {None: [0]}, {})

    def each(self, work: Callable[..., Any]) -> list[Any]:
        """Per partition, a delayed `work(columns by name, index)`, which is None if it is empty."""
        from dask.delayed import delayed

        names = self.names

        def run(*pieces: Any, partition_info: Any) -> Any:
            index, named = partition_info["number"], dict(zip(names, pieces, strict=True))
            # Dask already runs a task on every core.
            with naming(f"partition {index}"), using_threads(1), np.errstate(all="ignore"):
                check_lengths(named)
                check_indexes(named.items())
                return work(named, index) if len(pieces[0]) else None

        if not any(hasattr(column, "chunks") for column in self.columns):
            map_partitions = import_module("dask.dataframe").map_partitions
            # Dask fuses this with the reading, so rows are used on the worker that read them.
            options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
            return list(map_partitions(run, *self.columns, **options).to_delayed())
        pieces = (
            c.to_delayed().ravel() if hasattr(c, "chunks") else c.to_delayed() for c in self.columns
        )
        rows = enumerate(zip(*pieces, strict=True))
        return [delayed(run)(*row, partition_info={"number": index}) for index, row in rows]

    def tally(self, limit: int) -> Given:
        """The distinct rows with counts. The first partition goes alone, to refuse early."""
        tasks = self.each(lambda named, index: _tally(named, limit))
        tasks[0] = tasks[0].compute()
        _merge(tasks[:1], limit)
        found = tree(lambda *parts: _merge(parts, limit), tasks).compute()
        if found is None:
            raise InputError(f"{self.names[0]} is empty; pass at least one item.")
        columns, counts = found.batch
        return self.given(to_arguments(columns, found.widths), counts)


def _chunked_like(column: Any, first: Any) -> Any:
    """An array cut by rows alone, at the same places as the first column if that is one too."""
    if not hasattr(column, "chunks"):
        return column
    rows = column.chunks[0]
    if hasattr(first, "chunks") and column.shape[0] == first.shape[0]:
        rows = first.chunks[0]
    chunks = (rows, *((size,) for size in column.shape[1:]))
    return column if chunks == column.chunks else column.rechunk(chunks)


def tree(combine: Callable[..., Any], tasks: list[Any]) -> Any:
    """Combine in a fixed order, so that the workers cannot change a bit of the result."""
    from dask.delayed import delayed

    while True:
        tasks = [delayed(combine)(*tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        if len(tasks) == 1:
            return tasks[0]


class _Tallied:
    """A plain class, because Dask would search a tuple or dataclass for tasks."""

    def __init__(self, batch: Batch, widths: list[int]) -> None:
        self.batch, self.widths = batch, widths


def _tally(named: Mapping[str, Any], limit: int) -> _Tallied:
    """With no widths if there are too many rows: Dask would log an exception as a failure."""
    tables = [to_columns(column, name) for name, column in named.items()]
    columns, counts = merge_rows([column for table in tables for column in table], limit=limit)
    if counts is None:
        return _Tallied(([], np.zeros(0, np.int64)), [])
    return _Tallied((columns, counts), list(map(len, tables)))


def _merge(parts: Sequence[_Tallied | None], limit: int) -> _Tallied | None:
    found = [part for part in parts if part is not None]
    if not found:
        return None
    if not all(part.widths for part in found):
        raise TooManyRowsError(f"there are over {limit:,} distinct rows")
    batches = [part.batch for part in found]
    check_kinds(batches)
    batch = merge_batches(batches)
    if len(batch[1]) > limit:
        raise TooManyRowsError(f"there are over {limit:,} distinct rows")
    return _Tallied(batch, found[0].widths)
