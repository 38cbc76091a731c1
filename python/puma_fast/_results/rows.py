"""A result as rows, one for each number that it estimates. Frames and tables both start here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from puma_fast._messages import Note
from puma_fast._results.base import APPROXIMATE

NAMING = ("metric", "system", "first", "second", "label")
NUMBERS = ("estimate", "difference", "low", "high", "pvalue", "adjusted_pvalue")
TIDY = (*NAMING, *NUMBERS, "n", "method", "notes")
"""A frame's columns after those of `by`, in order. It has the ones that its rows have."""

SHORTCUT = Note("approximate", f"The interval is from {APPROXIMATE}.")


class Row(NamedTuple):
    by: Mapping[str, Any]
    """Its slice's key, by column."""
    cells: Mapping[str, Any]
    """Its values in the tidy columns, and some more that only tables show."""

    def having(self, **cells: Any) -> Row:
        return Row(self.by, {**self.cells, **cells})

    @property
    def notes(self) -> Sequence[Note]:
        notes: Sequence[Note] = self.cells.get("notes", ())
        return notes

    @property
    def notes_by_system(self) -> Mapping[str, Sequence[Note]]:
        """For a difference, those on its two systems' scores."""
        notes: Mapping[str, Sequence[Note]] = self.cells.get("notes_by_system", {})
        return notes


def rows_by_label(
    labels: Sequence[Any] | None, per_label: Mapping[str, Any], **shared: Any
) -> list[Row]:
    """One row or, if the values of `per_label` are arrays, one for each label."""
    first = next(iter(per_label.values()))
    if np.ndim(first) == 0:
        return [Row({}, {**shared, **per_label})]
    columns = {"label": labels or range(len(first)), **per_label}
    return [
        Row({}, {**shared, **dict(zip(columns, values, strict=True))})
        for values in zip(*columns.values(), strict=True)
    ]


def with_exactness(notes: Iterable[Note], exact: bool) -> list[Note]:
    """A row has no column for `exact`, so its notes say if it is not."""
    return [*notes] if exact else [*notes, SHORTCUT]


def with_notes_on_the_whole(rows: Sequence[Row], notes: Sequence[Note]) -> list[Row]:
    """Give every row those of the notes that are of a kind which none of them has."""
    lists = (own for row in rows for own in (row.notes, *row.notes_by_system.values()))
    codes = {note.code for own in lists for note in own}
    new = [note for note in notes if note.code not in codes]
    return [row.having(notes=[*row.notes, *new]) for row in rows]


def by_columns(names: Iterable[object]) -> list[str]:
    """What the `by` columns are called beside the tidy ones. None is an unnamed column."""
    columns: list[str] = []
    for name in names:
        wanted = "slice" if name in (None, "") else f"by_{name}" if name in TIDY else str(name)
        column, copies = wanted, 1
        while column in columns:
            copies += 1
            column = f"{wanted}_{copies}"
        columns.append(column)
    return columns


def columns_of(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """The tidy columns, with None where a row has no value."""
    present = {name for row in rows for name in row.cells}
    columns = {name: [row.by[name] for row in rows] for name in (rows[0].by if rows else ())}
    for name in filter(present.__contains__, TIDY):
        columns[name] = [row.cells.get(name) for row in rows]
    if "notes" in columns:
        columns["notes"] = list(map(_notes_as_text, rows))
    return columns


def _notes_as_text(row: Row) -> str:
    concerned: dict[Note, list[str]] = {}
    for system, notes in row.notes_by_system.items():
        for note in notes:
            concerned.setdefault(note, []).append(system)
    on_systems = (f"{', '.join(systems)}: {note}" for note, systems in concerned.items())
    return " ".join([*on_systems, *row.notes])
