"""The mean and the quantiles of one sample, or of the latencies between two columns of times."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._engine.order import METHODS, WEIGHTED_METHODS, Quantile
from puma_fast._inputs.arrays import numbers_with_gaps
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import InputError
from puma_fast._metrics.definition import (
    ANY,
    FEW_EVENTS,
    Definition,
    Doubt,
    Family,
    Rows,
    Statistic,
    Widening,
    mean_of,
)
from puma_fast._metrics.operations import read_spans

_TIMES = ("request", "response")


def _read(
    metrics: list[str], *data: Any, timezone: Any = None, dayfirst: Any = None, missing: Any = None
) -> Rows:
    if len(data) == 2:
        return read_spans(data, _TIMES, timezone, dayfirst, missing)
    if timezone is not None or dayfirst is not None:
        raise InputError("timezone= and dayfirst= need two columns: request and response times.")
    numbers, gaps = numbers_with_gaps(data[0], "values")
    return Rows((numbers,), gaps)


VALUES = Family(("values",), _read, truth=0, other_arguments=_TIMES)


def quantile_of(cells: Cells, values: Floats, q: float, method: Any = None) -> Statistic:
    """A quantile of one value per cell, by one of NumPy's methods."""
    weighted = cells.sample_weight is not None
    methods = WEIGHTED_METHODS if weighted else METHODS
    name = "quantile_method (with sample_weight)" if weighted else "quantile_method"
    method = methods[0] if method is None else one_of(method, name, methods)
    return Statistic(
        Quantile(values, q, method, weighted),
        lambda totals: totals[..., 0],
        settings={"quantile_method": method},
        items=lambda: values,
        widen=None if weighted else partial(_widen_tail, cells, values, q),
    )


def _widen_tail(cells: Cells, values: Floats, q: float, doubt: Doubt) -> Widening | None:
    """With few rows beyond the quantile, the order statistics that the binomial law picks."""
    rows, share = len(values) if cells.counts is None else int(cells.counts.sum()), min(q, 1 - q)
    if not 0 < share < 0.5 or rows * share >= 4 * FEW_EVENTS:
        return None
    from scipy.stats import binom

    places = binom.ppf(doubt.tails, rows, q) - [1, 0]
    order = values.argsort()
    found = cells.row_counts()[order].cumsum().searchsorted(places.clip(0, rows - 1), side="right")
    note = f"Only about {rows * share:.2g} rows lie beyond this quantile, which is allowed for."
    if places[0] < 0 or places[1] >= rows:
        needed = math.ceil(math.log(doubt.tails[0]) / math.log1p(-share))
        note = (
            f"This quantile may lie beyond all {rows:,} values, so the interval is too narrow; "
            f"it takes {needed:,} rows to bound it."
        )
    return Widening("binomial", values[order[found]][:, None], note)


def _mean(cells: Cells) -> Statistic:
    return mean_of(cells.columns[0], proportion=True)


def _percentile(cells: Cells, q: float, *, quantile_method: Any = None) -> Statistic:
    return quantile_of(cells, cells.columns[0], q, quantile_method)


def _quantile(cells: Cells, *, q: Any = None, quantile_method: Any = None) -> Statistic:
    if q is None:
        raise InputError("quantile needs q=, from 0 to 1: 0.95 gives the 95th percentile.")
    return quantile_of(cells, cells.columns[0], real_number(q, "q", 0, 1), quantile_method)


def _define(name: str, prepare: Callable[..., Statistic], *parameters: float) -> Definition:
    separable = prepare is _mean
    return Definition(
        name, VALUES, prepare, None, ANY, parameters, counts_missing=False, separable=separable
    )


DEFINITIONS = [
    _define("mean", _mean),
    _define("median", _percentile, 0.5),
    _define("quantile", _quantile),
    *(_define(f"p{p}", _percentile, p / 100) for p in (50, 95, 99)),
]
