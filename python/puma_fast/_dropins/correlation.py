"""scipy's rank correlations."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, get_args

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._dropins import pvalues
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import Concordance, Ranking, RankProducts, rank_each
from puma_fast._inputs.arrays import (
    as_array,
    check_indexes,
    check_lengths,
    numbers_with_gaps,
    refuse_gaps,
)
from puma_fast._inputs.options import one_of
from puma_fast._messages import InputError, UndefinedMetricWarning, show, warn
from puma_fast._metrics.regression import correlation
from puma_fast._results.base import CORRELATION, magnitude
from puma_fast._types import (
    Alternative,
    ColumnLike,
    FloatOrArray,
    NanPolicy,
    PValueMethod,
    TauVariant,
)


class SignificanceResult(NamedTuple):
    """A correlation and its p-value, which unpack as `statistic, pvalue`.

    Attributes
    ----------
    statistic
        The correlation, from -1 to 1: a float, or a matrix for more than two variables.
    pvalue
        The p-value against there being no correlation, in the same form.
    """

    statistic: FloatOrArray
    pvalue: FloatOrArray

    @property
    def correlation(self) -> FloatOrArray:
        """scipy's older name for the statistic."""
        return self.statistic

    @property
    def magnitude(self) -> str | None:
        """For one pair of variables: "weak", "moderate" or "strong"."""
        return None if np.ndim(self.statistic) else magnitude(self.statistic, CORRELATION)


Test = Callable[[Ranking, Ranking], tuple[float, pvalues.Tails] | None]
"""The statistic and the tails of two ranked variables, or None if either is constant."""


def spearmanr(
    a: ColumnLike,
    b: ColumnLike | None = None,
    axis: int | None = 0,
    nan_policy: NanPolicy = "propagate",
    alternative: Alternative = "two-sided",
) -> SignificanceResult:
    """Compute Spearman's rank correlation and its p-value, with scipy's arguments.

    Tied values share the mean of their ranks. The p-value is exact up to 9 pairs.

    Parameters
    ----------
    a
        A column of numbers, or a table of variables.
    b
        A second column or table. It may be left out if `a` is a table.
    axis
        In a table, each column is a variable (0, the default) or each row is (1). None flattens it.
    nan_policy
        For a missing value, "propagate" (the default) gives NaN with a warning, "omit" leaves out
        its pair, and "raise" makes it an error.
    alternative
        "two-sided" (the default) tests for any correlation, "less" for a negative one, and
        "greater" for a positive one.

    Returns
    -------
    SignificanceResult
        Rho and its p-value, which unpack as `statistic, pvalue`.

    Examples
    --------
    >>> pf.spearmanr([1, 1, 1, 2, 3], [1, 2, 2, 2, 3]).statistic
    0.75
    """
    if axis not in (0, 1, None):
        raise InputError(f"axis is {show(axis)}; it must be 0, 1 or None.")
    variables = _variables({"a": a} if b is None else {"a": a, "b": b}, axis, nan_policy)
    if len(variables) < 2:
        raise InputError("spearmanr needs two variables; pass b, or a table as a.")
    return _correlate(_spearman, variables, nan_policy, alternative)


def kendalltau(
    x: ColumnLike,
    y: ColumnLike,
    *,
    nan_policy: NanPolicy = "propagate",
    method: PValueMethod = "auto",
    variant: TauVariant = "b",
    alternative: Alternative = "two-sided",
    axis: int | None = None,
    keepdims: bool = False,
) -> SignificanceResult:
    """Compute Kendall's rank correlation and its p-value, with scipy's arguments.

    Parameters
    ----------
    x, y
        Two columns of numbers.
    nan_policy
        As for `spearmanr`.
    method
        Whether the p-value is "exact" or from the normal approximation ("asymptotic"). The default,
        "auto", is exact up to 33 pairs without ties, and up to 9 with them.
    variant
        "b" (the default) or "c", which are two ways to allow for ties.
    alternative
        As for `spearmanr`.
    axis
        It is there for calls written for scipy. Only one pair of columns is supported.
    keepdims
        It is there for calls written for scipy, and must stay False.

    Returns
    -------
    SignificanceResult
        Tau and its p-value, which unpack as `statistic, pvalue`.

    Examples
    --------
    >>> round(pf.kendalltau([1, 2, 3, 4, 5], [1, 3, 2, 4, 5]).statistic, 3)
    0.8
    """
    method = one_of(method, "method", get_args(PValueMethod))
    variant = one_of(variant, "variant", get_args(TauVariant))
    if keepdims:
        raise InputError("keepdims=True is not supported; reshape the result instead.")
    columns: list[Any] = [x, y]
    if axis is not None and (axis not in (0, -1) or max(map(np.ndim, columns)) > 1):
        raise InputError(f"axis={show(axis)} is not supported; pass one pair of columns at a time.")
    variables = _variables({"x": x, "y": y}, None, nan_policy)
    return _correlate(
        lambda first, second: _kendall(first, second, method, variant),
        variables,
        nan_policy,
        alternative,
    )


