"""One record for each system, whose lists hold all of its items, as rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import polars as pl

from puma_fast._app.request import Kinds, Request
from puma_fast._app.study import cells
from puma_fast._app.vocabulary import how_to_set
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._parts import series_of
from puma_fast.io._table import FileTable

_POSITION = "position in the lists"


def unrolled(
    sources: dict[str, FileTable], request: Request, kinds: Kinds
) -> tuple[dict[str, FileTable], Request]:
    """With a row for each item. Without ids, systems are joined by their lists' positions."""
    if not all(_is_rolled(source, request, kinds) for source in sources.values()):
        return sources, request
    joined = request.system or request.run or (len(sources) > 1 and not request.truth_file)
    if request.id is None and joined:
        request = replace(request, id=_POSITION)
    return {name: _as_rows(source) for name, source in sources.items()}, request


def doubts(first: pl.Series, rows: int, request: Request) -> list[str]:
    """A note if labels are lists that are longer than the table. `first` starts their column."""
    length = first.list.len().first() if isinstance(first.dtype, pl.List) else None
    if request.id or request.system or not isinstance(length, int) or length <= rows:
        return []
    return [
        f"Each of the {rows:,} rows is one item with several labels. If a row lists all the items "
        f"of a system, pass {how_to_set('system')} or {how_to_set('per_file', True)}."
    ]


def _is_rolled(source: FileTable, request: Request, kinds: Kinds) -> bool:
    """A row of lists is no item if its id is a list too, or if it is all that its system has."""
    answers = source.frame[source.column((request.pred or request.response)[0])]
    if request.id is not None:
        ids = source.frame[source.column(request.id)]
        return cells.holds_lists(ids.head(100)) and cells.holds_lists(answers)
    keys = [source.frame[source.column(name)] for name in (*request.system, request.run) if name]
    systems = pl.DataFrame({key.name: key for key in keys}).n_unique() if keys else 1
    if len(answers) != systems or not cells.holds_lists(answers):
        return False
    # Where one item's answer is a list, those of all items are a list of lists.
    first = cells.values(source, answers.name)[0]
    is_flat = not (isinstance(first, list) and any(isinstance(one, list | dict) for one in first))
    return not (is_flat and (kinds.pred in ("ids", "json") or request.counts_samples))


def _as_rows(source: FileTable) -> FileTable:
    names = source.frame.columns
    listed = [name for name in names if cells.holds_lists(source.frame[name])]
    lists = {name: cells.values(source, name) for name in listed}
    sizes = [_size(source, row, lists) for row in range(len(source.frame))]
    rows = [row for row, size in enumerate(sizes) for _ in range(size)]
    positions = [position for size in sizes for position in range(1, size + 1)]
    columns = {name: source.frame[name].gather(pl.Series(rows, dtype=pl.Int64)) for name in names}
    for name, own in lists.items():
        columns[name] = series_of([one for cell in own for one in cell])
    note = f"Read the lists in {show_some(listed)} as {counted(len(rows), 'row')}, one an item."
    return replace(
        source,
        frame=pl.DataFrame(columns | {_POSITION: pl.Series(positions, dtype=pl.Int64)}),
        notes=[*source.notes, note],
        place=lambda row: f"{source.place(rows[row])}, position {positions[row]}",
    )


def _size(source: FileTable, row: int, lists: dict[str, list[Any]]) -> int:
    sizes = {
        name: len(own[row]) if isinstance(own[row], list) else 0 for name, own in lists.items()
    }
    if len(set(sizes.values())) > 1 or 0 in sizes.values():
        each = ", ".join(f"{show(name)} has {size:,}" for name, size in sizes.items())
        raise InputError(
            f"{source.place(row)}: each list needs one entry for each item, but {each}."
        )
    return max(sizes.values())
