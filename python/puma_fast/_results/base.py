"""What all results share: intervals, JSON types and printed numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from puma_fast._types import FloatOrArray

# The usual words for the size of an effect, each with the least size that earns it.
COHENS_D = {"negligible": 0.0, "small": 0.2, "medium": 0.5, "large": 0.8}
COHENS_G = {"negligible": 0.0, "small": 0.05, "medium": 0.15, "large": 0.25}
WILCOXON_R = {"negligible": 0.0, "small": 0.1, "medium": 0.3, "large": 0.5}
CORRELATION = {"weak": 0.0, "moderate": 0.5, "strong": math.nextafter(0.7, 1)}

APPROXIMATE = "approximate resampling"


def magnitude(effect: float, words: Mapping[str, float]) -> str | None:
    """The word for an effect's size, whatever its sign; None for NaN."""
    return next((word for word in reversed(list(words)) if abs(effect) >= words[word]), None)


class ConfidenceInterval(NamedTuple):
    """An interval's two ends, which unpack as `low, high`.

    Attributes
    ----------
    low
        The lower end: a float, or for a per-class metric an array.
    high
        The upper end, in the same form.
    """

    low: FloatOrArray
    high: FloatOrArray


def plain(value: Any) -> Any:
    """In JSON's types. NaN and infinity, which JSON lacks, become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, ConfidenceInterval):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Result):
        return value.to_dict()
    return value if value is None or isinstance(value, int) else str(value)


class Result:
    """A dataclass that can be stored as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Give the result in plain types, to store as JSON or YAML.

        Returns
        -------
        dict
            The attributes by name, with None for NaN and infinity. An interval's ends are also
            given as `low` and `high`. Distributions are left out.

        Examples
        --------
        >>> pf.mean_ci([1, 2, 3]).to_dict()["estimate"]
        2.0
        """
        names = [f.name for f in fields(self) if f.repr]  # type: ignore[arg-type]
        values: dict[str, Any] = plain({name: getattr(self, name) for name in names})
        return values | (values.get("confidence_interval") or {})


class Significance(Result):
    """A test's result, which unpacks as `statistic, pvalue`, like scipy's."""

    statistic: float
    pvalue: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def __getitem__(self, index: int) -> float:
        return (self.statistic, self.pvalue)[index]

    def __len__(self) -> int:
        return 2


def number(value: float, error: float = math.nan) -> str:
    """A number to print: four digits, or as many as its standard error makes meaningful."""
    digits = 4
    if 0 < error < abs(value) < math.inf:
        digits = max(digits, min(15, math.ceil(math.log10(abs(value) / error)) + 1))
    return f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e15 else f"{value:.{digits}g}"


def with_interval(estimate: float, interval: ConfidenceInterval, error: float = math.nan) -> str:
    low, high = (number(end, error) for end in interval)
    return f"{number(estimate, error)} [{low}, {high}]"