class _Variable(NamedTuple):
    values: Floats
    complete: bool


def _variables(arguments: dict[str, Any], axis: int | None, nan_policy: str) -> list[_Variable]:
    strict = one_of(nan_policy, "nan_policy", get_args(NanPolicy)) == "raise"
    if axis != 1:
        check_indexes(arguments.items())
    tables, variables = {}, []
    for name, data in arguments.items():
        array = as_array(data, name)
        values, gaps = numbers_with_gaps(array.ravel() if axis is None else array, name, table=True)
        if strict:
            refuse_gaps(gaps, name, "fill it in, or pass nan_policy='omit'")
        tables[name] = values = values.T if axis == 1 else values
        for column in np.ascontiguousarray(values.reshape(len(values), -1).T):
            variables.append(_Variable(column, gaps is None or not np.isnan(column).any()))
    check_lengths(tables)
    return variables


def _correlate(
    test: Test, variables: list[_Variable], nan_policy: str, alternative: str
) -> SignificanceResult:
    alternative = one_of(alternative, "alternative", get_args(Alternative))
    complete = [k for k, variable in enumerate(variables) if variable.complete]
    sorts = rank_each([variables[k].values for k in complete]) if complete else []
    rankings = dict(zip(complete, sorts, strict=True))

    def of_pair(i: int, j: int) -> tuple[float, float]:
        outcome = None
        if i in rankings and j in rankings:
            outcome = test(rankings[i], rankings[j])
        elif nan_policy.lower() == "omit":
            x, y = variables[i].values, variables[j].values
            if (kept := ~(np.isnan(x) | np.isnan(y))).any():
                outcome = test(*rank_each([x[kept], y[kept]]))
        if outcome is None:
            return math.nan, math.nan
        return outcome[0], outcome[1].pvalue(alternative)

    if len(variables) == 2:
        result = SignificanceResult(*of_pair(0, 1))
    else:
        matrices = np.empty((2, len(variables), len(variables)))
        for i, j in combinations_with_replacement(range(len(variables)), 2):
            matrices[:, i, j] = matrices[:, j, i] = of_pair(i, j)
        result = SignificanceResult(*matrices)
    if np.isnan(result.statistic).any():
        cause = "is constant"
        if len(complete) < len(variables) and nan_policy.lower() != "omit":
            cause = "has a missing value; pass nan_policy='omit' to leave such pairs out"
        warn(f"The correlation is undefined where a variable {cause}.", UndefinedMetricWarning)
    return result


def _totals(reducer: RankProducts) -> Array | None:
    rows = len(reducer.x.order)
    totals: Array = reducer.observed_totals(Design(rows, rows))[0]
    return totals if totals[1] > 0 and totals[2] > 0 else None


def _spearman(x: Ranking, y: Ranking) -> tuple[float, pvalues.Tails] | None:
    if (totals := _totals(RankProducts(x, y))) is None:
        return None
    rho, rows = float(correlation(totals)), len(x.order)
    if rows <= pvalues.MOST_PERMUTED:
        return rho, pvalues.permuted(pvalues.spearman_null, rho, x, y)
    return rho, pvalues.student(rho, rows)


def _kendall(
    x: Ranking, y: Ranking, method: str, variant: str
) -> tuple[float, pvalues.Tails] | None:
    if (totals := _totals(Concordance(x, y))) is None:
        return None
    tau, excess, rows = float(correlation(totals)), float(totals[0]), len(x.order)
    levels = min(int(np.count_nonzero(x.opens)), int(np.count_nonzero(y.opens)))
    tied, pairs = levels < rows, rows * (rows - 1) // 2
    discordant = round((pairs - excess) / 2)
    if method == "auto":
        small = rows <= (pvalues.MOST_PERMUTED if tied else 33)
        extreme = not tied and min(discordant, pairs - discordant) <= 1
        method = "exact" if small or extreme else "asymptotic"
    if method == "asymptotic":
        tails = pvalues.kendall_normal(excess, x, y)
    elif not tied:
        tails = pvalues.inversions(discordant, rows)
    elif rows <= pvalues.MOST_PERMUTED:
        tails = pvalues.permuted(pvalues.kendall_null, tau, x, y)
    else:
        raise InputError(
            f"method is 'exact', which with ties takes at most {pvalues.MOST_PERMUTED} pairs, "
            f"not {rows:,}; pass method='auto'."
        )
    if variant == "c":
        tau = max(-1.0, min(1.0, 2 * excess * levels / (rows * rows * (levels - 1))))
    return tau, tails
