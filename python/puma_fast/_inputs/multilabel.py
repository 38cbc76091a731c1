"""Multilabel data from any container: indicator tables, or a list or set of labels per row."""

from __future__ import annotations

from collections.abc import Collection, Set
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._inputs.arrays import as_array, check_lengths, is_absent, library, refuse_gaps
from puma_fast._inputs.label_sets import LabelSets, sparse_rows, starts_of
from puma_fast._inputs.labels import Labels, MixedLabelsError, check_same_kind, labels_with_gaps
from puma_fast._messages import (
    InputError,
    argument,
    counted,
    row_at,
    show,
    show_some,
    speaking,
    vocabulary,
)

_ROWS = (list, tuple, set, frozenset, np.ndarray)
_AS_TABLE = "an indicator table holds only 0 and 1. For other labels, pass a list or set per row."


def is_nested(data: Any) -> bool:
    """Whether the first row has room for several labels. Every single-label call pays for this."""
    if type(data) is np.ndarray and data.ndim == 1:
        return data.dtype.hasobject and len(data) > 0 and isinstance(data[0], _ROWS)
    if isinstance(data, list | tuple):
        return len(data) > 0 and isinstance(data[0], _ROWS)
    shape: Any = getattr(data, "shape", ())
    if len(shape) > 1:
        return len(shape) == 2 and shape[1] > 1
    if hasattr(data, "iloc") and data.dtype == object:
        return len(data) > 0 and isinstance(data.iloc[0], _ROWS)
    return isinstance(data, LabelSets) or has_list_type(data)


def has_list_type(data: Any) -> bool:
    """Whether this is a polars, Arrow or Arrow-backed pandas column of lists."""
    source = library(data)
    if source == "polars":
        return type(getattr(data, "dtype", None)).__name__ == "List"
    kind = getattr(data, "type", None) if source == "pyarrow" else None
    if source == "pandas":
        kind = getattr(getattr(data, "dtype", None), "pyarrow_dtype", None)
    return "List" in type(kind).__name__


def is_sparse(data: Any) -> bool:
    return library(data) == "scipy" and hasattr(data, "tocsr")


def is_one_column(data: Any) -> bool:
    """Whether Python lists have the shape (n, 1), which is single-label, or no nesting at all."""
    if not isinstance(data, list | tuple):
        return not is_nested(data)
    return not any(
        isinstance(row, _ROWS) and (isinstance(row, Set) or len(row) != 1) for row in data
    )


def is_multilabel(data: Any) -> bool:
    return is_nested(data) and not is_one_column(data)


def refuse_multilabel(metrics: Collection[str], y_true: Any) -> None:
    """For metrics that need one true label per item."""
    if metrics and is_multilabel(y_true):
        raise InputError(
            f"{next(iter(metrics))} needs one label per item, but {argument('y_true')} is "
            "multilabel. Score each label by itself, or use a metric such as f1_micro, f1_macro "
            "or hamming_loss."
        )


def label_set_pairs(y_true: Any, y_pred: Any) -> tuple[LabelSets, LabelSets] | None:
    """Both columns in one form; None if they are single-label after all."""
    if is_one_column(y_true) and is_one_column(y_pred):
        return None
    return paired_sets(label_sets(y_true, "y_true"), label_sets(y_pred, "y_pred"))


def paired_sets(truth: LabelSets, predicted: LabelSets) -> tuple[LabelSets, LabelSets]:
    """Both, once it is clear that their labels can be matched."""
    check_lengths({"y_true": truth, "y_pred": predicted})
    refuse_gaps(truth.gaps(), "y_true")
    if predicted.absent is not None and predicted.absent.all():
        empty = sparse_rows(np.zeros(len(truth) + 1, int), np.zeros(0, int), len(truth.names))
        return truth, replace(truth, members=empty, absent=predicted.absent)
    if truth.table != predicted.table:
        table, sets = map(argument, ("y_true", "y_pred")[:: 1 if truth.table else -1])
        raise InputError(
            f"{table} is an indicator table but {sets} lists labels; give both the same form. "
            "Equally long lists of 0 and 1 count as a table, and sets never do."
        )
    if truth.table:
        _check_columns(truth.names, predicted.names)
        return truth, replace(predicted, names=truth.names)
    if truth.names and predicted.names:
        check_same_kind(truth.names[0], "y_true", predicted.names[0], "y_pred")
    return truth, predicted


