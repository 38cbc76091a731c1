"""From a batch to a table, by a family's `read` and the policy for missing predictions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Ints
from puma_fast._engine.cells import Column
from puma_fast._engine.facts import Reading
from puma_fast._engine.slices import WHOLE, Key
from puma_fast._inputs.arrays import as_array, as_weights, check_indexes, check_lengths, refuse_gaps
from puma_fast._inputs.labels import as_labels
from puma_fast._inputs.options import missing_note
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Note,
    argument,
    counted,
    keyword,
    naming,
    show,
)
from puma_fast._metrics.definition import Definition, Family, Rows, taken_by
from puma_fast._sources.groups import Groups, is_by
from puma_fast._sources.source import Batch
from puma_fast._sources.table import Table


class Slice(NamedTuple):
    readings: list[Reading]
    """One for each system."""
    table: Table | None
    """The rows that no system leaves out, if any are left."""


class Read(NamedTuple):
    """What was read of one batch."""

    readings: list[Reading]
    """Those of all its rows."""
    slices: dict[Key, Slice]


@dataclass(frozen=True)
class Reader:
    """Reads any batch for some metrics of one family. It counts, and leaves the notes for last."""

    definitions: Sequence[Definition]
    family: Family
    options: Mapping[str, Any]
    inferred: Sequence[Mapping[str, Any]] = ()
    """For each system, the options that were inferred from all of its rows."""

    @classmethod
    def of(
        cls, definitions: Sequence[Definition], arity: int, options: Mapping[str, Any]
    ) -> Reader:
        family = definitions[0].family.taking(arity)
        if arity != len(family.arguments):
            raise InputTypeError(
                f"{definitions[0].name} takes the data ({', '.join(family.names)}), but got "
                f"{counted(arity, 'argument')}. Options are passed by keyword."
            )
        return cls(definitions, family, options)

    def read(
        self, batch: Batch, limit: int | None = None, wanted: Collection[Key] | None = None
    ) -> Read:
        """All of the batch's slices, or the `wanted` ones. `limit` is that of `Table.merged`."""
        names = self.family.names
        with naming(batch.place):
            columns = [
                pair for own in batch.systems.values() for pair in zip(names, own, strict=True)
            ]
            check_indexes([*columns, *batch.design.items()])
        systems = [self._rows(batch, system) for system in range(len(batch.systems))]
        with naming(batch.place):
            design = _design_columns(batch.design)
            by = {name: column for name, column in batch.design.items() if is_by(name)}
            groups = Groups.of(by) if by else None
            if batch.design or len(systems) > 1:
                titles = (names[-1] if n is None else f"system {show(n)}" for n in batch.systems)
                lengths = {t: rows.columns[0] for t, rows in zip(titles, systems, strict=True)}
                check_lengths(lengths | design | ({"by": groups.places} if groups else {}))
        left_out = [self._left_out(rows) for rows in systems]
        excluded = _either(*left_out)
        kept = None if excluded is None else ~excluded
        for rows, own in zip(systems, left_out, strict=True):
            masks = {
                self.options.get("missing", "raise"): rows.missing,
                "excluded": rows.excluded,
                "with_others": excluded if own is None or excluded is None else excluded & ~own,
            }
            if "sample_weight" in design:
                positive = np.asarray(design["sample_weight"]) > 0
                masks["weighted"] = positive if kept is None else positive & kept
            rows.counts = {**rows.counts, **{n: m for n, m in masks.items() if m is not None}}
        readings = [rows.reading(batch.counts) for rows in systems]
        table = Table([rows.columns for rows in systems], design, batch.counts)
        if groups is None:
            merged = table.merged(kept, limit) if kept is None or kept.any() else None
            return Read(readings, {WHOLE: Slice(readings, merged)})
        each = zip(*(_by_slice(rows, groups, batch.counts) for rows in systems), strict=True)
        tables = table.split(*groups.rows(kept, wanted))
        slices = {
            key: Slice(list(own), part and part.merged(None, limit))
            for key, own, part in zip(groups.keys, each, tables, strict=True)
        }
        return Read(readings, slices)

    def _rows(self, batch: Batch, system: int) -> Rows:
        name, data = list(batch.systems.items())[system]
        options = taken_by(self.family.read, self.options)
        if self.inferred:
            options.update(self.inferred[system])
        with naming(place_of(name, batch.place)):
            rows = self.family.read([d.name for d in self.definitions], *data, **options)
            if rows.missing is not None:
                self._check_missing(rows.missing)
            if rows.objection and batch.place:
                rows.objection = f"In {batch.place}: {rows.objection}"
            if self.family.custom and batch.place is not None:
                self._check_row_by_row(data, rows)
        return rows

    def _check_missing(self, missing: Bools) -> None:
        policy = self.options.get("missing", "raise")
        unable = [
            d.name
            for d in self.definitions
            if not d.counts_missing
            and not (policy == "wrong" and d.missing_as_zero and d.family is self.family)
        ]
        if policy == "raise" or (policy == "wrong" and unable):
            remedy = f"pass {keyword('missing', 'drop')} to leave such rows out"
            if not unable:
                remedy += f", or {keyword('missing', 'wrong')} to count them as wrong"
            elif policy == "wrong":
                remedy = f"{unable[0]} has no way to count it as wrong, so {remedy}"
            refuse_gaps(missing, self.family.names[-1], remedy)

    def _check_row_by_row(self, data: Sequence[Any], rows: Rows) -> None:
        """Tallies and partitions never show a user's function the whole data."""
        half = len(rows.columns[0]) // 2
        if half and (rows.missing is None or not rows.missing[:half].all()):
            again = self.family.read([], *(as_array(column, "data")[:half] for column in data))
            if not np.allclose(np.array(again.columns), np.array(rows.columns)[:, :half], 1e-9, 0):
                raise InputError(
                    f"rows of {self.definitions[0].name!r} gives a row numbers that depend on "
                    "other rows, which a tally or a partition cannot provide; move that into "
                    "formula, or pass arrays."
                )

    def _left_out(self, rows: Rows) -> Bools | None:
        dropped = rows.missing if self.options.get("missing") == "drop" else None
        return _either(rows.excluded, dropped)


