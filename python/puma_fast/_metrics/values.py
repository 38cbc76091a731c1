"""The mean and the quantiles of one sample, or of the latencies between two columns of times."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Fact, Items, range_of
from puma_fast._engine.order import METHODS, WEIGHTED_METHODS
from puma_fast._engine.parts.quantiles import quantile_reduction
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import numbers_with_gaps
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import InputError, Note, argument, keyword, show
from puma_fast._metrics.baselines import Pool
from puma_fast._metrics.definition import ANY, UNIT, Argument, Definition, Family, Rows
from puma_fast._metrics.operations import day_order, describe_spans, read_spans
from puma_fast._metrics.statistic import Statistic, mean_of
from puma_fast._metrics.unseen import WEIGHTS, Unseen, effective_units

# With more rows than this beyond a quantile, one more moves it by a tenth of its standard error.
_THIN_TAIL = 100
_MOST_SORTED = 1 << 20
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
    if gaps is not None and missing == "wrong":
        numbers = np.nan_to_num(numbers)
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
        unseen=partial(_unseen_value, items, q),
        items=items,
        of_items=partial(quantile_reduction, q=q, method=method),
    )


def _pool(cells: Cells, items: Items) -> Pool:
    return Pool.of(cells.derive(items), cells.design.cell_weights())


def _unseen_value(items: Items, q: float, facts: Facts, totals: Floats) -> Unseen:
    """One more value, below or above all the others, moves the quantile's level among them."""
    units, shifts = effective_units(facts), np.zeros((2, len(WEIGHTS)))
    beyond, farthest = units * min(q, 1 - q), None
    if beyond < _THIN_TAIL and facts.rows <= _MOST_SORTED:
        pool = facts.find(Fact(bind(_pool, items), Pool.merged))
        levels = q + np.array([[q - 1], [q]]) * WEIGHTS / units
        shares = pool.shares()
        values = np.interp(levels, shares.cumsum() - shares / 2, pool.values)
        shifts = values - values[:, :1]
        farthest = partial(_order_bounds, pool, q, min(units, facts.units))
    unbounded = np.array([1 - q, q]) ** units if 0 < q < 1 else np.zeros(2)
    text = f"Only about {beyond:.2g} rows lie beyond this quantile."
    note = Note("thin_tail", text) if 0 < beyond < 20 and q != 0.5 else None
    return Unseen(shifts[:, None, :, None], unbounded, note, farthest)


def _order_bounds(pool: Pool, q: float, units: float, tail: float) -> Floats:
    """Two of the values that bound the quantile, by Bernstein's inequality.

    Beside a wide gap, as before a timeout, a shift would otherwise carry an end past all values.
    """
    # The tail is squared, to leave room for clusters and weights of unequal size.
    step = -math.log(tail * tail) / (3 * units)
    margin = step + math.sqrt(step * step + 6 * step * q * (1 - q))
    places = pool.shares().cumsum().searchsorted([q - margin, q + margin])
    return np.asarray(pool.values[np.minimum(places, len(pool) - 1)])


def _mean(facts: Facts, *, bounds: Any = None) -> Statistic:
    """`bounds` is the scale of a rating. Without it, only values from 0 to 1 count as bounded."""
    least, greatest = facts.overall.find_jointly(range_of(column))
    are_scores = least >= 0 and greatest <= 1
    if facts.incomplete and not are_scores:
        raise InputError(
            f"{keyword('missing', 'wrong')} counts a missing value as 0, which suits only scores "
            f"from 0 to 1, but there is a value of {least if least < 0 else greatest:g}; "
            f"fill the gaps yourself, or pass {keyword('missing', 'drop')}."
        )
    scale = scale_of(least, greatest, bounds)
    return mean_of(column, proportion=bounds is None or scale == UNIT, bounds=scale)


def scale_of(least: float, greatest: float, bounds: Any) -> tuple[float, float] | None:
    """The range that some values could have, if `bounds=` or they themselves tell."""
    if bounds is None:
        return UNIT if least >= 0 and greatest <= 1 else None
    if isinstance(bounds, str) or np.shape(bounds) != (2,):
        raise InputError(f"{argument('bounds')} is {show(bounds)}; it must be (least, greatest).")
    low, high = (real_number(end, "bounds") for end in bounds)
    if not (low <= least and greatest <= high and low < high):
        raise InputError(
            f"{argument('bounds')} is {show(bounds)}, but the values run from {least:g} to "
            f"{greatest:g}; give the least and the greatest value that there can be."
        )
    return low, high


def _percentile(facts: Facts, q: float, *, quantile_method: Any = None) -> Statistic:
    return quantile_of(facts, column, q, quantile_method)


def _quantile(facts: Facts, *, q: Any = None, quantile_method: Any = None) -> Statistic:
    if q is None:
        raise InputError(
            f"quantile needs {keyword('q')}, from 0 to 1: 0.95 gives the 95th percentile."
        )
    return quantile_of(facts, column, real_number(q, "q", 0, 1), quantile_method)


def _at(q: str) -> str:
    return f"sorted(values)[{q} * (n - 1)], by default interpolated linearly between neighbours"


_define = partial(
    Definition, family=VALUES, bounds=ANY, higher_is_better=None, counts_missing=False
)
_order = partial(_define, prepare=_percentile, additive=False, in_parts=True)
DEFINITIONS = [
    _define(
        "mean",
        prepare=_mean,
        title="mean",
        help="The mean of the values.",
        formula="sum(values) / n",
        missing_as_zero=True,
    ),
    _order(
        "median",
        parameters=(0.5,),
        title="median",
        help="The middle one of the values.",
        formula=_at("0.5"),
    ),
    _order(
        "quantile",
        prepare=_quantile,
        title="quantile",
        help="The value that a share q of the values lies below.",
        formula=f"{_at('q')}; needs q=, from 0 to 1",
    ),
    *(
        _order(
            f"p{p}",
            parameters=(p / 100,),
            title=f"p{p}",
            help=f"The {p}th percentile.",
            formula=_at(str(p / 100)),
        )
        for p in (50, 95, 99)
    ),
]
