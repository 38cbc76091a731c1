"""The mean and the quantiles of one sample, or of the latencies between two columns of times."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import column
from puma_fast._engine.facts import Items
from puma_fast._engine.order import METHODS, WEIGHTED_METHODS
from puma_fast._engine.parts.quantiles import quantile_reduction
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import numbers_with_gaps
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import InputError, Note, argument, keyword
from puma_fast._metrics.definition import ANY, Argument, Definition, Family, Rows
from puma_fast._metrics.operations import day_order, describe_spans, read_spans
from puma_fast._metrics.statistic import FEW_EVENTS, Allowance, Observed, Statistic, mean_of

_TIMES = ("request", "response")


def _read(
    metrics: list[str], *data: Any, timezone: Any = None, dayfirst: Any = None, missing: Any = None
) -> Rows:
    if len(data) == 2:
        return read_spans(data, _TIMES, timezone, dayfirst, missing)
    if timezone is not None or dayfirst is not None:
        raise InputError(
            f"{keyword('timezone')} and {keyword('dayfirst')} need two columns: request and "
            "response times."
        )
    numbers, gaps = numbers_with_gaps(data[0], "values")
    return Rows((numbers,), gaps)


_LATENCIES = Family(
    tuple(Argument(name, "time") for name in _TIMES),
    _read,
    truth=0,
    describe=partial(describe_spans, _TIMES[0]),
    inferred=day_order(_TIMES),
)
VALUES = Family((Argument("values", "number"),), _read, truth=0, other_form=_LATENCIES)


def quantile_of(facts: Facts, items: Items, q: float, method: Any = None) -> Statistic:
    """A quantile of one value per cell, by one of NumPy's methods."""
    methods = WEIGHTED_METHODS if facts.weighted else METHODS
    name = "quantile_method"
    if facts.weighted:
        name = f"{argument(name)} (with {argument('sample_weight')})"
    method = methods[0] if method is None else one_of(method, name, methods)
    return Statistic(
        quantile_reduction(items, q, method),
        lambda totals: totals[..., 0],
        settings={"quantile_method": method},
        allowance=None if facts.weighted else partial(_thin_tail, items, q),
        items=items,
        of_items=partial(quantile_reduction, q=q, method=method),
    )


def _thin_tail(items: Items, q: float, observed: Observed) -> Allowance | None:
    """With few rows beyond the quantile, the order statistics that the binomial law picks."""
    rows, share = observed.facts.rows, min(q, 1 - q)
    if not 0 < share < 0.5 or rows * share >= 4 * FEW_EVENTS:
        return None
    from scipy.stats import binom

    ranks = binom.ppf(observed.tails, rows, q) - [1, 0]
    # The value of rank r, from 0, is the inverted CDF's at any level from r / n to (r + 1) / n.
    levels = ((ranks.clip(0, rows - 1) + 0.5) / rows).tolist()
    ends = [
        observed.facts.totals(quantile_reduction(items, level, "inverted_cdf")) for level in levels
    ]
    bounds: Floats = np.concatenate(ends)
    if ranks[0] < 0 or ranks[1] >= rows:
        needed = math.ceil(math.log(observed.tails[0]) / math.log1p(-share))
        text = (
            f"This quantile may lie beyond all {rows:,} values, so the interval is too narrow; "
            f"it takes {needed:,} rows to bound it."
        )
        return Allowance("binomial", bounds, Note("unbounded_quantile", text, needed=needed))
    text = f"Only about {rows * share:.2g} rows lie beyond this quantile, which is allowed for."
    return Allowance("binomial", bounds, Note("thin_tail", text))


def _mean(facts: Facts) -> Statistic:
    return mean_of(column, proportion=True)


def _percentile(facts: Facts, q: float, *, quantile_method: Any = None) -> Statistic:
    return quantile_of(facts, column, q, quantile_method)


def _quantile(facts: Facts, *, q: Any = None, quantile_method: Any = None) -> Statistic:
    if q is None:
        raise InputError(
            f"quantile needs {keyword('q')}, from 0 to 1: 0.95 gives the 95th percentile."
        )
    return quantile_of(facts, column, real_number(q, "q", 0, 1), quantile_method)


_define = partial(
    Definition, family=VALUES, bounds=ANY, higher_is_better=None, counts_missing=False
)
_order = partial(_define, prepare=_percentile, additive=False, in_parts=True)
DEFINITIONS = [
    _define("mean", prepare=_mean, title="mean", help="The mean of the values."),
    _order("median", parameters=(0.5,), title="median", help="The middle one of the values."),
    _order(
        "quantile",
        prepare=_quantile,
        title="quantile",
        help="The value that a share q of the values lies below.",
    ),
    *(
        _order(f"p{p}", parameters=(p / 100,), title=f"p{p}", help=f"The {p}th percentile.")
        for p in (50, 95, 99)
    ),
]
