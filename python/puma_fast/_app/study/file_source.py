"""The systems' rows in wide files, as a source for the library."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import polars as pl

from puma_fast._app.study.labels import Changes, respelled
from puma_fast._app.study.pieces import COUNT, TRUTH, Piece, Survey
from puma_fast._app.vocabulary import wording
from puma_fast._messages import speaking
from puma_fast._progress import progress_bar
from puma_fast._sources.source import Batch, Source, merge_in_order
from puma_fast.io import _parts
from puma_fast.io._scan import Mapper

T = TypeVar("T")


class _Task(NamedTuple):
    piece: Piece
    held: list[pl.DataFrame] | None
    """Its batches, unless they must be read again."""
    first: int
    """The number of its first batch."""


class FileSource(Source):
    """`columns` are the keys of the metric's data, each with the changes to its labels.

    `design` has the key of each of the library's other columns, such as `by`.
    `gathered` says that the library will join all the rows, so that cutting held ones is no use.
    `systems` has the keys of each system's data, and None for the name of a lone one.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        surveys: Sequence[Survey],
        columns: dict[str, Changes],
        design: dict[str, str],
        mapper: Mapper,
        gathered: bool,
        systems: dict[str | None, list[str]],
    ) -> None:
        self._keys, self.systems = systems, list(systems)
        self._tasks: list[_Task] = []
        self._batches = 0
        for piece, (_, length, rows) in zip(pieces, surveys, strict=True):
            if length:
                step = length if gathered and rows is not None else _parts.BATCH_ROWS
                held = None if rows is None else list(rows.iter_slices(step))
                self._tasks.append(_Task(piece, held, self._batches))
                self._batches += -(-length // step)
        self.batched = self._batches > 1
        self._mapper = mapper if any(task.held is None for task in self._tasks) else map
        self._columns, self.arity = columns, len(systems[self.systems[0]])
        self._design = self.design = design
        self.by = [design["by"].removeprefix("by:")] if "by" in design else []

    def reduce(self, work: Callable[[Batch], T | None], merge: Callable[[list[T]], T]) -> T | None:
        run = partial(_worked, work, self._columns, self._keys, self._design)
        # Here each result is merged as it comes. A worker sends those of a piece together.
        per_piece = self._mapper(run if self._mapper is map else lambda t: [*run(t)], self._tasks)
        with progress_bar("Scoring", None) as bar:

            def results() -> Iterator[T | None]:
                for done, result in enumerate(chain.from_iterable(per_piece), 1):
                    if bar:
                        bar(done / self._batches)
                    yield result

            merged: T | None = merge_in_order(results(), merge)
        return merged


def _worked(
    work: Callable[[Batch], T | None],
    columns: dict[str, Changes],
    systems: dict[str | None, list[str]],
    design: dict[str, str],
    task: _Task,
) -> Iterator[T | None]:
    piece, held, first = task
    offset = 0
    for number, rows in enumerate(piece.batches() if held is None else held, first):
        data = pl.DataFrame(respelled(rows[key], changes) for key, changes in columns.items())
        kept = _labelled(data[TRUTH]) if TRUTH in data else None
        place = None if piece.merges else partial(_place, piece, offset, kept)
        offset += len(rows)
        data = data.with_columns(rows[key] for key in design.values())
        if piece.merges:
            data = data.with_columns(rows[COUNT])
        if kept is not None:
            data = data.filter(kept)
        counts = data[COUNT].to_numpy() if piece.merges else None
        others = {name: data[key] for name, key in design.items()}
        own = {name: [data[key] for key in keys] for name, keys in systems.items()}
        batch = Batch(own, others, counts, number=number)
        with speaking(replace(wording(), place=place)):
            result = work(batch) if len(data) else None
        yield result


def _labelled(truths: pl.Series) -> pl.Series | None:
    """The rows that have a true value, unless all do. Held numbers have NaN for a gap."""
    given = truths.is_not_null()
    if truths.dtype.is_float():
        given &= truths.is_not_nan()
    return None if given.all() else given


def _place(piece: Piece, offset: int, kept: pl.Series | None, index: int) -> str:
    return piece.scan.place(offset + (index if kept is None else kept.arg_true()[index]))
