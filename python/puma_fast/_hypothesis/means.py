"""Normal-theory intervals: for a mean, and for Cohen's d."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.moments import Moments
from puma_fast._hypothesis.wilcoxon import TOLERANCE, paired_numbers
from puma_fast._inputs.arrays import as_numbers
from puma_fast._inputs.options import flag, one_of, probability
from puma_fast._intervals.formulas import normal_quantiles, student_quantiles
from puma_fast._messages import InputError, UndefinedMetricWarning, warn
from puma_fast._results.base import COHENS_D, ConfidenceInterval, Result, magnitude
from puma_fast._types import (
    ColumnLike,
    MeanMethod,
)


class Summary(NamedTuple):
    n: float
    mean: float
    deviation: float
    """The standard deviation, with n - 1."""

    @classmethod
    def of(cls, moments: Moments) -> Summary:
        return cls(int(moments.n), float(moments.mean), moments.standard_deviation)

    @classmethod
    def of_differences(cls, moments: Moments, largest: float) -> Summary:
        """A spread that is only the rounding of numbers up to `largest` counts as none."""
        summary, noise = cls.of(moments), TOLERANCE * largest
        if summary.deviation > noise:
            return summary
        return cls(summary.n, summary.mean if abs(summary.mean) > noise else 0.0, 0.0)


def inexact_size(x: Floats, y: Floats) -> float:
    """The largest of the numbers, or 0 if all are whole, and so have no rounding to forgive."""
    whole = all((values == np.rint(values)).all() for values in (x, y))
    return 0.0 if whole else float(max(np.abs(x).max(), np.abs(y).max()))


def pooled_deviation(x: Summary, y: Summary) -> float:
    parts = (s.deviation * math.sqrt((s.n - 1) / (x.n + y.n - 2)) for s in (x, y))
    return math.hypot(*parts)


@dataclass(frozen=True, eq=False)
class MeanResult(Result):
    """A mean with its textbook interval, as `mean_ci` returns it.

    Attributes
    ----------
    estimate
        The mean.
    confidence_interval
        The interval, with its ends `low` and `high`.
    standard_error
        The standard deviation over the root of `n`.
    standard_deviation
        That of the values, with n - 1 as the divisor.
    confidence_level
        The level of the interval.
    n
        The number of values.
    method
        "t" or "normal".
    """

    estimate: float
    confidence_interval: ConfidenceInterval
    standard_error: float
    standard_deviation: float
    confidence_level: float
    n: int
    method: str


@dataclass(frozen=True, eq=False)
class CohensDResult(Result):
    """Cohen's d with its interval, as `cohens_d` returns it. `float(result)` gives d.

    Attributes
    ----------
    estimate
        The difference of the means, in standard deviations.
    confidence_interval
        The interval, with its ends `low` and `high`.
    confidence_level
        The level of the interval.
    magnitude
        "negligible", or from 0.2, 0.5 and 0.8 "small", "medium" and "large". It is None if d is
        undefined.
    n
        The number of pairs, or of the values of both samples.
    method
        "paired" or "pooled".
    """

    estimate: float
    confidence_interval: ConfidenceInterval
    confidence_level: float
    magnitude: str | None
    n: int
    method: str

    def __float__(self) -> float:
        return self.estimate


def _tails(confidence_level: float) -> Floats:
    tail = (1 - probability(confidence_level, "confidence_level")) / 2
    return np.array([tail, 1 - tail])


def mean_ci(
    values: ColumnLike, *, confidence_level: float = 0.95, method: MeanMethod = "t"
) -> MeanResult:
    """Compute a mean with the textbook interval, which assumes normal data or a large sample.

    Parameters
    ----------
    values
        A column of two numbers or more.
    confidence_level
        The level of the interval. The default is 0.95.
    method
        Whether the standard error is multiplied by a quantile of Student's "t" distribution (the
        default) or of the "normal" one.

    Returns
    -------
    MeanResult
        The mean as `estimate`, with its `confidence_interval`.

    Examples
    --------
    >>> [round(end, 4) for end in pf.mean_ci([1, 2, 3, 5, 8]).confidence_interval]
    [0.3545, 7.2455]
    """
    method, tails = one_of(method, "method", get_args(MeanMethod)), _tails(confidence_level)
    n, mean, deviation = Summary.of(Moments.of(as_numbers(values, "values")))
    if n < 2:
        raise InputError("values has one row; an interval needs at least two.")
    error = deviation / math.sqrt(n)
    quantiles = student_quantiles(tails, n - 1) if method == "t" else normal_quantiles(tails)
    interval = ConfidenceInterval(*(mean + error * quantiles).tolist())
    return MeanResult(mean, interval, error, deviation, confidence_level, int(n), method)


def cohens_d(
    x: ColumnLike, y: ColumnLike, *, paired: bool = False, confidence_level: float = 0.95
) -> CohensDResult:
    """Compute Cohen's d: the mean of x less that of y, in standard deviations.

    The interval inverts the noncentral t distribution, and so assumes normal data.

    Parameters
    ----------
    x, y
        Two columns of numbers.
    paired
        Whether they are of the same items, row for row. Then the standard deviation is that of x -
        y. By default they are independent samples, and it is their pooled one.
    confidence_level
        The level of the interval. The default is 0.95.

    Returns
    -------
    CohensDResult
        The `estimate` of d, with its `confidence_interval` and the usual word for its `magnitude`.

    Examples
    --------
    >>> d = pf.cohens_d([2, 4, 6, 8], [1, 2, 3])
    >>> round(d.estimate, 6), d.magnitude
    (1.430194, 'large')
    """
    tails = _tails(confidence_level)
    if flag(paired, "paired"):
        x, y = paired_numbers(x, y)
        n, difference, deviation = Summary.of_differences(Moments.of(x - y), inexact_size(x, y))
        size, df = n, n - 1
    else:
        a, b = (Summary.of(Moments.of(as_numbers(*given))) for given in ((x, "x"), (y, "y")))
        n, size, df = a.n + b.n, a.n * b.n / (a.n + b.n), a.n + b.n - 2
        difference, deviation = a.mean - b.mean, pooled_deviation(a, b) if df else 0.0
    if not df:
        raise InputError("x and y have one value each; Cohen's d needs more to find a spread.")
    d, ends = math.nan, [math.nan, math.nan]
    if deviation:
        d = difference / deviation
        ends = [_noncentrality(d * math.sqrt(size), df, p) / math.sqrt(size) for p in tails]
    else:
        warn("Cohen's d is undefined: the values have no spread.", UndefinedMetricWarning)
    method = "paired" if paired else "pooled"
    return CohensDResult(
        d, ConfidenceInterval(*ends), confidence_level, magnitude(d, COHENS_D), int(n), method
    )


def _noncentrality(t: float, df: float, above: float) -> float:
    """The noncentrality at which a share `above` of the distribution exceeds `t`.

    That is a quantile of t S + Z, with S^2 a chi-square over its degrees of freedom. It is
    integrated over whichever term is narrower, because scipy's nct gives NaN far in the tails.
    """
    from scipy import optimize, special

    if t < 0:
        return -_noncentrality(-t, df, 1 - above)
    z = np.linspace(-8, 8, 4001)
    weights = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    s = np.sqrt(special.chdtri(df, special.ndtr(z)) / df)

    def excess(delta: float) -> float:
        if t * t < 2 * df:
            below = special.ndtr(delta - t * s)
        else:
            below = special.chdtr(df, df * (np.maximum(delta - z, 0) / t) ** 2)
        return float((weights * below).sum()) - above

    return float(optimize.brentq(excess, t * s.min() - 10, t * s.max() + 10, xtol=1e-12))
