"""What `bootstrap` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import Note
from puma_fast._results.base import APPROXIMATE, ConfidenceInterval, Result, plain, with_interval
from puma_fast._results.markup import terminal_text
from puma_fast._results.rank import Rank
from puma_fast._results.rows import Row, rows_by_label, with_exactness
from puma_fast._results.tables import ranking_table
from puma_fast._results.tabular import Estimated
from puma_fast._types import FloatOrArray


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult(Estimated, Result):
    """A score with its confidence interval, as `bootstrap` returns it.

    `float(result)` and a format spec, as in `f"{result:.3f}"`, give the estimate. For a per-class
    metric the numbers are arrays, in the order of `labels`.

    Attributes
    ----------
    metric
        The metric's name.
    estimate
        The score on the data itself.
    confidence_interval
        The interval, whose ends are also `low` and `high`.
    standard_error
        How much the score varies from sample to sample, as a standard deviation.
    confidence_level
        The share of such intervals that should hold the true value.
    n
        The number of rows that were scored, or with `item=` the number of items.
    magnitude
        For a correlation, "weak", "moderate" or "strong". Otherwise it is None.
    labels
        What the entries of the arrays stand for. A score that is one number has the classes that it
        is of, or None.
    method
        The kind of interval that was really used.
    notes
        Sentences on anything unusual, such as rows that were left out. Each also has a `code`.
    signature
        The version, settings and seed, which say how to get the same numbers again.
    bootstrap_distribution
        The resamples' scores, on the last axis, with NaN for an undefined one.
    exact
        False if the resamples took the shortcut for large samples. The estimate is always exact.
    ranks
        If the labels are systems, as for "bradley_terry", each one's rank with the best first.
        Otherwise it is None.
    """

    metric: str
    estimate: FloatOrArray
    confidence_interval: ConfidenceInterval
    standard_error: FloatOrArray
    confidence_level: float
    n: int
    magnitude: str | None
    labels: list[Any] | None
    method: str
    notes: list[Note]
    signature: str
    bootstrap_distribution: Floats = field(repr=False)
    exact: bool = True
    ranks: dict[Any, Rank] | None = field(default=None, repr=False)
    _method_in_words: str = field(default="", repr=False)
    _settings: Mapping[str, object] | None = field(default=None, repr=False)
    """What the signature says of how the metric read the data, such as its tokenizer."""

    def _with_unit(self, name: str) -> str:
        """A name for this score, such as "mttr", with the unit if the data settles one."""
        unit = (self._settings or {}).get("unit")
        return f"{name} ({unit})" if unit else name

    def to_dict(self) -> dict[str, Any]:
        """Give the result in plain types, to store as JSON or YAML.

        Returns
        -------
        dict
            The attributes by name, with None for NaN and infinity. The interval's ends are also
            given as `low` and `high`, and `ranks` only if there are any. The resamples are left
            out.

        Examples
        --------
        >>> stored = pf.bootstrap("accuracy", [1, 1, 0, 0], [1, 1, 0, 1]).to_dict()
        >>> stored["estimate"], stored["method"]
        (0.75, 'Wilson')
        """
        return super().to_dict() | ({"ranks": plain(self.ranks)} if self.ranks else {})

    @property
    def _value(self) -> Any:
        return self.estimate

    def _rows(self) -> list[Row]:
        names = ("estimate", "low", "high", "standard_error")
        rows = rows_by_label(
            self.labels,
            {name: getattr(self, name) for name in names},
            metric=self.metric,
            n=self.n,
            method=self.method,
            confidence_level=self.confidence_level,
            notes=with_exactness(self.notes, self.exact),
        )
        if not self.ranks:
            return rows
        by_label = dict(zip(self.labels or (), rows, strict=True))
        return [by_label[label].having(rank=rank) for label, rank in self.ranks.items()]

    def __str__(self) -> str:
        how = f"{100 * self.confidence_level:g}% {self.method} interval, n = {self.n:,}"
        if not self.exact:
            how += f", {APPROXIMATE}"
        if np.ndim(self.estimate) == 0:
            score = with_interval(self.estimate, self.confidence_interval, self.standard_error)
            lines = [f"{self._with_unit(self.metric)} = {score} ({how})"]
        elif self.ranks:
            lines = [f"{self.metric} ({how})", *ranking_table(self._rows()).to_text().split("\n")]
        else:
            labels = self.labels or range(len(self.estimate))
            columns = (labels, self.estimate, *self.confidence_interval, self.standard_error)
            lines = [f"{self.metric} ({how})"] + [
                f"  {label!r}: {with_interval(estimate, ConfidenceInterval(low, high), error)}"
                for label, estimate, low, high, error in zip(*columns, strict=True)
            ]
        lines += [f"  Note: {note}" for note in self.notes]
        return "\n".join(map(terminal_text, lines))
