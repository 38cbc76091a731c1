"""`data=`: from the names of a frame's columns to the columns. It imports no frame library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array
from puma_fast._inputs.arrays import (
    as_column,
    check_lengths,
    from_arrow,
    is_arrow_only,
    is_partitioned,
    library,
    rereadable,
)
from puma_fast._messages import InputError, InputTypeError, nearest, show, show_some


def column_names(frame: Any) -> list[Any] | None:
    """None for anything but a frame or a dict of columns."""
    if isinstance(frame, Mapping):
        return list(frame)
    if isinstance(frame, np.ndarray):
        return list(frame.dtype.names) if frame.dtype.names else None
    # The type is asked, as a pandas Series has its index labels for attributes.
    if library(frame) == "polars" and hasattr(type(frame), "collect_schema"):
        return list(frame.collect_schema())
    if hasattr(type(frame), "column_names"):
        return list(frame.column_names)
    if hasattr(type(frame), "columns") and getattr(frame, "ndim", 2) == 2:
        return list(frame.columns)
    return None


def is_names(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, str) for v in value)


def names_in(value: Any) -> Iterator[str]:
    """The strings that could name a column, in arguments of any form."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for one in value.values() if isinstance(value, dict) else value:
            yield from names_in(one)


class Frame:
    """The caller's `data`. A name gives the same object each time, which is then read once."""

    def __init__(self, data: Any, wanted: Iterator[str]) -> None:
        """Of a lazy frame, only those of the `wanted` columns that it has are computed."""
        data = from_arrow(data) if is_arrow_only(data) else data
        if (names := column_names(data)) is None:
            raise InputTypeError(
                f"data is the {type(data).__name__} {show(data)}; pass a pandas, polars, Arrow or "
                "Dask frame, or a dict of columns."
            )
        if library(data) == "polars" and hasattr(data, "collect"):
            import polars as pl

            # By place, as polars would take a name such as "^a$" for a pattern.
            used = set(wanted)
            data = data.select(
                pl.nth([k for k, name in enumerate(names) if name in used])
            ).collect()
        self._data, self._names, self._columns = data, names, dict[str, Any]()

    def column(self, value: Any, argument: str) -> Any:
        """The column that a string names. Anything else is a column already."""
        if not isinstance(value, str):
            return value
        if value not in self._columns:
            self._check(value, argument)
            (self._columns[value],) = rereadable([self._data[value]])
        return self._columns[value]

    def table(self, value: Any, argument: str) -> Any:
        """The same, and for a list of names the table of those columns."""
        if not is_names(value):
            return self.column(value, argument)
        columns = {name: self.column(name, argument) for name in value}
        if len(columns) < len(value):
            raise InputError(f"{argument} repeats a column in {show(value)}; name each once.")
        if len(value) == 1:
            return columns[value[0]]
        if library(self._data) in ("pandas", "polars") or is_partitioned(self._data):
            return self._data[value]
        if library(self._data) == "pyarrow":
            return self._data.select(value)
        if any(map(is_partitioned, columns.values())):
            raise InputTypeError(
                f"{argument} names several Dask columns of a dict; pass a Dask frame as data."
            )
        return _Table(value, list(columns.values()))

    def _check(self, name: str, argument: str) -> None:
        if (count := self._names.count(name)) > 1:
            raise InputError(f"data has {count} columns called {show(name)}; rename all but one.")
        if not count:
            hint = nearest(name, [known for known in self._names if isinstance(known, str)])
            raise InputError(
                f"{argument} names the column {show(name)}, which data lacks.{hint} "
                f"Its columns are {show_some(self._names, 20) or 'none'}."
            )


@dataclass(frozen=True)
class _Table:
    """Columns side by side, which keep their names, as those of scores must."""

    columns: Sequence[str]
    values: Sequence[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.values)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        named = zip(self.columns, self.values, strict=True)
        arrays = {name: as_column(values, name) for name, values in named}
        check_lengths(arrays)
        # NumPy would turn numbers beside text into text.
        numeric = all(array.dtype.kind in "biuf" for array in arrays.values())
        return np.stack([a if numeric else a.astype(object) for a in arrays.values()], axis=1)
