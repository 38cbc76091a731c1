"""How a report prints its numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from puma_fast._results.base import magnitude, number
from puma_fast._results.markup import Table
from puma_fast._results.tables import effect_text

INFINITY = "∞"


class Bounded(NamedTuple):
    value: float
    low: float
    high: float


def _bounded(result: Any) -> Bounded:
    if isinstance(result, Bounded):
        return result
    return Bounded(float(result), *result.confidence_interval)


def interval(result: Any, scale: float = 0) -> str:
    """A score or a difference with its interval."""
    return "-" if result is None else bracketed(*_bounded(result), scale)


def bracketed(value: float, low: float, high: float, scale: float = 0) -> str:
    """With the decimals that give it, or a larger `scale`, four digits; more if it is narrow."""
    if math.isnan(value):
        return "undefined"
    texts = list(map(short, (value, low, high)))
    ends = [x for x in (value, low, high) if math.isfinite(x)] or [0.0]
    if 1e-6 < (width := max(ends) - min(ends)) < 1e9:
        usual = sum(max(abs(value), scale) < limit for limit in (10, 100, 1000))
        decimals = max(usual, -math.floor(math.log10(width / 2)))
        # Adding 0 turns -0.0 into 0.0.
        texts = [f"{round(x, decimals) + 0:,.{decimals}f}" for x in (value, low, high)]
    return "{} [{}, {}]".format(*texts).replace("inf", INFINITY)


def tabulated(header: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int = 1) -> Table:
    """Cells are text, None or results. The results of one column get the same decimals."""

    def texts(column: Sequence[Any]) -> list[str]:
        sizes = (abs(_bounded(c).value) for c in column if c is not None and not isinstance(c, str))
        scale = max(filter(math.isfinite, sizes), default=0)
        return [cell if isinstance(cell, str) else interval(cell, scale) for cell in column]

    columns = map(texts, zip(*rows, strict=True))
    return Table(header, list(zip(*columns, strict=True)), text_columns)


def short(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 10 else number(value)


def amount(value: float, digits: int = 3) -> str:
    """To so many significant digits, and with no exponent unless it is extreme."""
    if not 1e-7 < abs(value) < 1e15:
        return "-" if math.isnan(value) else f"{value:.{digits}g}"
    value = float(f"{value:.{digits}g}")
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def pvalue(p: float) -> str:
    return "-" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_is(p: float) -> str:
    """For a sentence."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def effect(size: float, words: Mapping[str, float]) -> str:
    """The word is that of the size as printed, so that no 0.20 is called less than small."""
    # Adding 0 turns -0.0 into 0.0.
    size = round(size, 2) + 0
    return "-" if math.isnan(size) else effect_text(size, magnitude(size, words))
