"""Labels from any container, as integer codes."""

from __future__ import annotations

import math
import numbers
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._inputs.arrays import as_column, is_absent, library, refuse_gaps
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count
from puma_fast._messages import InputError, InputTypeError, argument, row_at, show

_UNORDERED = vars(object)["__lt__"]


class MixedLabelsError(InputTypeError, InputError):
    """Labels of types that never compare equal. scikit-learn's callers expect a ValueError."""


@dataclass(slots=True)
class Labels:
    """A column of labels.

    `codes` index `names`, with -1 for an absent label. Whole numbers need no names: then the
    codes are the labels, and `kind` says whether they came as int, bool or float.
    """

    codes: Ints
    names: list[Any] | None = None
    kind: type = int
    complete: bool = False
    """Whether it is already known that no label is absent."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Labels:
        return Labels(self.codes[rows], self.names, self.kind)

    def label(self, code: int) -> Any:
        if self.names is None:
            return self.kind(code)
        return self.names[code] if code >= 0 else None

    def gaps(self) -> Bools | None:
        """The rows whose label is absent, if any."""
        complete = self.complete or self.names is None or self.codes.min() >= 0
        return None if complete else self.codes < 0

    def distinct(self) -> tuple[list[Any], Ints]:
        """The labels that occur (None for absent), and each row's place among them."""
        present, places = self.distinct_codes()
        return [self.label(code) for code in present.tolist()], places

    def distinct_codes(self) -> tuple[Ints, Ints]:
        """The codes that occur, and each row's place among them."""
        codes = self.codes
        if len(codes) < 256:
            present = np.array(sorted(set(codes.tolist())))
            places = present.searchsorted(codes)
        elif codes.min() >= 0 and codes.max() < len(codes):
            occurs = np.bincount(codes) > 0
            present = np.flatnonzero(occurs)
            places = codes if occurs.all() else (occurs.cumsum() - 1)[codes]
        else:
            present, places = np.unique(codes, return_inverse=True)
        return present, places

    def in_order(self) -> Labels:
        """The same column with codes that sort as the labels do, whatever its container was."""
        if self.names is None:
            return self
        order = sorted(range(len(self.names)), key=self.names.__getitem__)
        renumbered = np.full(len(order) + 1, -1)
        renumbered[order] = range(len(order))
        return Labels(renumbered[self.codes], [self.names[code] for code in order])


def as_labels(data: Any, name: str) -> Labels:
    """Labels, none of them absent."""
    labels = labels_with_gaps(data, name)
    refuse_gaps(labels.gaps(), name)
    return labels


def labels_with_gaps(data: Any, name: str) -> Labels:
    """Labels of one kind (text, numbers...), some of which may be absent."""
    labels = _encode(data, name)
    if labels.names:
        kinds = [kind_of(label) for label in labels.names]
        if len(set(kinds)) > 1:
            other = next(code for code, kind in enumerate(kinds) if kind != kinds[0])
            first, second = (
                f"{show(labels.names[code])} at {row_at((labels.codes == code).argmax())}"
                for code in (0, other)
            )
            raise MixedLabelsError(
                f"{argument(name)} has labels of mixed types: {first} and {second}. Convert them "
                "to one type."
            )
    return labels


def joined_labels(pieces: Sequence[Labels], name: str) -> Labels:
    """Columns that were encoded apart, end to end under one encoding."""
    if all(piece.names is None for piece in pieces):
        kinds = {piece.kind for piece in pieces}
        kind = next(kind for kind in (float, int, bool) if kind in kinds)
        return Labels(np.concatenate([piece.codes for piece in pieces]), None, kind)
    known: dict[Any, int] = {}
    codes = []
    for piece in pieces:
        labels, places = piece.distinct()
        own = [-1 if label is None else known.setdefault(label, len(known)) for label in labels]
        codes.append(np.array(own, np.int64)[places])
    check_one_kind(list(known), name)
    return Labels(np.concatenate(codes), list(known))


