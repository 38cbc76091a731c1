"""The difference between two systems, and the decisions that rest on it."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import InputError, Note, argument, keyword, show
from puma_fast._results.base import APPROXIMATE, ConfidenceInterval, Result, with_interval
from puma_fast._results.markup import terminal_text
from puma_fast._results.rows import Row, rows_by_label, with_exactness
from puma_fast._results.tables import p_text
from puma_fast._results.tabular import Estimated
from puma_fast._types import FloatOrArray

_REVERSED = {"less": "greater", "greater": "less"}
_PER_LABEL = (
    *("difference", "low", "high", "standard_error", "pvalue", "adjusted_pvalue"),
    *("effect_size", "magnitude", "minimum_detectable"),
)
_OF_THE_PAIR = ("first", "second", "method", "test", "alternative", "effect_size_name", "exact")


@lru_cache
def _standard_errors_needed(tail: float, power: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    level, chance = stdtrit(degrees_of_freedom, [tail, power])
    return float(chance - level)


class Power(NamedTuple):
    """How the difference that a test detects depends on the number of units."""

    units: int
    error: Floats
    """The standard error, which falls with the root of the units."""
    spread: Floats
    """That of `auto`'s draws. What it has beyond the error falls with the units themselves."""
    step: Floats
    """How far one unit can move the difference."""
    tail: float
    """The one-sided level that a p-value must reach, after the correction."""
    degrees_of_freedom: float
    least_pvalue: float
    """The least one-sided p-value that so many units allow. It falls exponentially with them."""

    def of(self, scores: slice) -> Power:
        """That of some of the scores."""
        return Power(
            self.units, self.error[scores], self.spread[scores], self.step[scores], *self[4:]
        )

    def _factor(self, power: float) -> float:
        return _standard_errors_needed(self.tail, power, self.degrees_of_freedom)

    def detectable(self, power: float) -> Floats:
        """A difference of k steps has a variance of k at least, however little has been seen."""
        factor = self._factor(power)
        least = np.maximum(factor * np.fmax(self.error, self.spread), factor**2 * self.step)
        return np.where((least > 0) & (self.least_pvalue <= self.tail), least, np.nan)

    def units_for(self, difference: float, power: float) -> Floats:
        # With g times the units the variance is linear / g + quadratic / g^2, and must be 1.
        scale = min(self._factor(power) / difference, 1e60) ** 2
        linear = scale * self.error**2
        quadratic = np.maximum(scale * self.spread**2 - linear, 0)
        growth = (linear + np.sqrt(linear**2 + 4 * quadratic)) / 2
        growth = np.maximum(growth, scale * difference * self.step)
        if 0 < self.least_pvalue < 1:
            growth = np.maximum(growth, math.log(self.tail) / math.log(self.least_pvalue))
        return np.where(growth > 0, np.maximum(np.ceil(self.units * growth - 1e-9), 2), np.nan)


class Basis(NamedTuple):
    """What a difference's methods work from."""

    first: Floats
    """That system's resamples, less a constant. Pairs share them, so many take little memory."""
    second: Floats
    offset: float
    cautious: Callable[[], Floats]
    """Gives the (2, scores) bounds with the most adverse unit possible in every resample."""
    higher_is_better: bool | None
    power: Power
    reversed: bool = False
    """Whether the difference is `second` less `first`."""


