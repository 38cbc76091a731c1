"""Dask columns as a source: each partition is a batch, worked on where it lies."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Generic, TypeVar

import numpy as np

from puma_fast._inputs.arrays import check_lengths, is_partitioned
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import (
    InputError,
    InputTypeError,
    counted,
    naming,
    show,
    speaking,
    vocabulary,
)
from puma_fast._sources.source import Batch, Source, merge_in_order

T = TypeVar("T")
Piece = TypeVar("Piece")

# So many distinct rows take about 100 MB for two columns.
MOST_CELLS = 4_000_000


class Sealed(Generic[T]):
    """Keeps Dask from searching a value for tasks, or taking it for a part of a frame."""

    def __init__(self, content: T) -> None:
        self.content = content

    def __getstate__(self) -> bytes:
        # Under protocol 5 arrays arrive as views of the message, and misaligned for the kernels.
        state: bytes = import_module("cloudpickle").dumps(self.content, protocol=4)
        return state

    def __setstate__(self, state: bytes) -> None:
        self.content = pickle.loads(state)


class Partitions(Source):
    """A call's Dask columns, of which one that systems share is computed once."""

    def __init__(self, given: Batch, arguments: Sequence[str]) -> None:
        self.systems, self.arity, self.design = list(given.systems), given.arity, list(given.design)
        self.most_cells = MOST_CELLS
        self._names: list[str] = []
        self._columns: list[Any] = []
        names = [*arguments, *(f"data[{i}]" for i in range(len(arguments), given.arity))]
        self._places = Batch(
            {
                system: [
                    self._place(f"{name} of {show(system)}" if number else name, column)
                    for name, column in zip(names, data, strict=False)
                ]
                for number, (system, data) in enumerate(given.systems.items())
            },
            {name: self._place(name, column) for name, column in given.design.items()},
        )
        first = self._columns[0]
        self._columns = [_chunked_like(column, first) for column in self._columns]
        self.batches = partitions = self._columns[0].npartitions
        for name, column in zip(self._names, self._columns, strict=True):
            if column.npartitions != partitions:
                raise InputError(
                    f"{self._names[0]} has {counted(partitions, 'partition')} but {name} has "
                    f"{column.npartitions:,}; take them from one DataFrame, or repartition."
                )

    def _place(self, name: str, column: Any) -> int:
        """The column's place among the distinct ones, to which a new one is added."""
        if not is_partitioned(column):
            raise InputTypeError(
                f"{name} is a {type(column).__name__}, but other columns are Dask's; "
                "make them all Dask columns, or compute them all."
            )
        for place, known in enumerate(self._columns):
            if known is column:
                return place
        self._names.append(name)
        self._columns.append(column)
        return len(self._columns) - 1

    def reduce(self, work: Callable[[Batch], T | None], merge: Callable[[list[T]], T]) -> T | None:
        return _computed(self._on_batches(work), merge)

    def shuffle(
        self,
        split: Callable[[Batch], list[Piece] | None],
        tasks: int,
        work: Callable[[int, list[Piece]], T | None],
        merge: Callable[[list[T]], T],
    ) -> T | None:
        delayed, frames = import_module("dask").delayed, import_module("dask.dataframe")
        packed = [
            delayed(_packed)(pieces, number, tasks)
            for number, pieces in enumerate(self._on_batches(split))
        ]
        frame = frames.from_delayed(packed, meta=_packed(None, 0, 0), verify_meta=False)
        # By itself Dask picks a shuffle that needs workers whenever a client exists, even if the
        # active scheduler is a local one.
        on_workers = hasattr(import_module("dask.base").get_scheduler(), "__self__")
        method = None if on_workers else "disk"
        # Given divisions, Dask samples nothing, and no two tasks share a partition.
        frame = frame.set_index("task", divisions=list(range(tasks + 1)), shuffle_method=method)
        sealed_work, words, batches = Sealed(work), vocabulary(), len(packed)

        def on_pieces(received: Any, number: int) -> Sealed[T] | None:
            # The shuffle keeps no order, and the order of a sum changes its last bits.
            order = np.argsort(received["batch"].to_numpy())
            if not np.array_equal(received["batch"].to_numpy()[order], np.arange(batches)):
                raise RuntimeError("Dask's shuffle lost or repeated some data; try again.")
            pieces = map(pickle.loads, received["piece"].to_numpy(object)[order])
            with _in_task(words):
                result = sealed_work.content(number, [p for p in pieces if p is not None])
            return None if result is None else Sealed(result)

        results = map(delayed(on_pieces), frame.to_delayed(), range(tasks))
        return _computed(list(results), merge)

    def _on_batches(self, work: Callable[[Batch], T | None]) -> list[Any]:
        """A task for each partition, whose result is sealed unless it is None."""
        # A task carries these, and not the source with its whole graph.
        names, places, words, sealed_work = self._names, self._places, vocabulary(), Sealed(work)

        def on_partition(*pieces: Any, partition_info: Any) -> Sealed[T] | None:
            number = partition_info["number"]
            batch = Batch(
                {name: [pieces[i] for i in own] for name, own in places.systems.items()},
                {name: pieces[i] for name, i in places.design.items()},
                place=f"partition {number}",
                number=number,
            )
            with _in_task(words):
                with naming(batch.place):
                    check_lengths(dict(zip(names, pieces, strict=True)))
                result = sealed_work.content(batch) if len(pieces[0]) else None
            return None if result is None else Sealed(result)

        return self._tasks(on_partition)

    def _tasks(self, run: Callable[..., Any]) -> list[Any]:
        columns = self._columns
        if not any(hasattr(column, "chunks") for column in columns):
            map_partitions = import_module("dask.dataframe").map_partitions
            # Dask fuses this with the reading, so rows are used on the worker that read them.
            options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
            # Its tuning would join Parquet partitions, and multiply the memory that a task needs.
            with import_module("dask").config.set({"optimization.tune.active": False}):
                return list(map_partitions(run, *columns, **options).to_delayed())
        pieces = (
            c.to_delayed().ravel() if hasattr(c, "chunks") else c.to_delayed() for c in columns
        )
        task, rows = import_module("dask").delayed(run), enumerate(zip(*pieces, strict=True))
        return [task(*row, partition_info={"number": number}) for number, row in rows]


