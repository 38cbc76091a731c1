"""Any container as a NumPy array, and numbers as contiguous float64."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Set, Sized
from contextlib import suppress
from datetime import timedelta
from typing import Any, cast

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._messages import (
    InputError,
    InputTypeError,
    MissingExtraError,
    argument,
    position_in,
    row_at,
    show,
    vocabulary,
)


class _ComplexError(InputTypeError, InputError):
    """For a complex number, scikit-learn's callers expect a ValueError."""


def library(data: object) -> str:
    """The package that a container comes from, found without importing any."""
    return type(data).__module__.partition(".")[0]


def is_partitioned(data: object) -> bool:
    """Whether this is a Dask collection."""
    return type(data) is not np.ndarray and library(data) in ("dask", "dask_expr")


def is_absent(value: object) -> bool:
    """Whether one value is None, NaN, NA, NaT or masked."""
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, numbers.Number | np.generic) and bool(value != value)


def objects(items: Iterable[Any]) -> Array:
    """The items as they are in a 1-D array, even if they are sequences."""
    return np.fromiter(items, dtype=object)


def is_arrow_only(data: object) -> bool:
    """Whether Arrow's C interface is the way to read this."""
    kind = type(data)
    return (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")) and not (
        hasattr(kind, "__array__") or is_partitioned(data) or library(data) == "polars"
    )


def from_arrow(data: Any) -> Any:
    """A column, or for records a table, of pyarrow or else of polars. A stream is used up."""
    with suppress(ImportError):
        import pyarrow as pa

        is_stream = hasattr(data, "__arrow_c_stream__")
        column = pa.chunked_array(data if is_stream else [pa.array(data)])
        return pa.Table.from_struct_array(column) if pa.types.is_struct(column.type) else column
    with suppress(ImportError):
        import polars as pl

        series = pl.Series(data)
        return series.struct.unnest() if series.dtype == pl.Struct else series
    raise MissingExtraError(
        f"Reading a {type(data).__name__} needs pyarrow or polars: pip install pyarrow"
    )


def rereadable(values: Iterable[Any], seen: dict[int, Any] | None = None) -> list[Any]:
    """The values, with each iterator or stream among them read. One that repeats is read once."""
    seen, values = {} if seen is None else seen, list(values)
    for value in values:
        if id(value) not in seen and is_arrow_only(value):
            seen[id(value)] = from_arrow(value)
        elif id(value) not in seen and hasattr(value, "__next__"):
            seen[id(value)] = list(value)
    return [seen.get(id(value), value) for value in values]


def as_array(data: Any, name: str) -> Array:
    """`data` with a row per item. Absent values stay absent, and mixed lists stay objects."""
    if type(data) is np.ndarray:
        array = data
    elif isinstance(data, np.ma.MaskedArray):
        array = np.asarray(data.data)
        if np.ma.is_masked(data) and array.dtype.kind in "mM":
            # As objects, nanoseconds would become plain integers.
            array = np.where(data.mask, np.array("NaT", array.dtype), array)
        elif np.ma.is_masked(data):
            array = np.where(data.mask, np.array(None), array.astype(object))
    elif is_arrow_only(data):
        array = _from_library(from_arrow(data))
    elif isinstance(data, str | bytes | Mapping | Set) or not (
        isinstance(data, Iterable) or hasattr(data, "__array__")
    ):
        raise InputTypeError(
            f"{argument(name)} must be a list, array or column with one value per item, "
            f"not the {type(data).__name__} {show(data)}."
        )
    elif hasattr(data, "__array__"):
        array = _from_library(data)
    else:
        array = _from_items(data if isinstance(data, list) else list(data))
    if array.ndim == 0:
        raise InputTypeError(
            f"{argument(name)} is the single value {show(array[()])}; pass one value per item."
        )
    if len(array) == 0:
        raise InputError(f"{argument(name)} is empty; pass at least one item.")
    return array


def _from_library(data: Any) -> Array:
    source = library(data)
    if source == "torch":
        data = data.detach()
        return np.asarray(data.double() if data.is_floating_point() else data)
    if source == "pyarrow" and str(getattr(data, "type", "")).startswith("dictionary"):
        # NumPy's view of a chunked dictionary invents values for the nulls.
        data = data.cast(data.type.value_type)
    array = np.asarray(data)
    # Integers beside a null come out as floats, which rounds the large ones.
    if array.dtype.kind == "f" and array.ndim == 1 and source in ("pandas", "polars", "pyarrow"):
        declared = str(data.type if source == "pyarrow" else data.dtype).lower()
        if "int" in declared and (np.abs(array) >= 2**53).any():
            return objects(data.to_pylist() if source == "pyarrow" else data)
    return array


def _from_items(items: list[Any]) -> Array:
    if not items or isinstance(items[0], str):
        return objects(items)
    try:
        array = np.array(items)
    except (ValueError, OverflowError):
        return objects(items)
    # NumPy would turn [1, "1"] into text, and round large integers that stand beside floats.
    kind = array.dtype.kind
    if kind == "m" and not all(isinstance(item, np.timedelta64 | np.ndarray) for item in items):
        return np.array(items, dtype=object)  # It would give a plain number its neighbour's unit.
    if kind in "USc" or (kind == "f" and (np.abs(array) >= 2**53).any()):
        return np.array(items, dtype=object)
    return array


