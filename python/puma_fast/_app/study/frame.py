"""A caller's frame as a file, so that it is read, audited and hashed like any other."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from puma_fast._api.frames import Frame, column_names
from puma_fast._inputs.arrays import check_lengths, is_absent, is_partitioned, library
from puma_fast._messages import InputTypeError, show
from puma_fast.io._files import File
from puma_fast.io._grid import find_name

NAME = "the frame"


def as_file(frame: Any, wanted: Sequence[str] | None) -> File:
    """The wanted columns, or all, as Parquet in memory."""
    names = [name for name in column_names(frame) or () if isinstance(name, str)]
    if wanted is not None:
        names = list(dict.fromkeys(find_name(name, names, NAME) for name in wanted))
    if is_partitioned(frame):
        frame = frame[names].compute()
    source = Frame(frame, iter(names))
    columns = {name: _series(source.column(name, NAME), name) for name in names}
    if columns:
        check_lengths({f"Column {show(name)}": column for name, column in columns.items()})
    stream = io.BytesIO()
    pl.DataFrame(columns).write_parquet(stream, compression="uncompressed")
    return File(NAME, stream.getvalue())


def _series(column: Any, name: str) -> pl.Series:
    if is_partitioned(column):
        column = column.compute()
    if library(column) in ("polars", "pyarrow"):
        series = pl.Series(column)
    elif getattr(getattr(column, "dtype", None), "isbuiltin", 0) and column.dtype.kind in "biuf":
        series = pl.Series(column.__array__())
    else:
        # polars would need pyarrow for pandas' own types, and refuses NaN among text.
        series = _of_values(column, name)
    return _of_values(series.to_list(), name) if series.dtype == pl.Object else series


def _of_values(column: Any, name: str) -> pl.Series:
    """Values of several types become text, as they would be in a CSV file."""
    if isinstance(column, str | bytes) or not hasattr(column, "__iter__"):
        raise InputTypeError(f"Column {show(name)} is {show(column)}; pass one value per item.")
    values = [None if is_absent(value) else _native(value) for value in column]
    try:
        # A struct would give every dict the keys of the others.
        series = None if any(isinstance(v, dict) for v in values) else pl.Series(values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        series = None
    if series is None or series.dtype == pl.Object:
        return pl.Series([None if v is None else _text(v) for v in values], dtype=pl.String)
    return series


def _native(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if library(value) != "numpy":
        return value
    if value.dtype.kind in "mM":
        # Python has no type for nanoseconds, so NumPy would give plain integers.
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.tolist()


def _text(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)