class Context(NamedTuple):
    """What a difference is told of its comparison, so that it can be shown apart from it."""

    metric: str
    labels: list[Any] | None
    sizes: Mapping[str, int]
    """Each system's `n`."""
    paired: bool
    confidence_level: float
    correction: str
    higher_is_better: bool | None

    def cells(self, first: str, second: str) -> dict[str, Any]:
        """For the rows of this pair. If it is unpaired, `n` counts both systems' items."""
        return {
            "metric": self.metric,
            "n": self.sizes[first] + (0 if self.paired else self.sizes[second]),
            "confidence_level": self.confidence_level,
            "correction": self.correction,
            "higher_is_better": self.higher_is_better,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Difference(Estimated, Result):
    """One system's score minus another's, with its interval, p-value and effect size.

    `float(d)` and a format spec, as in `f"{d:+.3f}"`, give the difference. For a per-class metric
    the numbers are arrays.

    Attributes
    ----------
    first
        The name of the first system.
    second
        The name of the system whose score is subtracted.
    difference
        The first system's score minus the second's.
    confidence_interval
        The interval of the difference, whose ends are also `low` and `high`.
    standard_error
        How much the difference varies from sample to sample, as a standard deviation.
    method
        The kind of interval that was really used.
    pvalue
        The p-value of this pair by itself.
    adjusted_pvalue
        The p-value after the correction for the number of pairs.
    test
        The test that gave the p-value.
    alternative
        "two-sided", or whether the test was of the first being "less" or "greater" than the second.
    effect_size
        The size of the difference on a standard scale.
    effect_size_name
        Which measure that is.
    magnitude
        The usual word for an effect of this size, or None for a measure that has no such words.
    minimum_detectable
        The true difference that this sample would detect with 80% power, after the correction. It
        is NaN if the data shows no spread, or if no difference could be significant on so few
        units.
    notes
        Sentences on anything unusual, such as rows that were left out. Each also has a `code`.
    exact
        False if the resamples took the shortcut for large samples.
    """

    first: str
    second: str
    difference: FloatOrArray
    confidence_interval: ConfidenceInterval
    standard_error: FloatOrArray
    method: str
    pvalue: FloatOrArray
    adjusted_pvalue: FloatOrArray
    test: str
    alternative: str
    effect_size: FloatOrArray
    effect_size_name: str
    magnitude: Any
    minimum_detectable: FloatOrArray
    notes: list[Note]
    exact: bool
    _basis: Basis = field(repr=False)
    _context: Context | None = field(default=None, repr=False)
    _statistics: Mapping[str, float] | None = field(default=None, repr=False)
    """Those of a two-sided classical test, which do not depend on the pair's order."""

    @property
    def _value(self) -> Any:
        return self.difference

    @property
    def bootstrap_distribution(self) -> Floats:
        """The resampled differences, on the last axis. They are computed on each access."""
        basis = self._basis
        differences = basis.first - basis.second + basis.offset
        return 0 - differences if basis.reversed else differences

    def verdict(self, margin: float) -> Literal["passed", "regressed", "inconclusive"]:
        """Whether `first`, the new system, is worse than `second` by less than a margin.

        The bounds allow for one more unit that goes wholly against the verdict, so they are wider
        than `confidence_interval`. At the 95% level a loss as large as the margin passes about one
        time in 40 at most.

        Parameters
        ----------
        margin
            The largest loss that is acceptable, in the metric's units.

        Returns
        -------
        str
            "passed" if so large a loss is ruled out, "regressed" if a larger one is shown, and
            otherwise "inconclusive".

        Examples
        --------
        >>> answers = {"new": [1] * 90 + [0] * 10, "old": [1] * 80 + [0] * 20}
        >>> comparison = pf.compare("accuracy", [1] * 100, answers, rng=0)
        >>> comparison["new", "old"].verdict(0.02)
        'passed'
        """
        _check(margin, "margin", 0 <= _real(margin) < math.inf, "a number from 0 up")
        low, high = self._gain_bounds()
        return "passed" if low > -margin else "regressed" if high < -margin else "inconclusive"

    def _gain_bounds(self) -> ConfidenceInterval:
        """The bounds that `verdict` uses, with the sign turned where lower is better."""
        if np.ndim(self.difference):
            raise InputError("A verdict needs one number, and this metric has one for each class.")
        if self._basis.higher_is_better is None:
            raise InputError(
                "A verdict needs to know which way the metric improves; give compare "
                f"{keyword('higher_is_better', True)} or {keyword('higher_is_better', False)}."
            )
        bounds = ConfidenceInterval(*self._basis.cautious()[:, 0].tolist())
        return bounds if self._basis.higher_is_better != self._basis.reversed else _negated(bounds)

    def items_needed(self, difference: float, power: float = 0.8) -> FloatOrArray:
        """How many sampling units, in all, it takes to detect a true difference of this size.

        That is at this comparison's level and correction, on data that varies as this does.

        Parameters
        ----------
        difference
            The true difference, in the metric's units. Its sign does not matter.
        power
            The chance of detecting it, from 0.5 to under 1. The default is 0.8.

        Returns
        -------
        int or numpy.ndarray
            Rows, or clusters if there are any; if unpaired, those of both systems together. NaN
            if the data shows no spread to go by. A per-class metric gives an array.

        Examples
        --------
        >>> answers = {"new": [1] * 90 + [0] * 10, "old": [1] * 80 + [0] * 20}
        >>> comparison = pf.compare("accuracy", [1] * 100, answers, rng=0)
        >>> comparison["new", "old"].items_needed(0.05)
        319
        """
        _check(
            difference, "difference", 0 < abs(_real(difference)) < math.inf, "a number other than 0"
        )
        _check(power, "power", 0.5 <= _real(power) < 1, "from 0.5 to under 1")
        units = self._basis.power.units_for(abs(difference), power)
        if np.ndim(self.difference):
            return units
        return int(units[0]) if np.isfinite(units[0]) else float(units[0])

    def _rows(self) -> list[Row]:
        context = self._context
        return rows_by_label(
            context.labels if context else None,
            {name: getattr(self, name) for name in _PER_LABEL},
            **{name: getattr(self, name) for name in _OF_THE_PAIR},
            **(context.cells(self.first, self.second) if context else {}),
            notes=with_exactness(self.notes, self.exact),
        )

    def __str__(self) -> str:
        if np.ndim(self.difference):
            return self._page().to_text()
        how = f"{self.method} interval, p = {p_text(self.pvalue)}"
        if self._context:
            how = f"{self._context.metric}, {100 * self._context.confidence_level:g}% {how}"
        if self.adjusted_pvalue > self.pvalue:
            how += f", adjusted p = {p_text(self.adjusted_pvalue)}"
        if not self.exact:
            how += f", {APPROXIMATE}"
        gap = with_interval(self.difference, self.confidence_interval, self.standard_error)
        lines = [f"{self.first} - {self.second} = {gap} ({how})"]
        lines += [f"  Note: {note}" for note in self.notes]
        return "\n".join(map(terminal_text, lines))

    def _reversed(self) -> Difference:
        return replace(
            self,
            first=self.second,
            second=self.first,
            alternative=_REVERSED.get(self.alternative, self.alternative),
            difference=0 - self.difference,
            confidence_interval=_negated(self.confidence_interval),
            effect_size=0 - self.effect_size,
            _basis=self._basis._replace(reversed=not self._basis.reversed),
        )


def _negated(bounds: ConfidenceInterval) -> ConfidenceInterval:
    return ConfidenceInterval(0 - bounds.high, 0 - bounds.low)


def _real(value: object) -> float:
    """NaN for anything but a real number."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return float(value) if is_real else math.nan  # type: ignore[arg-type]


def _check(value: object, name: str, holds: bool, wanted: str) -> None:
    if not holds:
        raise InputError(f"{argument(name)} is {show(value)}; it must be {wanted}.")
