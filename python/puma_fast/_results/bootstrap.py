"""What `bootstrap` returns."""

from __future__ import annotations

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


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapResult(Estimated, Result):
    """A score with its interval. For a per-class metric the numbers are arrays, as `labels`.

    `float(result)` and a format spec, as in `f"{result:.3f}"`, give the estimate.
    """

    metric: str
    estimate: Any
    confidence_interval: ConfidenceInterval
    standard_error: Any
    confidence_level: float
    n: int
    """The rows that were scored."""
    magnitude: str | None
    """For a correlation: "weak", "moderate" or "strong"."""
    labels: list[Any] | None
    method: str
    """The method that was really used."""
    notes: list[Note]
    signature: str
    """The version, settings and seed."""
    bootstrap_distribution: Floats = field(repr=False)
    """Resamples on the last axis, with NaN for an undefined one."""
    exact: bool = True
    """False if the resamples took the shortcut for large samples. The estimate is always exact."""
    ranks: dict[Any, Rank] | None = field(default=None, repr=False)
    """If the labels are systems, as for `bradley_terry`: each one's rank, the best first."""

    def to_dict(self) -> dict[str, Any]:
        """The attributes in plain JSON types, with None for NaN and infinity.

        The interval's ends are also given as `low` and `high`, and `ranks` if there are any. The
        resamples are left out.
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
            lines = [f"{self.metric} = {score} ({how})"]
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
