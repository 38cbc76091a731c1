"""Files of any size, one at a time: reduced to their distinct rows, or left on Dask workers."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from puma_fast._app.request import Kinds, Request
from puma_fast._app.study.answers import COUNT, Answers, check_distinct, expanded, gather
from puma_fast._app.study.audit import audited, unlabelled
from puma_fast._app.study.study import Entry, Study, total
from puma_fast._base import Floats
from puma_fast._messages import InputError
from puma_fast._progress import progress_bar
from puma_fast.io._table import FileTable, open_table, scan_table

# A smaller file is read whole, which knows its line numbers.
_SMALL_BYTES = 1 << 20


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
    paths, work = _paths(request, client), partial(_distinct_rows, request=request, kinds=kinds)
    parts = map(work, paths) if client is None else (f.result() for f in client.map(work, paths))
    frames: list[pl.DataFrame] = []
    entries: list[Entry] = []
    with progress_bar("Reading", None) as bar:
        for done, (rows, audit) in enumerate(parts, 1):
            frames.append(rows)
            entries += audit
            # Merging once the new rows rival the old keeps the total cost near n log n.
            if len(frames) > 1 and (
                sum(map(len, frames[1:])) >= len(frames[0]) or done == len(paths)
            ):
                frames = [_merged(pl.concat(frames))]
            if bar:
                bar(done / len(paths))
    answers, rows = Answers(audit=_summed(entries)), frames[0].with_row_index("row")
    for place, system in enumerate(request.pred):
        answers.frames[system] = rows.select(pl.col("^(row|truth|count)$"), pred=f"pred{place}")
        answers.places[system] = lambda row: ", ".join(request.files)
    return audited(answers, request, kinds)


def partitioned(request: Request, kinds: Kinds, client: Any) -> tuple[list[Any], list[Entry]]:
    """Numbers as Dask arrays with a partition for each file: any truth, then each system's."""
    dask, da = import_module("dask"), import_module("dask.array")

    paths = _paths(request, client)
    surveys = client.gather(client.map(partial(_survey, request=request, kinds=kinds), paths))
    width = len(request.pred) + (kinds.truth is not None)
    read = dask.delayed(partial(_numbers, request=request, kinds=kinds))
    blocks = [
        da.from_delayed(read(path), (width, size), float)
        for path, (size, _) in zip(paths, surveys, strict=True)
    ]
    entries = _summed(entry for _, audit in surveys for entry in audit)
    return list(da.concatenate(blocks, axis=1)), entries


def _paths(request: Request, client: Any) -> list[str]:
    paths = expanded(request.files)
    check_distinct(paths)
    if client is None:
        return paths
    if not all(map(os.path.isfile, paths)):
        raise InputError("--scheduler needs files that every worker can open, not a pipe.")
    return list(map(os.path.abspath, paths))


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by(pl.exclude("count")).agg(pl.col("count").sum())


def _distinct_rows(path: str, request: Request, kinds: Kinds) -> tuple[pl.DataFrame, list[Entry]]:
    source = _counted(path, request) or open_table(path, request.columns, request.table)
    answers = gather({"": source}, request, kinds)
    first = next(iter(answers.frames.values()))
    if "truth" in first and first["truth"].has_nulls() and not request.skip_unlabelled:
        lacking = first.filter(pl.col("truth").is_null())
        raise unlabelled(source.place(lacking["row"][0]), request, total(lacking))
    own = {f"pred{k}": rows["pred"] for k, rows in enumerate(answers.frames.values())}
    count = pl.col("count") if "count" in first else pl.lit(1, pl.Int64)
    return _merged(first.select(pl.col("^truth$"), **own, count=count)), answers.audit


def _counted(path: str, request: Request) -> FileTable | None:
    """A large, clean file's distinct rows, streamed. Their places are looked up only on demand."""
    if request.table or not os.path.isfile(path) or os.path.getsize(path) < _SMALL_BYTES:
        return None
    if (scan := scan_table(path, request.columns)) is None:
        return None

    def place(row: int) -> str:
        same = [pl.nth(k).eq_missing(pl.lit(rows[row, k])) for k in range(rows.width - 1)]
        first = scan.select(pl.all_horizontal(same).arg_true().first()).collect(engine="streaming")
        return f"{path}, data row {first.item() + 1:,}"

    with suppress(pl.exceptions.PolarsError):
        counts = scan.group_by(pl.all()).agg(pl.len().cast(pl.Int64).alias(COUNT))
        rows = counts.collect(engine="streaming")
        return FileTable(path, rows, request.columns, [], [], place)
    return None


def _study(path: str, request: Request, kinds: Kinds) -> Study:
    source = open_table(path, request.columns, request.table)
    return audited(gather({"": source}, request, kinds), request, kinds)


def _survey(path: str, request: Request, kinds: Kinds) -> tuple[int, list[Entry]]:
    study = _study(path, request, kinds)
    return len(next(iter(study.answers.values()))), study.audit


def _numbers(path: str, request: Request, kinds: Kinds) -> Floats:
    frames = list(_study(path, request, kinds).answers.values())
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
