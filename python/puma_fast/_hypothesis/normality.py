"""Tests of normality, and what they mean for a paired test."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.ranks import in_order
from puma_fast._hypothesis.wilcoxon import TOLERANCE, one_sample_only, paired_numbers
from puma_fast._inputs.options import probability
from puma_fast._messages import InputError, UndefinedMetricWarning, warn
from puma_fast._results.base import Result, Significance
from puma_fast._types import (
    ColumnLike,
    NanPolicy,
)

_MOST_FOR_SHAPIRO = 5000
_LEAST_FOR_KS = 51


@dataclass(frozen=True, eq=False)
class NormalityTest(Significance):
    """One test of normality, which unpacks as `statistic, pvalue`.

    Attributes
    ----------
    statistic
        Shapiro and Wilk's W, or Kolmogorov and Smirnov's distance.
    pvalue
        A small one is evidence that the values are not normal.
    n
        The number of values.
    notes
        Sentences on anything unusual.
    """

    statistic: float
    pvalue: float
    n: int
    notes: list[str]


@dataclass(frozen=True, eq=False)
class NormalityResult(Result):
    """Whether some values look normal, as `normality` returns it.

    Attributes
    ----------
    normal
        Whether the values vary and no test rejected normality.
    recommended_test
        "t" or "wilcoxon", as `compare(test=...)` takes them.
    advice
        The recommendation and its reason, in a sentence.
    shapiro
        The Shapiro-Wilk test.
    ks
        The Kolmogorov-Smirnov test with Lilliefors' correction, or None up to 50 values.
    n
        The number of values.
    notes
        Sentences on anything unusual.
    qq
        The points of a Q-Q plot: the normal quantiles, and the sorted values.
    """

    normal: bool
    recommended_test: Literal["t", "wilcoxon"]
    advice: str
    shapiro: NormalityTest
    ks: NormalityTest | None
    n: int
    notes: list[str]
    qq: tuple[Floats, Floats] = field(repr=False)


def shapiro(
    x: ColumnLike,
    *,
    axis: int | None = None,
    nan_policy: NanPolicy = "raise",
    keepdims: bool = False,
) -> NormalityTest:
    """Test for normality by Shapiro and Wilk's method, at any offset and scale.

    Parameters
    ----------
    x
        A column of three numbers or more.
    axis
        It is there for calls written for scipy. Only one column is tested at a time.
    nan_policy
        "omit" leaves out the rows with a missing value. Under "raise" (the default) and "propagate"
        they are an error.
    keepdims
        It is there for calls written for scipy, and must stay False.

    Returns
    -------
    NormalityTest
        W and its p-value, which unpack as `statistic, pvalue`. Constant data gives NaN and a
        warning.

    Examples
    --------
    >>> pf.shapiro([1, 2, 3, 5, 8, 13, 40]).pvalue < 0.05
    True
    """
    one_sample_only(axis, keepdims)
    result = _shapiro(in_order(paired_numbers(x, None, nan_policy)[0]))
    if result.n > _MOST_FOR_SHAPIRO and not math.isnan(result.pvalue):
        warn(result.notes[0])
    return result


def _standardised(ordered: Floats) -> Floats:
    centred = ordered - ordered[len(ordered) // 2]
    scaled: Floats = centred / np.abs(centred).max()
    return scaled


def _shapiro(ordered: Floats) -> NormalityTest:
    from scipy import stats

    n = len(ordered)
    if n < 3:
        raise InputError(f"x has {n} values; a test of normality needs at least 3.")
    if ordered[0] == ordered[-1]:
        note = "Shapiro-Wilk is undefined: the values are all equal."
        warn(note, UndefinedMetricWarning)
        return NormalityTest(math.nan, math.nan, n, [note])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        statistic, pvalue = stats.shapiro(_standardised(ordered))
    notes = [f"Shapiro-Wilk's p-value is unreliable past {_MOST_FOR_SHAPIRO:,} values."]
    pvalue = min(max(float(pvalue), 0.0), 1.0)
    return NormalityTest(float(statistic), pvalue, n, notes if n > _MOST_FOR_SHAPIRO else [])


def _lilliefors(ordered: Floats) -> NormalityTest:
    """The distance to the normal with the sample's own mean and SD, which KS tables overrate."""
    from scipy.special import ndtr

    n, values = len(ordered), _standardised(ordered)
    above = np.arange(1, n + 1) / n - ndtr((values - values.mean()) / values.std(ddof=1))
    distance = float(max(above.max(), 1 / n - above.min()))
    # Dallal and Wilkinson's fit, which holds up to p = 0.1.
    size = min(n, 100)
    reach = distance * (n / size) ** 0.49 * math.sqrt(size + 2.78019)
    exponent = -7.01256 * reach**2 + 2.99587 * reach - 0.122119
    pvalue: Any = math.exp(exponent + 0.974598 / math.sqrt(size) + 1.67997 / size)
    # Beyond it, polynomials in Stephens' modified statistic.
    modified = distance * (math.sqrt(n) - 0.01 + 0.85 / math.sqrt(n))
    if modified <= 0.302:
        pvalue = 1.0
    elif modified <= 0.5:
        pvalue = np.polyval([81.218052, -138.55152, 80.709644, -19.828315, 2.76773], modified)
    elif pvalue > 0.1 and modified <= 0.9:
        pvalue = np.polyval([-32.355711, 94.029866, -97.490286, 40.662806, -4.901232], modified)
    return NormalityTest(distance, min(float(pvalue), 1.0), n, [])


def normality(
    x: ColumnLike, y: ColumnLike | None = None, *, alpha: float = 0.05
) -> NormalityResult:
    """Say whether values, or paired differences, look normal, and which test to use on them.

    Parameters
    ----------
    x
        A column of three numbers or more.
    y
        A second column, of the same items. If it is given, the differences x - y are tested.
    alpha
        The p-value below which normality is rejected. The default is 0.05.

    Returns
    -------
    NormalityResult
        The answer as `normal`, with the `recommended_test` and the tests behind it.

    Examples
    --------
    >>> pf.normality([1, 2, 3, 5, 8, 13, 40]).recommended_test
    'wilcoxon'
    """
    from scipy.special import ndtri

    alpha = probability(alpha, "alpha")
    x, y = paired_numbers(x, y)
    ordered = in_order(x - y)
    n = len(ordered)
    if y.any() and ordered[-1] - ordered[0] <= TOLERANCE * max(np.abs(x).max(), np.abs(y).max()):
        ordered[:] = ordered[0]
    by_shapiro = _shapiro(ordered)
    varies = ordered[0] < ordered[-1]
    ks = _lilliefors(ordered) if varies and n >= _LEAST_FOR_KS else None
    tests = {
        "Shapiro-Wilk": by_shapiro if n <= _MOST_FOR_SHAPIRO else None,
        "Kolmogorov-Smirnov": ks,
    }
    rejecting = [
        f"{name} p = {t.pvalue:.3g}" for name, t in tests.items() if t and t.pvalue < alpha
    ]
    if not varies:
        advice = "The values are all equal, so a t-test is undefined: use Wilcoxon's test."
    elif rejecting:
        advice = f"Normality is rejected ({', '.join(rejecting)}): use Wilcoxon's test."
    else:
        advice = f"Normality is not rejected at {alpha:g}: the paired t-test is reasonable."
    normal = bool(varies and not rejecting)
    # Blom's plotting positions.
    quantiles = ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
    test: Literal["t", "wilcoxon"] = "t" if normal else "wilcoxon"
    return NormalityResult(
        normal, test, advice, by_shapiro, ks, n, by_shapiro.notes, (quantiles, ordered)
    )
