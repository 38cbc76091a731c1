"""scikit-learn's errors of numeric estimates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from puma_fast._dropins.arguments import row_weights
from puma_fast._engine.cells import Cells
from puma_fast._engine.design import Design
from puma_fast._engine.sample import Facts, Part, Sample
from puma_fast._inputs.arrays import as_numbers, as_weights, check_indexes, check_lengths
from puma_fast._inputs.options import one_of
from puma_fast._messages import InputError, counted
from puma_fast._metrics.regression import mae, mdae, rmse
from puma_fast._metrics.statistic import Statistic


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_true - y_pred|.

    With a column per output, `multioutput` is "uniform_average", "raw_values" or their weights.
    """
    return _per_output(mae, y_true, y_pred, sample_weight, multioutput)


def median_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: Any = "uniform_average", sample_weight: Any = None
) -> Any:
    """The median of |y_true - y_pred|, with the options of `mean_absolute_error`."""
    return _per_output(mdae, y_true, y_pred, sample_weight, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of the mean of (y_true - y_pred)^2, with the options of `mean_absolute_error`."""
    return _per_output(rmse, y_true, y_pred, sample_weight, multioutput)


def _per_output(
    prepare: Callable[[Facts], Statistic],
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multioutput: Any,
) -> Any:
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
        choice = one_of(multioutput, "multioutput", ("uniform_average", "raw_values"))
        return errors if choice == "raw_values" else float(errors.mean())
    output_weights = as_weights(multioutput, "multioutput")
    if len(output_weights) != len(errors):
        raise InputError(
            f"multioutput has {counted(len(output_weights), 'weight')} for "
            f"{counted(len(errors), 'output')}; pass one for each column of y_true."
        )
    return float(np.average(errors, weights=output_weights))
