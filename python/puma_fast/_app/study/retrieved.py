"""Retrieved ids that are judged ones in another spelling, such as 7.0 for 7."""

from __future__ import annotations

import json
from typing import Any

import polars as pl

from puma_fast._app.study.labels import number_in, only_ones
from puma_fast._app.study.study import Entry
from puma_fast._messages import counted, show

# In JSON text, a number that is not in plain digits. Without one, equal numbers are equal texts.
_ODD_NUMBER = r'"(?:[+-]?[0-9]*[.,eE][0-9eE+-]*|\+[0-9]+)"'


def match_numbers(frames: dict[str, pl.DataFrame], audit: list[Entry]) -> None:
    """An id that is judged as it is spelled stays, and so does one that equals several."""
    columns = (rows[name] for rows in frames.values() for name in ("truth", "pred"))
    if not any(column.str.contains(_ODD_NUMBER).any() for column in columns):
        return
    cells = pl.concat(rows["truth"] for rows in frames.values()).drop_nulls().unique()
    judged = {one for cell in cells for one in json.loads(cell) if isinstance(one, str)}
    by_number = only_ones((number_in(one), one) for one in judged)
    for system, rows in frames.items():
        changes: list[tuple[str, str]] = []
        texts = [cell and _matched(cell, judged, by_number, changes) for cell in rows["pred"]]
        if changes:
            frames[system] = rows.with_columns(pred=pl.Series(texts, dtype=pl.String))
            text = (
                f"{counted(len(changes), 'id')} matched to a judged one of the same number, such "
                f"as {show(changes[0][0])} to {show(changes[0][1])}."
            )
            audit.append(Entry("normalised", system, len(changes), text))


def _matched(
    cell: str, judged: set[str], by_number: dict[Any, str], changes: list[tuple[str, str]]
) -> str:
    entry = json.loads(cell)
    ids = list(entry)
    for place, one in enumerate(ids):
        equal = isinstance(one, str) and one not in judged and by_number.get(number_in(one))
        if equal and equal not in ids:
            changes.append((one, equal))
            ids[place] = equal
    return json.dumps(
        ids if isinstance(entry, list) else dict(zip(ids, entry.values(), strict=True))
    )