def _by_slice(rows: Rows, groups: Groups, repeats: Ints | None) -> list[Reading]:
    """A reading for each slice, with the counts that can be traced to its rows."""
    counts = {
        name: groups.totals(per_row, repeats)
        for name, per_row in rows.counts.items()
        if isinstance(per_row, np.ndarray)
    }
    names = rows.names or (None,) * len(rows.columns)
    return [
        Reading(names, Counter({name: own[place] for name, own in counts.items()}), {}, {})
        for place in range(len(groups.keys))
    ]


def place_of(system: str | None, place: str | None = None) -> str | None:
    """Where a message says that an error is, if that is not obvious."""
    places = [] if system is None else [f"system {show(system)}"]
    return " of ".join(places if place is None else [*places, place]) or None


def _design_columns(given: Mapping[str, Any]) -> dict[str, Column]:
    return {
        name: as_weights(data, may_be_zero=True)
        if name == "sample_weight"
        else as_labels(data, name)
        for name, data in given.items()
        if not is_by(name)
    }


def _either(*masks: Bools | None) -> Bools | None:
    present = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(present) if present else None


def notes_on(family: Family, reading: Reading, described: bool = True) -> list[Note]:
    """What there is to say about one system's rows, once all of them are read.

    A slice that has none left is not `described` by the family, which might refuse it.
    """
    notes = family.describe(reading) if described else []
    for policy in ("wrong", "drop"):
        if rows := reading.counts[policy]:
            notes.append(missing_note(rows, policy))
    if rows := reading.counts["with_others"]:
        text = f"{counted(rows, 'row')} dropped with another system's."
        notes.append(Note("dropped_with_others", text, rows=rows))
    return notes


def no_rows_error(family: Family, reading: Reading) -> InputError:
    if reading.counts["drop"] and not (reading.counts["excluded"] or reading.counts["with_others"]):
        predictions = argument(family.names[-1])
        return InputError(f"{predictions} is missing in every row, so none is left to score.")
    return InputError(f"No rows are left to score. {' '.join(reading.notes)}")