def _check_columns(true: list[Any], predicted: list[Any]) -> None:
    if len(true) != len(predicted):
        raise InputError(
            f"{argument('y_true')} has {counted(len(true), 'column')} but {argument('y_pred')} "
            f"has {len(predicted):,}; both need one for each label."
        )
    # An array's columns have only numbers, which may happen to be among a frame's names.
    if list(range(len(true))) in (true, predicted) and set(true) != set(predicted):
        return
    place_of = {name: place for place, name in enumerate(true)}
    for place, name in enumerate(predicted):
        if place_of.get(name, place) != place:
            raise InputError(
                f"{show(name)} is column {place_of[name]} of {argument('y_true')} but column "
                f"{place} of {argument('y_pred')}; put the columns in the same order."
            )


def label_sets(data: Any, name: str) -> LabelSets:
    """One column, in which a row may be absent."""
    if isinstance(data, LabelSets):
        return data
    if is_sparse(data):
        return _from_sparse(data, name)
    if len(getattr(data, "shape", ())) == 2:
        return _from_table(data, name)
    if has_list_type(data):
        split = _split_polars if library(data) == "polars" else _split_arrow
        return _from_lists(*split(data), name)
    rows = data if isinstance(data, list | tuple) and data else as_array(data, name).tolist()
    return _from_rows(rows, name)


def _not_an_indicator(value: Any, row: int, name: str) -> InputError:
    return InputError(f"{argument(name)} has {show(value)} at {row_at(row)}, but {_AS_TABLE}")


def _from_sparse(data: Any, name: str) -> LabelSets:
    if len(data.shape) != 2 or 0 in data.shape:
        raise InputError(
            f"{argument(name)} has shape {data.shape}; pass a row per item and a column per label."
        )
    table = data.tocsr()
    if not (table.has_canonical_format and table.data.all()):
        table = table.copy()
        table.sum_duplicates()
        table.eliminate_zeros()
    if (wrong := table.data != 1).any():
        row = table.indptr.searchsorted(wrong.argmax(), "right") - 1
        raise _not_an_indicator(table.data[wrong.argmax()], row, name)
    width = table.shape[1]
    return LabelSets(sparse_rows(table.indptr, table.indices, width), list(range(width)), True)


def _from_table(data: Any, name: str) -> LabelSets:
    sets = _from_indicators(as_array(data, name), name)
    names = getattr(data, "column_names" if library(data) == "pyarrow" else "columns", None)
    if names is None:
        return sets
    column = labels_with_gaps(list(names), f"The header of {name}")
    names = [column.label(code) for code in column.codes.tolist()]
    if len(set(names) - {None}) < len(names):
        raise InputError(
            f"{argument(name)} has the columns {show_some(names)}; give each a name of its own."
        )
    return replace(sets, names=names)