def check_one_kind(labels: Sequence[Any], name: str) -> None:
    """Refuse labels, gathered from several batches, that cannot be compared."""
    for label in labels:
        if kind_of(label) != kind_of(labels[0]):
            raise MixedLabelsError(
                f"{argument(name)} has labels of mixed types: {show(labels[0])} and {show(label)}. "
                "Convert them to one type."
            )


def kind_of(label: object) -> str:
    """Labels of one kind can be compared and sorted."""
    if isinstance(label, str):
        return "text"
    return "numbers" if isinstance(label, int | float | numbers.Number) else type(label).__name__


def check_same_kind(first: Any, first_name: str, second: Any, second_name: str) -> None:
    """Refuse two arguments whose labels, of which these are examples, could never be equal."""
    if type(first) is not type(second) and kind_of(first) != kind_of(second):
        raise MixedLabelsError(
            f"{argument(first_name)} and {argument(second_name)} have labels of mixed types, such "
            f"as {show(first)} and {show(second)}, which never match. Convert them to one type."
        )


def near_duplicates(labels: Iterable[Any]) -> str | None:
    """A message if two labels differ only in case, outer spaces or Unicode form."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            twin = seen.setdefault(unicodedata.normalize("NFKC", label).strip().casefold(), label)
            if twin != label:
                return (
                    f"The labels {twin!a} and {label!a} look alike but count as different. "
                    "If they mean the same, give them one spelling."
                )
    return None


def _encode(data: Any, name: str) -> Labels:
    if isinstance(data, list) and data and isinstance(data[0], str):
        return _from_objects(data, name)
    if type(data) is not np.ndarray:
        reader = _READERS.get(library(data))
        if reader and getattr(data, "ndim", 1) == 1 and (labels := reader(data, name)):
            return labels
    array = as_column(data, name)
    kind = array.dtype.kind
    if kind in "bi" or (kind == "u" and array.max() < 2**63):
        if array.dtype != np.int64 or not (array.flags.c_contiguous and array.flags.aligned):
            array = np.array(array, dtype=np.int64, order="C")
        return Labels(array, None, bool if kind == "b" else int)
    if kind == "f":
        return _from_floats(array.astype(np.float64), name)
    if kind in "US" and array.itemsize:
        codes, data = np.empty(len(array), np.int64), np.ascontiguousarray(array).view(np.uint8)
        offsets = np.arange(0, len(data) + 1, array.itemsize, dtype=np.int64)
        rows = kernels.encode_spans(data, offsets, codes, thread_count())
        return Labels(codes, array[rows].tolist())
    return _from_objects(np.ascontiguousarray(array, dtype=object), name)


def _infinite(value: float, row: int, name: str) -> InputError:
    return InputError(
        f"{argument(name)} is {value} at {row_at(row)}, which is no label; replace it."
    )


def _from_floats(values: Array, name: str) -> Labels:
    if (np.abs(values) < 2**63).all() and (values == np.rint(values)).all():
        return Labels(values.astype(np.int64), None, float)
    if np.isinf(values).any():
        row = np.isinf(values).argmax()
        raise _infinite(values[row], int(row), name)
    gaps = np.isnan(values)
    names = np.unique(values[~gaps])
    return Labels(np.where(gaps, -1, names.searchsorted(values)), names.tolist())


def _from_objects(items: list[Any] | Array, name: str) -> Labels:
    codes = np.empty(len(items), np.int64)
    names = [str.__str__(items[row]) for row in kernels.encode_strings(items, codes)]
    if codes.min() >= 0:
        return Labels(codes, names, complete=True)
    known: dict[Any, int] = {label: code for code, label in enumerate(names)}
    for row in np.flatnonzero(codes < 0).tolist():
        item = items[row]
        try:
            code = known.get(item)
        except TypeError:
            if not is_absent(item):
                raise InputTypeError(
                    f"{argument(name)} has the {type(item).__name__} {show(item)} at "
                    f"{row_at(row)}; a label is one string, integer or bool."
                ) from None
            continue
        if code is None:
            if is_absent(item):
                continue
            label = item.value if isinstance(item, Enum) else item
            label = label.item() if isinstance(label, np.generic) else label
            if isinstance(label, complex) or type(label).__lt__ is _UNORDERED:
                raise InputTypeError(
                    f"{argument(name)} has {show(item)} at {row_at(row)}, which is no label."
                )
            if isinstance(label, float) and math.isinf(label):
                raise _infinite(label, row, name)
            if label not in known:
                known[label] = len(names)
                names.append(label)
            code = known[item] = known[label]
        codes[row] = code
    return Labels(codes, names)


def _from_categories(codes: Array, categories: Sequence[Any], name: str) -> Labels:
    """Categories may be unused, repeated or null: only their values count."""
    codes = codes.astype(np.int64)
    used = np.flatnonzero(np.bincount(codes + 1, minlength=len(categories) + 1)[1:])
    return _from_used(codes, used, [categories[code] for code in used.tolist()], name)


def _from_used(codes: Array, used: Array, values: list[Any], name: str) -> Labels:
    """`used` are the codes that occur, each with its value. A gap has the code -1."""
    if not values:
        return Labels(np.full(len(codes), -1), [])
    labels, renumbered = _from_objects(values, name), np.full(int(used.max()) + 2, -1)
    renumbered[used] = labels.codes
    return Labels(renumbered[codes], labels.names)


def _from_pandas(data: Any, name: str) -> Labels | None:
    values = getattr(data, "array", data)
    if hasattr(values, "categories"):
        return _from_categories(values.codes, values.categories.tolist(), name)
    if getattr(values.dtype, "storage", "").startswith("pyarrow"):
        return _from_arrow(values.__arrow_array__(), name)
    return None


def _from_polars(data: Any, name: str) -> Labels | None:
    import polars as pl

    if not isinstance(data, pl.Series) or data.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    data = data.alias("")  # polars would take a name such as "^a$" for a pattern
    if data.dtype == pl.String:
        # The first rows nearly always show every label, which saves a pass over the rest.
        for sample in (data.head(4096), data):
            with suppress(pl.exceptions.InvalidOperationError):
                data = data.cast(pl.Enum(sample.unique().drop_nulls()))
                break
    codes = data.to_physical()
    if codes.has_nulls():
        codes = codes.cast(pl.Int32).fill_null(-1)
    if data.dtype == pl.Categorical:
        # Its categories are shared with other columns, so there may be very many.
        used = data.unique().drop_nulls().sort()
        return _from_used(codes.to_numpy(), used.to_physical().to_numpy(), used.to_list(), name)
    return _from_categories(codes.to_numpy(), data.dtype.categories.to_list(), name)


def _from_arrow(data: Any, name: str) -> Labels | None:
    import pyarrow as pa

    if not isinstance(data, pa.Array | pa.ChunkedArray) or not len(data):
        return None
    if isinstance(data, pa.ChunkedArray):
        data = data.chunk(0) if data.num_chunks == 1 else data.combine_chunks()
    if pa.types.is_dictionary(data.type):
        codes = data.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return _from_categories(codes, data.dictionary.to_pylist(), name)
    if str(data.type) not in ("string", "large_string", "string_view"):
        return None
    data = data.cast(pa.large_string())
    _, offsets, text = data.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(data) + 1, 8 * data.offset)
    codes = np.empty(len(data), np.int64)
    text, offsets = np.frombuffer(text or b"", np.uint8), np.require(offsets, requirements="A")
    rows = kernels.encode_spans(text, offsets, codes, thread_count())
    names = [bytes(text[offsets[row] : offsets[row + 1]]).decode(errors="replace") for row in rows]
    if not data.null_count:
        return Labels(codes, names, complete=True)
    codes[data.is_null().to_numpy(zero_copy_only=False)] = -1
    return _from_categories(codes, names, name)


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