@contextmanager
def _in_task(words: Any) -> Iterator[None]:
    # Dask already runs a task on every core.
    with speaking(words), using_threads(1), np.errstate(all="ignore"):
        yield


def _computed(tasks: list[Any], merge: Callable[[list[T]], T]) -> T | None:
    sealed_merge, words = Sealed(merge), vocabulary()

    def on_results(results: list[Sealed[T]]) -> Sealed[T]:
        with _in_task(words):
            return Sealed(sealed_merge.content([result.content for result in results]))

    sealed = merge_in_order(tasks, on_results, import_module("dask").delayed).compute()
    return None if sealed is None else sealed.content


def _packed(pieces: Sealed[list[Any]] | None, batch: int, tasks: int) -> Any:
    """A frame with a row for each task, which holds its piece of one batch."""
    pandas, arrow = import_module("pandas"), import_module("pyarrow")
    pickled = [pickle.dumps(p, protocol=4) for p in (pieces.content if pieces else [None] * tasks)]
    # Dask would take a column of Python objects for text.
    column = pandas.arrays.ArrowExtensionArray(arrow.array(pickled, arrow.large_binary()))
    return pandas.DataFrame({"task": np.arange(tasks), "batch": batch, "piece": column})


def _chunked_like(column: Any, first: Any) -> Any:
    """An array cut by rows alone, at the same places as the first column if that is one too."""
    if not hasattr(column, "chunks"):
        return column
    rows = column.chunks[0]
    if hasattr(first, "chunks") and column.shape[0] == first.shape[0]:
        rows = first.chunks[0]
    chunks = (rows, *((size,) for size in column.shape[1:]))
    return column if chunks == column.chunks else column.rechunk(chunks)
