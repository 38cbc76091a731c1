"""A polars column as numbers, in two steps, so that its batches are read as the whole would be."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from puma_fast._messages import InputError, show
from puma_fast.io._numbers import WRAPPED, Notation, bearing, is_quantity, notation_of, value_of

if TYPE_CHECKING:
    import polars as pl

Witnesses = dict[str, tuple[int, str]]
"""For each `bearing` that a column's cells have, the first such row and its cell.

Under "quantity" is the first that `is_quantity`.
"""

# Spellings that are too common to leave to Python, which takes 5 µs a cell.
_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:[eE][+-]?[0-9]+)?$"
_WITH_COMMA = r"^[+-]?[0-9]{1,99},[0-9]+$"


def holds_numbers(dtype: pl.DataType) -> bool:
    import polars as pl

    if isinstance(dtype, pl.List | pl.Array):
        return holds_numbers(dtype.inner)  # type: ignore[arg-type]
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def as_written(cells: pl.Series) -> pl.Series:
    """A column that `holds_numbers` as text. Stored lists are then read as written ones are."""
    import polars as pl

    def text(values: pl.Expr, dtype: Any) -> pl.Expr:
        if not isinstance(dtype, pl.List | pl.Array):
            return values.cast(pl.String)
        items = text(pl.element(), dtype.inner).fill_null("null")
        return "[" + values.cast(pl.List(dtype.inner)).list.eval(items).list.join(", ") + "]"

    if not cells.dtype.is_nested():
        return cells.cast(pl.String)
    return pl.select(text(pl.lit(cells), cells.dtype)).to_series().alias(cells.name)


def check_holds_numbers(dtype: pl.DataType, name: str, source: str) -> None:
    if not holds_numbers(dtype):
        raise InputError(f"{source}: column {show(name)} holds {dtype}, not numbers.")


def is_typed(dtype: pl.DataType) -> bool:
    """Whether the column is stored as numbers, so that no decimal mark concerns it."""
    import polars as pl

    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration)


def witnesses(batches: Iterable[pl.Series]) -> Witnesses:
    """The few cells that settle a column's notation, or show that it has none."""
    found: Witnesses = {}
    offset = 0
    for cells in batches:
        for row, cell in _candidates(cells, point_is_proven="." in found):
            found.setdefault(bearing(cell), (offset + row, cell))
        if not ("quantity" in found or is_typed(cells.dtype)) and (own := _first_quantity(cells)):
            found["quantity"] = offset + own[0], own[1]
        offset += len(cells)
    return found


def joined(parts: Iterable[tuple[Witnesses, int]]) -> Witnesses:
    """The witnesses of a column, from those of its parts and the parts' numbers of rows."""
    found: Witnesses = {}
    offset = 0
    for own, rows in parts:
        found = {kind: (offset + row, cell) for kind, (row, cell) in own.items()} | found
        offset += rows
    return found


def settled_notation(
    found: Witnesses, where: Callable[[int], str], decimal: Callable[[], str | None], strict: bool
) -> Notation:
    """As `notation_of`, on every cell of the column."""
    ordered = sorted(found.values())
    cells = [cell for _, cell in ordered]
    return notation_of(cells, lambda index: where(ordered[index][0]), decimal, strict)


def _candidates(cells: pl.Series, point_is_proven: bool) -> list[tuple[int, str]]:
    """Some rows and their cells, in order, among which is the first of each bearing."""
    import polars as pl

    if is_typed(cells.dtype):
        infinite = cells.is_infinite().arg_true()[:1].to_list() if cells.dtype.is_float() else []
        return [(row, str(cells[row])) for row in infinite]
    text = as_written(cells)
    is_cast = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    kinds = [] if point_is_proven else [is_cast & text.str.contains(".", literal=True)]
    is_other = ~is_cast & text.is_not_null()
    if is_other.any():
        kinds.append(is_other & text.str.contains(_WITH_COMMA))
        is_other &= ~kinds[-1]
    if is_other.any():
        is_other &= _unwrapped(text.set(~is_other, None)).is_null()
    others = is_other.arg_true()
    rows = others.filter(text.gather(others).is_first_distinct()).to_list()
    for is_kind in kinds:
        own = is_kind.arg_true()
        is_ambiguous = text.gather(own).str.contains(_THOUSANDS)
        rows += [*own.filter(is_ambiguous).head(1), *own.filter(~is_ambiguous).head(1)]
    rows.sort()
    return list(zip(rows, text.gather(rows), strict=True))


def _first_quantity(cells: pl.Series) -> tuple[int, str] | None:
    text = as_written(cells)
    # Most columns of quantities show one at once.
    for some in (text.head(100), text):
        values = _plain(some)
        for read in (_unwrapped, _with_comma):
            if values.null_count() > some.null_count():
                values = values.fill_null(read(some.set(values.is_not_null(), None)))
        rest = some.filter(values.is_null()).drop_nulls().unique()
        is_one = ~values.is_between(0, 1) | some.is_in([c for c in rest if is_quantity(c)])
        if len(rows := is_one.arg_true()):
            return rows[0], some[rows[0]]
    return None


def as_numbers(cells: pl.Series, notation: Notation) -> pl.Series:
    """Finite Float64, with null for whatever is no number in this notation."""
    import polars as pl

    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / 1e6
    if is_typed(cells.dtype):
        return _finite(cells.cast(pl.Float64))
    text = as_written(cells)
    values = _with_comma(text) if notation.mark == "," else _plain(text)
    if values.null_count() > text.null_count():
        values = values.fill_null(_unwrapped(text.set(values.is_not_null(), None)))
    if values.null_count() == text.null_count():
        return values
    rest = text.filter(values.is_null()).drop_nulls().unique()
    parsed = pl.Series([value_of(cell, notation) for cell in rest], dtype=pl.Float64)
    return values.fill_null(
        text.replace_strict(rest, parsed, default=None, return_dtype=pl.Float64)
    )


def _plain(text: pl.Series) -> pl.Series:
    import polars as pl

    return _finite(text.cast(pl.Float64, strict=False))


def _with_comma(text: pl.Series) -> pl.Series:
    has_point = text.str.contains(".", literal=True).fill_null(False)
    return _plain(text.set(has_point, None).str.replace(",", ".", literal=True))


def _unwrapped(text: pl.Series) -> pl.Series:
    """The numbers in `WRAPPED` cells. Their words are left to Python."""
    return _plain(
        text.str.replace(WRAPPED, "${1}${2}").set(
            ~text.str.contains(WRAPPED).fill_null(False), None
        )
    )


def _finite(values: pl.Series) -> pl.Series:
    is_finite = values.is_finite()
    return values if is_finite.all() else values.set(~is_finite.fill_null(True), None)
