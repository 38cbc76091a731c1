"""A tally's columns, in a form that does not depend on how the rows were batched."""

from __future__ import annotations

from collections.abc import Sequence, Set
from datetime import timedelta
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Column, merge_rows
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps, objects
from puma_fast._inputs.label_sets import LabelSets, joined_sets, shared_names
from puma_fast._inputs.labels import Labels, MixedLabelsError, joined_labels, labels_with_gaps
from puma_fast._inputs.multilabel import is_nested, is_sparse, label_sets, paired_sets
from puma_fast._messages import InputError, InputTypeError, show

Counted = tuple[list[Column], Ints]
"""Distinct rows and their counts."""
BOOLS = [False, True]
"""The names of a column of bools that has gaps."""
LISTS_ADVICE = (
    "A first batch of equally long lists is taken for a table; pass labels as Python sets."
)


def with_label_sets(named: dict[str, Any], held: Sequence[Column]) -> dict[str, Any]:
    """The arguments, with those that are multilabel read as such. `held` are the tally's columns.

    Dense tables stay columns of numbers, and so do lists of one length unless sets stand by them.
    """
    among_sets = any(isinstance(column, LabelSets) for column in held)
    if not (among_sets or any(map(_fits_no_table, named.values()))):
        return named
    if len(named) < 2:
        raise InputTypeError(
            "data[0] holds lists, which a Tally takes only as sets of labels, in both y_true and "
            "y_pred."
        )
    (first, truth), *others = named.items()
    read = {}
    for name, answers in others:
        read[first], read[name] = paired_sets(label_sets(truth, first), label_sets(answers, name))
        truth = read[first]
    return read


def _fits_no_table(data: Any) -> bool:
    if is_sparse(data):
        return True
    if not isinstance(data, list | tuple):
        return is_nested(data) and len(getattr(data, "shape", ())) < 2
    rows = [row for row in data if isinstance(row, list | tuple | Set)] if is_nested(data) else []
    return len({len(row) for row in rows}) > 1 or any(isinstance(row, Set) for row in rows)


def to_columns(data: Any, name: str) -> list[Column]:
    """Text, bools and whole numbers as labels, other numbers as floats: a form that merges."""
    if isinstance(data, LabelSets):
        if data.names and not isinstance(data.names[0], str | int | float):
            raise _unstorable(data.names[0], name)
        return [data]
    declared = str(getattr(data, "dtype", getattr(data, "type", ""))).lower()
    encodes_itself = any(kind in declared for kind in ("str", "categor", "enum", "dictionary"))
    if encodes_itself and getattr(data, "ndim", 1) == 1:
        return [_to_column(data, name)]
    array = as_array(data, name)
    if isinstance(data, list | tuple) and array.dtype.kind == "f" and np.isnan(array).any():
        array = np.array(data, object)  # True beside NaN stays a bool.
    first = next((value for value in array.flat if not is_absent(value)), None)
    if isinstance(first, np.datetime64):
        raise InputTypeError(f"{name} holds dates; a Tally takes numbers, bools and strings.")
    is_table = array.shape[1:] > (1,)
    if isinstance(first, float | np.floating | timedelta | np.timedelta64) or (
        is_table and not isinstance(first, str | bool | np.bool_)
    ):
        values = numbers_with_gaps(array, name, table=True)[0].reshape(len(array), -1)
        return list(_canonical(values.T))
    return [_to_column(column, name) for column in (array.T if is_table else [array])]


def _unstorable(label: Any, name: str) -> InputTypeError:
    return InputTypeError(f"{name} holds {show(label)}; a Tally takes numbers, bools and strings.")


def _to_column(data: Any, name: str) -> Column:
    labels = labels_with_gaps(data, name)
    if labels.kind is float or labels.names == []:
        return _numbers(labels)
    if labels.names is None or isinstance(labels.names[0], str):
        return labels
    if not isinstance(labels.names[0], int | float):
        raise _unstorable(labels.names[0], name)
    if all(type(label) is bool for label in labels.names):
        return as_bools(_numbers(labels))
    if labels.gaps() is None and all(type(n) is int and abs(n) < 2**63 for n in labels.names):
        return Labels(np.array(labels.names, np.int64)[labels.codes])
    return _numbers(labels)


def as_bools(numbers: Floats) -> Labels:
    """From 0, 1 and NaN."""
    codes = np.nan_to_num(numbers, nan=-1).astype(np.int64)
    return Labels(codes, BOOLS) if codes.min() < 0 else Labels(codes, None, bool)


def _canonical(values: Floats) -> Floats:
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
    return [table[0] if len(table) == 1 else _side_by_side(table) for table in tables]


def _side_by_side(columns: list[Any]) -> Any:
    """Bools beside other columns stay bools."""
    if len({column.dtype for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns)


def _numbers(column: Column) -> Floats:
    return _canonical(numbers_with_gaps(_to_array(column), "The tally's column")[0])


def _is_text(column: Any) -> bool:
    return isinstance(column, Labels) and isinstance(next(iter(column.names or ()), None), str)


def _is_bools(column: Any) -> bool:
    return isinstance(column, Labels) and (column.kind is bool or column.names == BOOLS)


def _has_numbers(column: Any) -> bool:
    if isinstance(column, Labels):
        return column.names is None or _is_bools(column)
    return not np.isnan(column).all()


def check_kinds(batches: list[Counted]) -> None:
    for place, pieces in enumerate(zip(*(columns for columns, _ in batches), strict=True)):
        if any(isinstance(piece, LabelSets) for piece in pieces):
            _check_sets(pieces, place)
        elif any(map(_is_text, pieces)) and any(map(_has_numbers, pieces)):
            raise MixedLabelsError(
                f"Column {place} holds text in one batch and numbers in another. "
                "Convert them to one type."
            )


def _check_sets(pieces: Sequence[Any], place: int) -> None:
    forms = {isinstance(p, LabelSets) and (tuple(p.names) if p.table else "sets") for p in pieces}
    if len(forms) > 1:
        raise InputError(
            f"Column {place} has another form than in earlier batches. Give every batch the same "
            f"indicator columns, or sets of labels. {LISTS_ADVICE}"
        )
    shared_names(pieces, f"Column {place}")


def _joined(pieces: Sequence[Any]) -> Column:
    if isinstance(pieces[0], LabelSets):
        return joined_sets(pieces, "The tally's column")
    if any(map(_is_text, pieces)):
        absent = (Labels(np.full(len(piece), -1), []) for piece in pieces)
        texts: Any = [p if _is_text(p) else gaps for p, gaps in zip(pieces, absent, strict=True)]
        return joined_labels(texts, "The tally's column")
    whole = [piece for piece in pieces if isinstance(piece, Labels) and piece.names is None]
    if len(whole) == len(pieces):
        return joined_labels(whole, "The tally's column")
    numbers = np.concatenate([_numbers(piece) for piece in pieces])
    filled = [piece for piece in pieces if _has_numbers(piece)]
    return as_bools(numbers) if filled and all(map(_is_bools, filled)) else numbers


def merge_batches(batches: list[Counted]) -> Counted:
    columns = [_joined(pieces) for pieces in zip(*(columns for columns, _ in batches), strict=True)]
    merged, counts = merge_rows(columns, np.concatenate([counts for _, counts in batches]))
    assert counts is not None
    return merged, counts