def _from_indicators(table: Array, name: str) -> LabelSets:
    """A row with a gap is absent."""
    rows, width = table.shape
    if table.dtype.kind not in "biuf":
        cells = labels_with_gaps(table.ravel(), name)
        labels, places = cells.distinct()
        for place, label in enumerate(labels):
            if label not in (None, 0, 1):
                raise _not_an_indicator(label, (places == place).argmax() // width, name)
        table = np.array(labels, np.float64)[places].reshape(rows, width)
    # In blocks, so that no copy of a large table is made. NumPy finds True ten times faster than 1.
    step, found, absent = max((1 << 20) // width, 1), [], np.zeros(rows, bool)
    for first in range(0, rows, step):
        block = np.ascontiguousarray(table[first : first + step]).ravel()
        places = np.flatnonzero(block if block.dtype == bool else block != 0)
        if (odd := block[places] != 1).any():
            values, own = block[places[odd]], first + places[odd] // width
            if (wrong := values == values).any():
                raise _not_an_indicator(values[wrong][0], own[wrong][0], name)
            absent[own] = True
            places = places[~absent[first + places // width]]
        found.append(places + first * width)
    entries = np.concatenate(found)
    of_rows = entries // width
    entries -= of_rows * width
    members = sparse_rows(starts_of(np.bincount(of_rows, minlength=rows)), entries, width)
    return LabelSets(members, list(range(width)), True, absent if absent.any() else None)


def _split_polars(data: Any) -> tuple[Any, Array, Bools]:
    """The labels end to end, how many each row has, and the absent rows."""
    data = data.alias("")  # polars would take a name such as "^a$" for a pattern
    lengths = data.list.len().fill_null(0)
    return data.filter(lengths > 0).explode(), lengths.to_numpy(), data.is_null().to_numpy()


def _split_arrow(data: Any) -> tuple[Any, Array, Bools]:
    import pyarrow.compute as pc

    data = data.array.__arrow_array__() if library(data) == "pandas" else data
    lengths = pc.list_value_length(data).fill_null(0)
    return pc.list_flatten(data), np.asarray(lengths), np.asarray(data.is_null())


def _from_rows(rows: Any, name: str) -> LabelSets:
    kinds, absent = set(map(type, rows)), np.zeros(len(rows), bool)
    if not all(issubclass(kind, _ROWS) for kind in kinds):
        rows = list(rows)
        for place, row in enumerate(rows):
            if isinstance(row, _ROWS):
                continue
            if not is_absent(row):
                raise MixedLabelsError(
                    f"{argument(name)} has {show(row)} at {row_at(place)}, but "
                    f"{argument('y_true')} is multilabel; give every row a list or set of labels."
                )
            rows[place], absent[place] = (), True
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    ordered = not any(issubclass(kind, Set) for kind in kinds)
    return _from_lists(list(chain.from_iterable(rows)), lengths, absent, name, ordered)


class _Entries:
    """A vocabulary in which an index into the labels end to end names the row that it is in."""

    def __init__(self, starts: Ints) -> None:
        self._words, self._starts = vocabulary(), starts

    def __getattr__(self, name: str) -> Any:
        return getattr(self._words, name)

    def row(self, index: int) -> str:
        return self._words.row(int(self._starts.searchsorted(index, "right")) - 1)


def _from_lists(
    flat: Any, lengths: Array, absent: Bools, name: str, ordered: bool = True
) -> LabelSets:
    """If `ordered`, the rows may be those of an indicator table."""
    if not len(lengths):
        raise InputError(f"{argument(name)} is empty; pass at least one item.")
    starts = starts_of(lengths)
    words: Any = _Entries(starts)
    with speaking(words):
        labels = labels_with_gaps(flat, name) if len(flat) else Labels(np.zeros(0, np.int64))
    names, places = labels.distinct() if len(flat) else ([], labels.codes)
    zeros_and_ones = ordered and set(names) <= {None, 0, 1} and set(names) != {None}
    width = int(lengths.max())
    if zeros_and_ones and width > 1 and (lengths[~absent] == width).all():
        table = np.full((len(lengths), width), np.nan, np.float32)
        table[~absent] = np.array(names, np.float32)[places].reshape(-1, width)
        return _from_indicators(table, name)
    if None in names:
        raise InputError(
            f"{argument(name)} has {vocabulary().null()} or NaN among the labels at "
            f"{words.row(int((places == names.index(None)).argmax()))}; remove it."
        )
    order = sorted(range(len(names)), key=names.__getitem__)
    members = sparse_rows(starts, np.argsort(order).astype(np.int32)[places], len(names))
    members.sum_duplicates()
    if zeros_and_ones and members.nnz < len(places):
        row = (~absent & (lengths != lengths[absent.argmin()])).argmax()
        raise InputError(
            f"{argument(name)} looks like an indicator table, but has a row of another length at "
            f"{row_at(row)}; give every row a 0 or 1 for each label."
        )
    return LabelSets(members, [names[k] for k in order], False, absent if absent.any() else None)
