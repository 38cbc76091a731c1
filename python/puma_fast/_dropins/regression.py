"""scikit-learn's errors of numeric estimates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, get_args, overload

import numpy as np

from puma_fast._base import Floats
from puma_fast._dropins.arguments import row_weights
from puma_fast._engine.cells import Cells
from puma_fast._engine.design import Design
from puma_fast._engine.sample import Facts, Part, Sample
from puma_fast._inputs.arrays import as_numbers, as_weights, check_indexes, check_lengths
from puma_fast._inputs.options import one_of
from puma_fast._messages import InputError, counted
from puma_fast._metrics.regression import mae, mdae, rmse
from puma_fast._metrics.statistic import Statistic
from puma_fast._types import (
    ColumnLike,
    MultiOutput,
)


# fmt: off
@overload
def mean_absolute_error(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None,
    multioutput: Literal["raw_values"],
) -> Floats: ...
@overload
def mean_absolute_error(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None,
    multioutput: Literal["uniform_average"] | ColumnLike = "uniform_average",
) -> float: ...
# fmt: on
def mean_absolute_error(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    sample_weight: ColumnLike | None = None,
    multioutput: MultiOutput | ColumnLike = "uniform_average",
) -> float | Floats:
    """Compute the mean of the absolute errors, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        The true and the estimated number for each item, or tables with a column for each output.
    sample_weight
        A weight for each item. By default all count equally.
    multioutput
        How to combine several outputs: "uniform_average" (the default) takes their mean, a list of
        weights takes their weighted mean, and "raw_values" keeps them apart.

    Returns
    -------
    float or numpy.ndarray
        The error, in the units of the data. With "raw_values" there is one for each output.

    Examples
    --------
    >>> pf.mean_absolute_error([1, 2, 3, 5], [2, 4, 7, 15])
    4.25
    """
    return _per_output(mae, y_true, y_pred, sample_weight, multioutput)


# fmt: off
@overload
def median_absolute_error(
    y_true: ColumnLike, y_pred: ColumnLike, *, multioutput: Literal["raw_values"],
    sample_weight: ColumnLike | None = None,
) -> Floats: ...
@overload
def median_absolute_error(
    y_true: ColumnLike, y_pred: ColumnLike, *,
    multioutput: Literal["uniform_average"] | ColumnLike = "uniform_average",
    sample_weight: ColumnLike | None = None,
) -> float: ...
# fmt: on
def median_absolute_error(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    multioutput: MultiOutput | ColumnLike = "uniform_average",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Compute the median of the absolute errors, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `mean_absolute_error`.
    multioutput
        As for `mean_absolute_error`.
    sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float or numpy.ndarray
        The error, in the units of the data. With "raw_values" there is one for each output.

    Examples
    --------
    >>> pf.median_absolute_error([1, 2, 3, 5], [2, 4, 7, 15])
    3.0
    """
    return _per_output(mdae, y_true, y_pred, sample_weight, multioutput)


# fmt: off
@overload
def root_mean_squared_error(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None,
    multioutput: Literal["raw_values"],
) -> Floats: ...
@overload
def root_mean_squared_error(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None,
    multioutput: Literal["uniform_average"] | ColumnLike = "uniform_average",
) -> float: ...
# fmt: on
def root_mean_squared_error(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    sample_weight: ColumnLike | None = None,
    multioutput: MultiOutput | ColumnLike = "uniform_average",
) -> float | Floats:
    """Compute the root of the mean squared error, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `mean_absolute_error`.
    sample_weight
        As for `mean_absolute_error`.
    multioutput
        As for `mean_absolute_error`.

    Returns
    -------
    float or numpy.ndarray
        The error, in the units of the data. With "raw_values" there is one for each output.

    Examples
    --------
    >>> pf.root_mean_squared_error([1, 2, 3, 5], [2, 4, 7, 15])
    5.5
    """
    return _per_output(rmse, y_true, y_pred, sample_weight, multioutput)


def _per_output(
    prepare: Callable[[Facts], Statistic],
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multioutput: Any,
) -> float | Floats:
    check_indexes([("y_true", y_true), ("y_pred", y_pred), ("sample_weight", sample_weight)])
    truth = as_numbers(y_true, "y_true", table=True)
    predicted = as_numbers(y_pred, "y_pred", table=True)
    check_lengths({"y_true": truth, "y_pred": predicted})
    rows, weights = len(truth), row_weights(sample_weight, truth)
    truth, predicted = truth.reshape(rows, -1).T, predicted.reshape(rows, -1).T
    if len(truth) != len(predicted):
        raise InputError(
            f"y_true has {counted(len(truth), 'column')} but y_pred has {len(predicted)}; "
            "both need one for each output."
        )
    design, errors = Design(rows, rows, None, weights), np.empty(len(truth))
    with np.errstate(all="ignore"):
        for output, columns in enumerate(zip(truth, predicted, strict=True)):
            facts = Facts(Sample.of(Part([Cells(columns, design)]), ()))
            statistic = prepare(facts)
            errors[output] = statistic.formula(facts.totals(statistic.reduction))[0]

    if isinstance(multioutput, str):
        choice = one_of(multioutput, "multioutput", get_args(MultiOutput))
        return errors if choice == "raw_values" else float(errors.mean())
    output_weights = as_weights(multioutput, "multioutput")
    if len(output_weights) != len(errors):
        raise InputError(
            f"multioutput has {counted(len(output_weights), 'weight')} for "
            f"{counted(len(errors), 'output')}; pass one for each column of y_true."
        )
    return float(np.average(errors, weights=output_weights))
