"""Users' own metrics: sums that run in the kernels, and plain functions that do not."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells, Opaque, column
from puma_fast._engine.facts import Fact, Reduction
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import (
    as_array,
    check_lengths,
    is_absent,
    numbers_with_gaps,
    refuse_gaps,
)
from puma_fast._messages import InputError, InputTypeError, show
from puma_fast._metrics.definition import ANY, Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, all_columns, mean_of, of_means

# What a function raises on too few rows, or on one class.
_OF_FEW_ROWS = (ValueError, ArithmeticError, LookupError)


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric of your own that is a formula of the means of some numbers per row.

    It is resampled in the compiled kernels, like the built-in ones. It registers nothing: pass the
    object where a metric's name would go.

    Parameters
    ----------
    name
        What results call it.
    rows
        A function from the data to an (n, d) array of numbers, in which each row depends on its own
        data alone. It gets read-only NumPy arrays, with numbers as float64.
    formula
        A function from the means of those numbers, of shape (..., d), to scores of shape (...). It
        may be called from several threads. The default is the mean of the only column.
    higher_is_better
        Whether a higher score is better, as is the default, or None if the metric has no direction.
    bounds
        The least and the greatest score that there can be. By default there is no limit.

    Examples
    --------
    >>> close = pf.Metric("close", rows=lambda y, p: abs(y - p) <= 1, bounds=(0, 1))
    >>> pf.score(close, [1, 2, 3, 5], [1, 3, 8, 5])
    0.75
    """

    name: str
    _: KW_ONLY
    rows: Callable[..., ArrayLike]
    formula: Callable[[Floats], ArrayLike] | None = None
    higher_is_better: bool | None = True
    bounds: tuple[float, float] = ANY

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputTypeError(f"name is {show(self.name)}; it must be a string.")
        for name, function in (("rows", self.rows), ("formula", self.formula or len)):
            if not callable(function):
                raise InputTypeError(f"{name} is {show(function)}; it must be a function.")
        if np.shape(self.bounds) != (2,) or not self.bounds[0] < self.bounds[1]:
            raise InputError(f"bounds is {show(self.bounds)}; it must be (least, greatest).")


def _family(arity: int, read: Callable[..., Rows], **kind: Any) -> Family:
    names = {1: ["values"], 2: ["y_true", "y_pred"]}.get(arity)
    names = names or [f"data[{place}]" for place in range(max(arity, 1))]
    arguments = tuple(Argument(name, "any", table=True) for name in names)
    return Family(arguments, read, truth=min(arity - 1, 1), **kind)


def _arrays(data: tuple[Any, ...], family: Family) -> tuple[list[Array], Any]:
    """The data as arrays, numbers widened to float64, and the rows that lack a prediction."""
    arrays, gaps = {}, []
    for place, (name, given) in enumerate(zip(family.names, data, strict=True)):
        array = as_array(given, name)
        absent = None
        first = next((value for value in array.flat if not is_absent(value)), 0.0)
        if array.ndim <= 2 and isinstance(first, int | float | np.integer | np.floating):
            array, absent = numbers_with_gaps(array, name, table=True)
        elif array.dtype == object and array.ndim == 1:
            absent = np.fromiter(map(is_absent, array), bool)
        if absent is not None and absent.any():
            if place < family.truth:
                refuse_gaps(absent, name)
            gaps.append(absent)
        arrays[name] = array.view()
        arrays[name].setflags(write=False)
    check_lengths(arrays)
    return list(arrays.values()), np.logical_or.reduce(gaps) if gaps else None


def define_sum(metric: Metric, arity: int) -> Definition:
    def read(metrics: list[str], *data: Any) -> Rows:
        arrays, gaps = _arrays(data, family)
        kept = np.arange(len(arrays[0])) if gaps is None else np.flatnonzero(~gaps)
        given = metric.rows(*(arrays if gaps is None else [array[kept] for array in arrays]))
        values = np.asarray(given, dtype=np.float64)
        if values.shape[:1] != kept.shape or values.ndim > 2 or 0 in values.shape[1:]:
            raise InputError(
                f"rows of {metric.name!r} gave shape {values.shape}; it must be ({len(kept)}, d)."
            )
        columns = np.zeros((math.prod(values.shape[1:]), len(arrays[0])))
        columns[:, kept] = values.T
        if not np.isfinite(columns).all():
            row = np.isfinite(columns).all(axis=0).argmin()
            raise InputError(
                f"rows of {metric.name!r} gave {columns[:, row].tolist()} at row {row}; "
                "it must give finite numbers, so handle that case in it or remove the row."
            )
        return Rows(tuple(columns), gaps)

    def formula(means: Floats) -> Floats:
        assert metric.formula is not None
        scores = np.asarray(metric.formula(means), np.float64)
        if scores.shape != means.shape[:-1]:
            raise InputError(
                f"formula of {metric.name!r} turned shape {means.shape} into {scores.shape}; "
                "it must remove the last axis, as means[..., 0] does."
            )
        return scores

    def check_bounds(totals: Floats, score: float) -> None:
        low, high = metric.bounds
        if score < low - 1e-9 or score > high + 1e-9:
            raise InputError(
                f"{metric.name} is {score:g}, outside bounds={metric.bounds}; correct them."
            )

    def prepare(facts: Facts) -> Statistic:
        if metric.formula is not None:
            return of_means(all_columns, formula, caveat=check_bounds)
        if len(facts.reading.columns) > 1:
            raise InputError(f"rows of {metric.name!r} gave several columns; pass formula=.")
        return mean_of(column, caveat=check_bounds)

    family = _family(arity, read, custom=True)
    return Definition(
        metric.name,
        family,
        prepare,
        title=metric.name,
        help="A user's formula of the means of some numbers per row.",
        formula="mean(rows(data))" if metric.formula is None else "formula(means of rows(data))",
        bounds=metric.bounds,
        higher_is_better=metric.higher_is_better,
        counts_missing=False,
    )


