"""Files of any size, one at a time: reduced to their distinct rows, or left on Dask workers."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import accumulate, groupby, islice
from typing import Any

import numpy as np
import polars as pl

from puma_fast._app.request import Kinds, Request
from puma_fast._app.study.answers import COUNT, check_distinct, expanded, gather
from puma_fast._app.study.audit import audited
from puma_fast._app.study.study import Entry, Study
from puma_fast._base import Floats
from puma_fast._messages import InputError
from puma_fast._progress import progress_bar
from puma_fast.io._parts import Part, by_name
from puma_fast.io._scan import Mapper, TableScan, scan_table
from puma_fast.io._table import FileTable, stacked

# Less is read whole, as the report reads it.
_SMALL_BYTES = 1 << 20
_FIRST = "\x00first"
"""The column that says in which row each distinct row first occurs."""


def can_stream(request: Request, kinds: Kinds) -> bool:
    """Whether a row can be scored without finding its id or cluster in the other rows."""
    joined = request.id or request.system or request.run or request.cluster or request.per_file
    simple = {*kinds} <= {None, "label", "number"} and not (request.response or request.qrels)
    return bool(request.pred) and simple and not joined


def is_large(request: Request) -> bool:
    """Small inputs take the report's way, so that both commands print the same interval."""
    return (
        sum(map(os.path.getsize, filter(os.path.isfile, expanded(request.files)))) >= _SMALL_BYTES
    )


def tallied(request: Request, kinds: Kinds, client: Any = None) -> Study:
    """A study of distinct rows with counts. With a Dask client, its workers read the files."""
    scan = _scan(request, client)
    # In the order of their first rows, they give the notes and errors that all the rows would.
    counted = _counted_parts(scan, _mapper(client))
    runs = [list(alike) for _, alike in groupby(scan.parts, key=lambda part: part.schema)]
    with closing(counted):
        tables = [_table(scan, run[0], _merged(islice(counted, len(run)))) for run in runs]
    source = stacked(scan.name, tables)
    source.notes, source.decimal = scan.notes, scan.decimal
    return audited(gather({"": source}, request, kinds), request, kinds)


def partitioned(request: Request, kinds: Kinds, client: Any) -> tuple[list[Any], list[Entry]]:
    """Numbers as Dask arrays with a partition for each file: any truth, then each system's."""
    dask, da = import_module("dask"), import_module("dask.array")

    scan, mapper = _scan(request, client), _mapper(client)
    lenient = set(request.pred) - {request.truth}
    named = [name for name in request.columns if name in (request.truth, *request.pred)]
    scan = scan.with_numbers(named, lenient, mapper)
    pieces = [piece for piece in scan.split() if piece.rows or not scan.rows]
    surveys = list(mapper(partial(_survey, request=request, kinds=kinds), pieces))
    width = len(request.pred) + (kinds.truth is not None)
    blocks = [
        da.from_delayed(
            dask.delayed(partial(_numbers, piece, request, kinds))(), (width, size), float
        )
        for piece, (size, _) in zip(pieces, surveys, strict=True)
    ]
    entries = [Entry("note", None, 0, note) for note in scan.notes]
    entries += _summed(entry for _, audit in surveys for entry in audit)
    return list(da.concatenate(blocks, axis=1)), entries


def _mapper(client: Any) -> Mapper:
    def on_workers(work: Any, items: Sequence[Any]) -> Iterator[Any]:
        return (future.result() for future in client.map(work, items, pure=False))

    return map if client is None else on_workers


def _scan(request: Request, client: Any) -> TableScan:
    check_distinct(request.files)
    paths = list(request.files)
    if client is not None:
        if not all(map(os.path.isfile, expanded(paths))):
            raise InputError("--scheduler needs files that every worker can open, not a pipe.")
        paths = list(map(os.path.abspath, expanded(paths)))
    return scan_table(paths, request.columns, request.table, _mapper(client))


