"""Wilcoxon's signed-rank test."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.ranks import rank
from puma_fast._inputs.arrays import check_indexes, check_lengths, numbers_with_gaps, refuse_gaps
from puma_fast._inputs.options import flag, one_of
from puma_fast._intervals.formulas import normal_cdf
from puma_fast._messages import InputError, InputTypeError, Note, counted, show
from puma_fast._results.base import WILCOXON_R, Significance, magnitude
from puma_fast._types import (
    Alternative,
    ColumnLike,
    NanPolicy,
    PValueMethod,
    ZeroMethod,
)

# Differences are equal within 16 units in the last place of the numbers they came from.
TOLERANCE = 2.0**-48
# The exact distribution takes pairs x the sum of their ranks in steps: 500 pairs take 30 ms.
_MOST_AUTO_PAIRS, _MOST_PAIRS, _MOST_RANK_SUM = 500, 1000, 5_000_000


@dataclass(frozen=True, eq=False)
class WilcoxonResult(Significance):
    """The outcome of a signed-rank test, which unpacks as `statistic, pvalue`.

    Attributes
    ----------
    statistic
        W: the smaller rank sum if the test is two-sided, and otherwise that of the positive
        differences.
    pvalue
        A small one is evidence that the differences are not centred on zero.
    zstatistic
        The statistic on a normal scale. It is positive if x tends to exceed y.
    effect_size
        r, which is Z over the root of `n`.
    magnitude
        "negligible", or from 0.1, 0.3 and 0.5 "small", "medium" and "large".
    n
        The number of pairs that were ranked.
    method
        "exact" or "asymptotic", whichever was used.
    notes
        Sentences on anything unusual, such as too few pairs for any outcome to be significant.
    """

    statistic: float
    pvalue: float
    zstatistic: float
    effect_size: float
    magnitude: str | None
    n: int
    method: str
    notes: list[Note]


def wilcoxon(
    x: ColumnLike,
    y: ColumnLike | None = None,
    zero_method: ZeroMethod = "wilcox",
    correction: bool = False,
    alternative: Alternative = "two-sided",
    method: PValueMethod | Literal["approx"] = "auto",
    *,
    axis: int | None = 0,
    nan_policy: NanPolicy = "raise",
    keepdims: bool = False,
    mode: PValueMethod | Literal["approx"] | None = None,
) -> WilcoxonResult:
    """Test paired numbers by Wilcoxon's signed-rank test, with scipy's arguments.

    Differences within rounding of zero or of each other count as such, except under
    `method="asymptotic"`, which reproduces scipy.

    Parameters
    ----------
    x
        A column of numbers, or without `y` the differences themselves.
    y
        A second column, of the same items. The differences are then x - y.
    zero_method
        For differences of zero: "wilcox" (the default) leaves them out, "pratt" ranks them and then
        drops their ranks, and "zsplit" gives half of their ranks to each side.
    correction
        Whether the normal approximation has a continuity correction. By default it has none.
    alternative
        "two-sided" (the default) tests for any shift, "less" for x tending to lie below y, and
        "greater" for above.
    method
        Whether the p-value is "exact" or from the normal approximation ("asymptotic", or "approx").
        The default, "auto", is exact up to 500 non-zero pairs, even with ties and zeros.
    axis
        It is there for calls written for scipy. Only one column is tested at a time.
    nan_policy
        "omit" leaves out the rows with a missing value. Under "raise" (the default) and "propagate"
        they are an error.
    keepdims
        It is there for calls written for scipy, and must stay False.
    mode
        scipy's older name for `method`. Give only one of them.

    Returns
    -------
    WilcoxonResult
        W and its p-value, which unpack as `statistic, pvalue`, and an `effect_size`.

    Examples
    --------
    >>> statistic, pvalue = pf.wilcoxon([1, 1, 2, 2, 3, -1, 0, 0])
    >>> statistic, pvalue
    (2.0, 0.125)
    """
    one_sample_only(axis, keepdims)
    if mode is not None and method not in ("auto", mode):
        raise InputTypeError(
            f"method is {show(method)} and mode, its older name, {show(mode)}; pass only method."
        )
    name, method = ("method", method) if mode is None else ("mode", mode)
    x, y = paired_numbers(x, y, nan_policy)
    return signed_rank(
        x,
        y,
        None,
        one_of(alternative, "alternative", get_args(Alternative)),
        one_of(
            "asymptotic" if method == "approx" else method,
            name,
            get_args(PValueMethod),
        ),
        one_of(zero_method, "zero_method", get_args(ZeroMethod)),
        flag(correction, "correction"),
    )


def one_sample_only(axis: object, keepdims: object) -> None:
    if axis not in (0, -1, None) or keepdims:
        raise InputError(
            f"axis is {show(axis)} and keepdims {show(keepdims)}, but tables are not supported; "
            "test one column at a time."
        )


def paired_numbers(x: Any, y: Any, nan_policy: str = "raise") -> tuple[Floats, Floats]:
    """Two columns of equal length; y is zero if absent. Only "omit" lets a gap pass."""
    omit = one_of(nan_policy, "nan_policy", get_args(NanPolicy)) == "omit"
    given = {"x": x} if y is None else {"x": x, "y": y}
    check_indexes(given.items())
    columns = {name: numbers_with_gaps(data, name) for name, data in given.items()}
    check_lengths({name: values for name, (values, _) in columns.items()})
    for name, (_, gaps) in columns.items():
        refuse_gaps(None if omit else gaps, name)
    x = columns["x"][0]
    y = np.zeros(len(x)) if y is None else columns["y"][0]
    if omit:
        kept = ~(np.isnan(x) | np.isnan(y))
        if not kept.any():
            raise InputError("x or y is missing in every row, so there is nothing to test.")
        x, y = x[kept], y[kept]
    return x, y


def signed_rank(
    x: Floats,
    y: Floats,
    counts: Ints | None,
    alternative: str,
    method: str = "auto",
    zero_method: str = "wilcox",
    correction: bool = False,
) -> WilcoxonResult:
    """The test on checked pairs, each of which occurs `counts` times."""
    sizes, positives, zeros = _tie_groups(x, y, counts, method != "asymptotic")
    pairs, ranked_zeros = int(sizes.sum()), 0 if zero_method == "wilcox" else zeros
    ranks = sizes.cumsum() - (sizes - 1) / 2 + ranked_zeros
    plus, total = float((ranks * positives).sum()), float((ranks * sizes).sum())
    variance, zero_rank = float((ranks * ranks * sizes).sum()) / 4, (zeros + 1) / 2
    split = zeros * zero_rank / 2 if zero_method == "zsplit" else 0.0
    variance += split * zero_rank / 2
    excess = plus - total / 2
    if correction:
        excess -= 0.5 * {"greater": 1, "less": -1}.get(alternative, float(np.sign(excess)))
    z = excess / math.sqrt(variance) if pairs else 0.0
    feasible = pairs <= _MOST_PAIRS and total <= _MOST_RANK_SUM
    if method == "auto":
        method = "exact" if feasible and pairs <= _MOST_AUTO_PAIRS else "asymptotic"
    if method == "exact" and not feasible:
        raise InputError(
            f"method is 'exact', which takes up to {_MOST_PAIRS:,} non-zero pairs whose ranks sum "
            f"to {_MOST_RANK_SUM:,}, but there are {pairs:,} that sum to {total:,.0f}; use 'auto'."
        )
    less, greater = normal_cdf(z), normal_cdf(-z)
    if method == "exact" or not pairs:
        less, greater = _exact_tails(np.repeat(2 * ranks, sizes.astype(np.int64)), 2 * plus)
    n, two_sided = pairs + ranked_zeros, alternative == "two-sided"
    effect = z / math.sqrt(n) if n else 0.0
    return WilcoxonResult(
        (min(plus, total - plus) if two_sided else plus) + split,
        sided(less, greater, alternative),
        z,
        effect,
        magnitude(effect, WILCOXON_R),
        n,
        method,
        too_few_for_significance(pairs, "non-zero pair", alternative)
        if pairs
        else [Note("no_differences", "Every difference is zero, so p = 1.")],
    )


def sided(less: Any, greater: Any, alternative: str) -> Any:
    """The p-value, from the chances of an outcome at most and at least as large."""
    both = 2 * np.minimum(less, greater)
    pvalue = np.minimum({"less": less, "greater": greater}.get(alternative, both), 1.0)
    return pvalue if np.ndim(pvalue) else float(pvalue)


def too_few_for_significance(signs: int, noun: str, alternative: str) -> list[Note]:
    """A note if so few coin tosses could never give p < 0.05."""
    least = min(1.0, 0.5 ** min(signs, 64) * (2 if alternative == "two-sided" else 1))
    if least < 0.05:
        return []
    text = f"With {counted(signs, noun)} no outcome can reach 0.05: the least exact p is {least:g}."
    return [Note("too_few_for_significance", text, units=signs)]


def _tie_groups(
    x: Floats, y: Floats, counts: Ints | None, tolerant: bool
) -> tuple[Floats, Floats, int]:
    """By rising absolute difference, each group's pairs and its positive ones; and the zeros."""
    with np.errstate(over="ignore"):
        differences = x - y
    if np.isinf(differences).any():
        raise InputError("x - y overflows float64; divide both by a constant.")
    gaps = np.abs(differences)
    # Whole numbers have no rounding to forgive, however large they are.
    tolerant = tolerant and any((v[:64] % 1).any() or (v != np.rint(v)).any() for v in (x, y))
    slack = np.maximum(np.abs(x), np.abs(y)) * TOLERANCE if tolerant else np.zeros(1)
    gaps[gaps <= slack] = 0
    order, opens = rank(gaps)
    zeros = len(gaps) - int(np.count_nonzero(gaps))
    zero_pairs = zeros if counts is None else int(counts[order[:zeros]].sum())
    order, opens = order[zeros:], opens[zeros:].view(bool)
    ordered = differences.take(order)
    if tolerant:
        steps = np.diff(np.abs(ordered))
        close = np.flatnonzero((steps <= slack.max()) & opens[1:])
        opens[close + 1] = steps[close] > np.maximum(slack[order[close]], slack[order[close + 1]])
    sizes: Array = np.ones(len(order)) if counts is None else counts[order].astype(np.float64)
    positives = sizes * (ordered > 0)
    if not opens.all():
        ends = np.append(opens[1:], True)
        sizes, positives = (np.diff(v.cumsum()[ends], prepend=0) for v in (sizes, positives))
    return sizes, positives, zero_pairs


def _exact_tails(doubled_ranks: Floats, observed: float) -> tuple[float, float]:
    """P(W+ <= observed) and P(W+ >= observed). The small tail is summed, not subtracted."""
    steps = doubled_ranks.astype(np.int64)
    unit = int(np.gcd.reduce(steps)) or 1
    near = int(min(observed, steps.sum() - observed)) // unit
    ways, reach = np.zeros(near + 1), 0
    ways[0] = 1.0
    for step in (steps // unit).tolist():
        reach = min(reach + step, near)
        if step <= reach:
            ways[step : reach + 1] += ways[: reach + 1 - step].copy()
    small, within = (math.ldexp(total, -len(steps)) for total in (ways.sum(), ways[:-1].sum()))
    return (small, 1 - within) if 2 * observed <= steps.sum() else (1 - within, small)