def as_column(data: Any, name: str) -> Array:
    """As `as_array`, but 1-D. A table of one column counts as that column."""
    array = as_array(data, name)
    if array.ndim == 1:
        return array
    if array.shape[1:] != (1,):
        raise InputError(
            f"{argument(name)} has shape {array.shape}; pass one value per item, as 1-D."
        )
    return array[:, 0]


def numbers_with_gaps(data: Any, name: str, *, table: bool = False) -> tuple[Floats, Bools | None]:
    """Finite float64 values with NaN where one is absent, and the rows with a NaN, if any.

    `table` allows several columns. Durations become seconds.
    """
    array = as_array(data, name) if table else as_column(data, name)
    if array.ndim > 2 or array.size == 0:
        raise InputError(f"{argument(name)} has shape {array.shape}; pass a column or a 2-D table.")
    values = _as_floats(array, name)
    if array.dtype.kind in "biu" or np.isfinite(values).all():
        return values, None
    if np.isinf(values).any():
        place = tuple(np.argwhere(np.isinf(values))[0])
        raise InputError(
            f"{argument(name)} has the infinite value {values[place]} at "
            f"{position_in(name, place[0])}; "
            "replace it with a finite number, or remove the row."
        )
    return values, np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))


def as_numbers(data: Any, name: str, *, table: bool = False) -> Floats:
    """Finite float64 values, none of them absent."""
    values, gaps = numbers_with_gaps(data, name, table=table)
    refuse_gaps(gaps, name)
    return values


def refuse_gaps(
    gaps: Bools | None, name: str, remedy: str = "fill it in or remove the row"
) -> None:
    if gaps is not None:
        raise InputError(
            f"{argument(name)} has a missing value ({vocabulary().null()} or NaN) at "
            f"{position_in(name, gaps.argmax())} ({gaps.sum():,} in all); {remedy}."
        )


def _as_floats(array: Array, name: str) -> Floats:
    kind = array.dtype.kind
    if kind == "m":
        array = _seconds(array, name)
    elif kind in "iu" and array.itemsize == 8:
        if array.max() > 2**53 or array.min() < -(2**53):
            return _one_by_one(array.astype(object), name)
    elif kind not in "biuf":
        return _one_by_one(array, name)
    if array.dtype == np.float64 and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.array(array, dtype=np.float64, order="C")


def _seconds(durations: Any, name: str) -> Any:
    if np.datetime_data(durations.dtype)[0] in ("Y", "M"):
        raise InputError(
            f"{argument(name)} has durations in months or years, which have no fixed length; "
            "convert them to days."
        )
    return durations / np.timedelta64(1, "s")


def _one_by_one(array: Array, name: str) -> Floats:
    values, width = np.empty(array.size), array.size // len(array)
    for index, value in enumerate(array.flat):
        if type(value) is float:
            values[index] = value
        elif is_absent(value):
            values[index] = np.nan
        elif isinstance(value, timedelta):
            values[index] = value.total_seconds()
        elif isinstance(value, np.timedelta64):
            values[index] = _seconds(value, name)
        elif isinstance(value, complex) or not isinstance(value, numbers.Number | np.bool_):
            raise (_ComplexError if isinstance(value, complex) else InputTypeError)(
                f"{argument(name)} has the {type(value).__name__} {show(value)} at "
                f"{position_in(name, index // width)}; it must hold real numbers, so convert it "
                "first."
            )
        elif isinstance(value, numbers.Integral) and not _fits_a_float(int(value)):
            raise InputError(
                f"{argument(name)} has the integer {show(value)} at "
                f"{position_in(name, index // width)}, "
                "which float64 cannot hold exactly; subtract an offset, or convert to float to "
                "allow rounding."
            )
        else:
            values[index] = cast(float, value)
    return values.reshape(array.shape)


def _fits_a_float(value: int) -> bool:
    return value.bit_length() < 1024 and float(value) == value


def as_weights(data: Any, name: str = "sample_weight", *, may_be_zero: bool = False) -> Floats:
    weights = as_numbers(data, name)
    if weights.min() < 0:
        row = (weights < 0).argmax()
        raise InputError(
            f"{argument(name)} is {weights[row]} at {row_at(row)}; weights cannot be negative."
        )
    if not (may_be_zero or weights.any()):
        raise InputError(f"{argument(name)} is zero in every row; give some row a positive weight.")
    return weights


def check_lengths(columns: Mapping[str, Sized]) -> None:
    """Refuse columns of different lengths."""
    (first, rows), *others = ((name, len(column)) for name, column in columns.items())
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{argument(first)} has {rows:,} rows but {argument(name)} has {length:,}; "
                "they must have the same length, one value per item."
            )


def check_indexes(columns: Iterable[tuple[str, Any]]) -> None:
    """Refuse pandas objects whose rows would pair one way by position and another by index."""
    indexed = [(name, data.index) for name, data in columns if hasattr(data, "iloc")]
    for name, index in indexed[1:]:
        first, expected = indexed[0]
        if len(index) == len(expected) and not index.equals(expected):
            pairs = enumerate(zip(index, expected, strict=True))
            row = next((row for row, (a, b) in pairs if a != b), 0)
            raise InputError(
                f"{first} and {argument(name)} have different pandas indexes, first at "
                f"{row_at(row)} ({show(expected[row])} and {show(index[row])}). Align them with "
                ".reindex(), or pass .to_numpy() to pair rows by position."
            )