def _counted_parts(scan: TableScan, mapper: Mapper) -> Generator[pl.DataFrame, None, None]:
    """Each file's distinct rows, whose first rows are numbered through all the files."""
    offsets = accumulate((part.rows for part in scan.parts), initial=0)
    with progress_bar("Reading", None) as bar:
        for done, rows in enumerate(mapper(_distinct_rows, scan.parts), 1):
            if bar:
                bar(done / len(scan.parts))
            yield rows.with_columns(pl.col(_FIRST) + next(offsets))


def _distinct_rows(part: Part) -> pl.DataFrame:
    def counted() -> Iterator[pl.DataFrame]:
        offset = 0
        for query in part.queries():
            rows = part.collect(_grouped(query.with_row_index(_FIRST), part.schema, pl.len()))
            yield rows.with_columns(pl.col(_FIRST) + offset)
            offset += int(rows[COUNT].sum())

    return _merged(counted())


def _grouped(rows: pl.LazyFrame, schema: pl.Schema, count: pl.Expr) -> pl.LazyFrame:
    keys = by_name(schema.names())
    # polars groups -0.0 as 0.0, but as labels they are spelled apart.
    floats = {
        f"\x00sign{place}": by_name([name])
        for place, (name, dtype) in enumerate(schema.items())
        if dtype.is_float()
    }
    signs = [(1 / cells < 0).alias(sign) for sign, cells in floats.items()]
    signed = [pl.when(sign).then(-cells.abs()).otherwise(cells) for sign, cells in floats.items()]
    totals = count.cast(pl.Int64).alias(COUNT), pl.col(_FIRST).min().cast(pl.Int64)
    return rows.group_by(keys, *signs).agg(totals).with_columns(signed).select(keys, COUNT, _FIRST)


def _merged(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    def merge() -> pl.DataFrame:
        if len(frames) == 1:
            return frames[0]
        schema = frames[0].drop(COUNT, _FIRST).schema
        return _grouped(pl.concat(frames).lazy(), schema, pl.col(COUNT).sum()).collect()

    frames: list[pl.DataFrame] = []
    for rows in batches:
        frames.append(rows)
        # Merging once the new rows rival the old keeps the total cost near n log n.
        if sum(map(len, frames[1:])) >= max(len(frames[0]), 1 << 16):
            frames = [merge()]
    return merge()


def _table(scan: TableScan, first: Part, rows: pl.DataFrame) -> FileTable:
    rows = rows.sort(_FIRST)
    places = rows[_FIRST]
    return FileTable(
        first.name, rows.drop(_FIRST), first.names, [], [], lambda row: scan.place(places[row])
    )


def _study(piece: TableScan, request: Request, kinds: Kinds) -> Study:
    (part,) = piece.parts
    source = FileTable(part.name, part.read(), part.names, [], [], part.place, marks=piece.marks)
    return audited(gather({"": source}, request, kinds), request, kinds)


def _survey(piece: TableScan, request: Request, kinds: Kinds) -> tuple[int, list[Entry]]:
    study = _study(piece, request, kinds)
    return len(next(iter(study.answers.values()))), study.audit


def _numbers(piece: TableScan, request: Request, kinds: Kinds) -> Floats:
    frames = list(_study(piece, request, kinds).answers.values())
    truth = [] if kinds.truth is None else [frames[0]["truth"]]
    return np.stack([column.to_numpy() for column in [*truth, *(rows["pred"] for rows in frames)]])


def _summed(entries: Iterable[Entry]) -> list[Entry]:
    """One entry for what several files had to say."""
    alike: dict[object, list[Entry]] = {}
    for entry in entries:
        alike.setdefault((entry.kind, entry.system) if entry.count else entry, []).append(entry)
    summed = []
    for first, *rest in alike.values():
        if more := sum(entry.count for entry in rest):
            text = f"{first.text} Other files have {more:,} more."
            first = replace(first, count=first.count + more, text=text)
        summed.append(first)
    return summed
