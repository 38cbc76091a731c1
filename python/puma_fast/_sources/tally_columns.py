"""A tally's columns, in a form that does not depend on how the rows were batched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from puma_fast._base import Ints
from puma_fast._engine.cells import Column, merge_rows
from puma_fast._inputs.arrays import as_array, numbers_with_gaps, objects
from puma_fast._inputs.labels import Labels, MixedLabelsError, labels_with_gaps
from puma_fast._messages import InputTypeError, show

Batch = tuple[list[Column], Ints]
"""Distinct rows and their counts."""


def to_columns(data: Any, name: str) -> list[Column]:
    """Text and whole numbers as labels, other numbers as floats: a form that merges."""
    kind = str(getattr(data, "dtype", "")).lower()
    if (
        isinstance(data, list)
        or "float" in kind
        or "timedelta" in kind
        or getattr(data, "ndim", 1) > 1
    ):
        data = as_array(data, name)
        if data.dtype.kind in "fm" or data.shape[1:] > (1,):
            values = numbers_with_gaps(data, name, table=True)[0].reshape(len(data), -1)
            return list(_canonical(values.T))
    labels = labels_with_gaps(data, name)
    if labels.kind is float or labels.names == []:
        return [_numbers(labels)]
    if labels.names is None or isinstance(labels.names[0], str):
        return [labels]
    if not isinstance(labels.names[0], int | float):
        raise InputTypeError(
            f"{name} holds {show(labels.names[0])}; a Tally takes numbers, bools and strings."
        )
    if labels.gaps() is None and all(type(n) is int and abs(n) < 2**63 for n in labels.names):
        return [Labels(np.array(labels.names, np.int64)[labels.codes])]
    return [_numbers(labels)]


def _canonical(values: Any) -> Any:
    """With one zero and one NaN, since rows are compared by their bits."""
    return np.ascontiguousarray(np.where(np.isnan(values), np.nan, values + 0.0))


def _to_array(column: Column) -> Any:
    if not isinstance(column, Labels):
        return column
    if column.names is None:
        return column.codes.astype(column.kind)
    return objects([*column.names, None])[column.codes]


def to_arguments(columns: list[Column], widths: Sequence[int]) -> list[Any]:
    """Arrays again, with `widths` columns in each."""
    arrays = map(_to_array, columns)
    tables = [[next(arrays) for _ in range(width)] for width in widths]
    return [table[0] if len(table) == 1 else np.column_stack(table) for table in tables]


def _numbers(column: Column) -> Any:
    return _canonical(numbers_with_gaps(_to_array(column), "The tally's column")[0])


def _is_text(column: Column) -> bool:
    return isinstance(column, Labels) and bool(column.names)


def _has_numbers(column: Column) -> bool:
    return column.names is None if isinstance(column, Labels) else not np.isnan(column).all()


def check_kinds(batches: list[Batch]) -> None:
    for place, pieces in enumerate(zip(*(columns for columns, _ in batches), strict=True)):
        if any(map(_is_text, pieces)) and any(map(_has_numbers, pieces)):
            raise MixedLabelsError(
                f"Column {place} holds text in one batch and numbers in another. "
                "Convert them to one type."
            )


def _joined(pieces: Sequence[Column]) -> Column:
    if any(map(_is_text, pieces)):
        codes: dict[str, int] = {}
        parts = []
        for piece in pieces:
            if isinstance(piece, Labels) and piece.names:
                renumbered = [codes.setdefault(name, len(codes)) for name in piece.names]
                parts.append(np.array([*renumbered, -1])[piece.codes])
            else:
                parts.append(np.full(len(piece), -1))
        return Labels(np.concatenate(parts), list(codes))
    whole = [piece for piece in pieces if isinstance(piece, Labels) and piece.names is None]
    if len(whole) < len(pieces):
        return np.concatenate([_numbers(piece) for piece in pieces])
    kind = bool if all(piece.kind is bool for piece in whole) else int
    return Labels(np.concatenate([piece.codes for piece in whole]), None, kind)


def merge_batches(batches: list[Batch]) -> Batch:
    columns = [_joined(pieces) for pieces in zip(*(columns for columns, _ in batches), strict=True)]
    merged, counts = merge_rows(columns, np.concatenate([counts for _, counts in batches]))
    assert counts is not None
    return merged, counts
