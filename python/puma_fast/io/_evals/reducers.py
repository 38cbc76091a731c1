"""Inspect's ways to make one score of an item's epochs."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

NAMES = ("mean", "median", "mode", "majority", "max", "min", "at_least_K", "pass_at_K", "pass_k_K")
_NAME = re.compile(r"mean|median|mode|majority|max|min|(at_least|pass_at|pass_k)_([1-9][0-9]{0,8})")
_SIMPLE: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "mode": statistics.mode,
    "max": max,
    "min": min,
}


def is_reducer(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def reduced(name: str, epochs: Sequence[float]) -> float:
    """One item's score from those of its epochs in order, less the errored. NaN if it has none."""
    scores = [score for score in epochs if not math.isnan(score)]
    if not scores:
        return math.nan
    if name in _SIMPLE:
        return _SIMPLE[name](scores)
    if name == "majority":
        score, votes = Counter(scores).most_common(1)[0]
        return score if 2 * votes > len(epochs) else math.nan
    kind, _, number = name.rpartition("_")
    k, passes = int(number), sum(score >= 1 for score in scores)
    if kind == "at_least":
        return float(passes >= k)
    if len(scores) < k:
        return math.nan
    if kind == "pass_k":
        return math.comb(passes, k) / math.comb(len(scores), k)
    return 1 - math.comb(len(scores) - passes, k) / math.comb(len(scores), k)
