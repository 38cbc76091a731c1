"""The `by` columns of a batch, as a slice for each row."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._engine.slices import Key
from puma_fast._inputs.arrays import as_column, check_lengths, library
from puma_fast._inputs.labels import Labels, check_one_kind, labels_with_gaps


def by_names(count: int) -> list[str]:
    """What so many `by` columns are called in a batch's design, and in messages."""
    return ["by"] if count == 1 else [f"by[{place}]" for place in range(count)]


def is_by(name: str) -> bool:
    return name.partition("[")[0] == "by"


class Groups(NamedTuple):
    keys: list[Key]
    places: Ints
    """The place of each row's key among them."""

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Groups:
        encoded = {name: _encoded(column, name) for name, column in columns.items()}
        check_lengths({name: places for name, (_, places) in encoded.items()})
        (values, places), *others = encoded.values()
        keys: list[Key] = [(value,) for value in values]
        for values, own in others:
            present, places = Labels(places * len(values) + own).distinct_codes()
            pairs = (divmod(code, len(values)) for code in present.tolist())
            keys = [(*keys[before], values[last]) for before, last in pairs]
        return cls(keys, places)

    def totals(self, per_row: Array, repeats: Ints | None) -> list[int]:
        """For each slice, how many of something its rows have, which occur `repeats` times."""
        weights = per_row if repeats is None else per_row * repeats
        totals: list[int] = np.bincount(self.places, weights, len(self.keys)).astype(int).tolist()
        return totals

    def rows(self, kept: Bools | None, wanted: Collection[Key] | None) -> tuple[Ints, list[int]]:
        """The kept rows of the wanted slices, by slice and then in order; and each slice's end."""
        if wanted is not None:
            chosen = np.array([key in wanted for key in self.keys])[self.places]
            kept = chosen if kept is None else kept & chosen
        places = self.places if kept is None else self.places[kept]
        # Up to 16 bits, NumPy's stable sort is a radix sort.
        order = places.astype(np.min_scalar_type(len(self.keys))).argsort(kind="stable")
        ends = np.bincount(places, minlength=len(self.keys)).cumsum().tolist()
        return order if kept is None else np.flatnonzero(kept)[order], ends


def _encoded(column: Any, name: str) -> tuple[list[Any], Ints]:
    """The distinct values, with None for a missing one, and each row's place among them."""
    declared = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    if declared.startswith(("date", "timestamp", "timedelta", "duration")):
        times = as_column(column, name)
        if times.dtype.kind in "mM":
            present, places = Labels(times.astype(np.int64)).distinct_codes()
            gaps = np.isnat(present.astype(times.dtype)).tolist()
            return _as_stored(column, places, gaps), places
    values, places = labels_with_gaps(column, name).distinct()
    if None in values and declared.startswith(("int", "uint")):
        # Beside a null, integers were read as floats.
        values = [value if value is None else int(value) for value in values]
    return values, places


def _as_stored(column: Any, places: Ints, gaps: Sequence[bool]) -> list[Any]:
    """The distinct times as the column's own library gives them, so that they keep their zone."""
    rows = np.empty(len(gaps), np.int64)
    rows[places] = np.arange(len(places))
    if library(column) == "polars":
        values = column.alias("").gather(rows).to_list()
    elif library(column) == "pyarrow":
        values = column.take(rows).to_pylist()
    elif library(column) == "pandas":
        values = column.take(rows).tolist()
    else:
        times = as_column(column, "by")[rows]
        # Python has no type for nanoseconds, so NumPy would give plain integers.
        micro = times.astype(f"{times.dtype.kind}8[us]")
        fine = np.datetime_data(times.dtype)[0] in ("ns", "ps", "fs", "as")
        values = (micro if fine else times).tolist()
        if len(set(values)) < len(values):
            values = list(times)
    return [None if gap else value for value, gap in zip(values, gaps, strict=True)]


def in_order(keys: Collection[Key]) -> list[Key]:
    """Sorted, with a missing value after all others."""
    for name, values in zip(by_names(len(next(iter(keys)))), zip(*keys, strict=True), strict=True):
        check_one_kind([value for value in values if value is not None], name)
    return sorted(keys, key=lambda key: [(value is None, value) for value in key])
