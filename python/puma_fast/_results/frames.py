"""Rows as a pandas or polars frame. Neither library is imported until it is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from puma_fast._messages import MissingExtraError

if TYPE_CHECKING:
    from pandas import DataFrame as PandasFrame
    from polars import DataFrame as PolarsFrame

# A datetime is also a date, and a bool an int, so the order matters.
_TYPES = (bool, int, float, str, bytes, Decimal, datetime, date, time, timedelta)


def pandas_frame(columns: Mapping[str, Sequence[Any]]) -> PandasFrame:
    pandas = _library("pandas")

    def series(values: Any, kind: type) -> Any:
        # Without a nullable type, a gap would turn whole numbers into floats.
        if kind in (int, bool) and None in values:
            return pandas.array(values, dtype="Int64" if kind is int else "boolean")
        return pandas.Series(values, dtype=float if kind is float else None)

    return pandas.DataFrame({name: series(*_of_one_type(c)) for name, c in columns.items()})


def polars_frame(columns: Mapping[str, Sequence[Any]]) -> PolarsFrame:
    polars = _library("polars")

    def series(values: Any, kind: type) -> Any:
        if kind is float:
            # polars puts NaN above every number, so a filter such as low > 0 would keep it.
            return polars.Series(values, dtype=polars.Float64).fill_nan(None)
        return polars.Series(values, dtype=polars.String if kind is str else None)

    frame: PolarsFrame = polars.DataFrame({n: series(*_of_one_type(c)) for n, c in columns.items()})
    return frame


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise MissingExtraError(f"to_{name}() needs {name}: pip install {name}") from None


def _of_one_type(column: Sequence[Any]) -> tuple[Any, type]:
    """The values in a form that both libraries can store, and their type. A mixture is text."""
    values = [_native(value) for value in column]
    kinds = {_kind(kind) for kind in set(map(type, values)) - {type(None)}}
    if kinds == {np.datetime64} or kinds == {np.timedelta64}:
        return np.array(values, "M8[ns]" if np.datetime64 in kinds else "m8[ns]"), kinds.pop()
    if kinds == {int, float} and all(v is None or v != v or float(v) == v for v in values):
        return [None if value is None else float(value) for value in values], float
    too_large = kinds == {int} and any(not -(2**63) <= (value or 0) < 2**63 for value in values)
    if len(kinds) == 1 and not kinds & {object, str} and not too_large:
        return values, kinds.pop()
    # 1 and "1" are different keys, and must stay so.
    known = [value for value in values if value is not None]
    alike = len(set(map(str, known))) < len(set(map(repr, known)))
    return [None if v is None else repr(v) if alike else str(v) for v in values], str


def _native(value: Any) -> Any:
    """Python's own type for one of NumPy's, unless that would make an int of a time."""
    if not isinstance(value, np.generic):
        return value
    native = value.item()
    return value if value.dtype.kind in "mM" and isinstance(native, int) else native


def _kind(kind: type) -> type:
    types = (*_TYPES, np.datetime64, np.timedelta64)
    return next((known for known in types if issubclass(kind, known)), object)