class _Calls(Reducer):
    """Builds each resample, and calls a function on it."""

    width = 1
    threaded = False

    def __init__(self, function: Callable[..., Any], cells: Cells) -> None:
        self.function, self.arrays = function, [opaque.values for opaque in cells.columns]

    def totals(self, weights: Array) -> Floats:
        scores = []
        for counts in weights:
            rows = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
            scores.append(self.function(*(array[rows] for array in self.arrays)))
        try:
            return np.array(scores, dtype=np.float64).reshape(len(weights), -1)
        except (TypeError, ValueError):
            raise InputTypeError(
                f"The metric returned {show(scores[0])}; it must return a number, or the same "
                "number of them for every resample."
            ) from None


def _shape_or_error(function: Callable[..., Any], cells: Cells) -> tuple[int, ...] | Exception:
    try:
        return tuple(np.shape(function(*(opaque.values.copy() for opaque in cells.columns))))
    except _OF_FEW_ROWS as error:
        return error


def _any_shape(outcomes: list[tuple[int, ...] | Exception]) -> tuple[int, ...] | Exception:
    shapes = sorted({outcome for outcome in outcomes if isinstance(outcome, tuple)})
    if len(shapes) > 1:
        raise InputError(
            f"The metric returned the shape {shapes[0]} for one slice and {shapes[1]} for another; "
            "it must return as many numbers for each, so tell it the classes."
        )
    return shapes[0] if shapes else outcomes[0]


def _or_nan(function: Callable[..., Any], shape: tuple[int, ...], *arrays: Array) -> Any:
    try:
        return function(*arrays)
    except _OF_FEW_ROWS:
        return np.full(shape, np.nan)


def takes_keyword(function: Callable[..., Any], name: str, arity: int) -> bool:
    """Whether the function can be given this keyword after so many positional arguments."""
    import inspect

    try:
        inspect.signature(function).bind_partial(*[None] * arity, **{name: None})
    except (TypeError, ValueError):
        return False
    return True


def define_function(
    function: Callable[..., Any], arity: int, options: Mapping[str, Any]
) -> Definition:
    if options.get("sample_weight") is not None:
        raise InputError(
            "sample_weight cannot be applied to a plain function; pass the weights as one more "
            "data argument, or use pf.Metric."
        )
    options = {n: value for n, value in options.items() if n not in ("sample_weight", "missing")}
    bound = partial(function, **options)
    attempt = Fact(partial(_shape_or_error, bound), _any_shape)

    def read(metrics: list[str], *data: Any) -> Rows:
        named = zip(data, family.names, strict=True)
        columns = tuple(Opaque(as_array(given, name)) for given, name in named)
        return Rows(columns, _arrays(data, family)[1])

    def prepare(facts: Facts) -> Statistic:
        call, undefined = bound, "the function returned NaN"
        if facts.overall is not facts:
            # A few rows may be too few for the function. If all slices are, the fault is its own.
            if isinstance(shape := facts.overall.find(attempt), Exception):
                raise shape
            if isinstance(error := facts.find(attempt), Exception):
                undefined = f"the function raised {error!r}"
            call = partial(_or_nan, bound, shape)
        return Statistic(
            Reduction(_Calls, partial(_Calls, call)),
            lambda totals: totals[..., 0] if totals.shape[-1] == 1 else totals,
            undefined=undefined,
        )

    family = _family(arity, read, opaque=True)
    name = getattr(function, "__name__", type(function).__name__)
    return Definition(
        name,
        family,
        prepare,
        title=name,
        help="A user's function of the data.",
        formula=f"{name}(data)",
        bounds=ANY,
        higher_is_better=None,
        counts_missing=False,
        additive=False,
    )
