"""What `compare` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._messages import Note, show, show_some
from puma_fast._results.base import APPROXIMATE, ConfidenceInterval, Result, number, with_interval
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Difference
from puma_fast._results.markup import Table, html_text, latex_text, markdown_text, terminal_text

_ADJUSTED = {"holm": "p (Holm)", "bh": "p (BH)"}


def effect_text(effect: float, word: str | None) -> str:
    if math.isnan(effect):
        return "undefined"
    return f"{effect:.2f}" if word is None else f"{effect:.2f} ({word})"


def p_text(pvalue: float) -> str:
    return f"{pvalue:.4f}" if pvalue >= 1e-4 or math.isnan(pvalue) else f"{pvalue:.1e}"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Each system's score, and the differences: `comparison["a", "b"]` is a minus b."""

    metric: str
    scores: dict[str, BootstrapResult]
    differences: list[Difference]
    higher_is_better: bool | None
    paired: bool
    confidence_level: float
    alternative: str
    correction: str
    notes: list[Note]
    signature: str
    exact: bool = True
    """False if any resamples took the shortcut for large samples."""

    def __getitem__(self, pair: tuple[str, str]) -> Difference:
        for found in self.differences:
            if pair == (found.first, found.second):
                return found
            if pair == (found.second, found.first):
                return found._reversed()
        pairs = [(found.first, found.second) for found in self.differences]
        raise KeyError(f"{show(pair)} was not compared; the pairs are {show_some(pairs)}.")

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.differences)

    def _by_class(self, name: str, *values: Any) -> Iterator[tuple[Any, ...]]:
        """One row of a name and the values, or one for each class."""
        first = next(iter(self.scores.values()))
        if np.ndim(first.estimate) == 0:
            return iter([(name, *values)])
        return zip((f"{name}: {label}" for label in first.labels or ()), *values, strict=True)

    def _tables(self) -> tuple[Table, Table]:
        """The scores and the differences, as text."""
        level = f"[{100 * self.confidence_level:g}% CI]"
        scores = [
            [
                name,
                with_interval(estimate, ConfidenceInterval(low, high), error),
                f"{s.n:,}",
                s.method,
            ]
            for system, s in self.scores.items()
            for name, estimate, low, high, error in self._by_class(
                system, s.estimate, *s.confidence_interval, s.standard_error
            )
        ]
        adjusted = [_ADJUSTED[self.correction]] if self.correction in _ADJUSTED else []
        differences = []
        for d in self.differences:
            values: tuple[Any, ...] = (
                d.difference,
                *d.confidence_interval,
                d.standard_error,
                d.minimum_detectable,
            )
            values += (d.effect_size, d.magnitude, d.pvalue, d.adjusted_pvalue)
            for row in self._by_class(f"{d.first} - {d.second}", *values):
                name, gap, low, high, error, detectable, effect, word, *pvalues = row
                differences.append([
                    name,
                    with_interval(gap, ConfidenceInterval(low, high), error),
                    *map(p_text, pvalues[: 1 + len(adjusted)]),
                    effect_text(effect, word),
                    "unknown" if math.isnan(detectable) else number(float(f"{detectable:.2g}")),
                ])  # fmt: skip
        header = ["Pair", f"Difference {level}", "p", *adjusted, "Effect size", "Detectable"]
        return Table(["System", f"{self.metric} {level}", "n", "Interval"], scores), Table(
            header, differences
        )

    def _remarks(self) -> list[str]:
        tests, effects, methods = (
            ", ".join(dict.fromkeys(getattr(d, name) for d in self.differences))
            for name in ("test", "effect_size_name", "method")
        )
        direction = {True: " Higher is better.", False: " Lower is better.", None: ""}
        how = f"Test: {tests}, {self.alternative}. Differences: {methods} intervals."
        how += f" Effect size: {effects}."
        if not self.exact:
            how += f" Intervals and p-values are from {APPROXIMATE}."
        return [how + direction[self.higher_is_better], *self.notes]

    def __repr__(self) -> str:
        remarks = "\n".join(map(terminal_text, self._remarks()))
        return "\n\n".join([*(table.to_text() for table in self._tables()), remarks])

    def to_markdown(self) -> str:
        """Both tables, and the notes."""
        remarks = "\n".join(f"- {markdown_text(remark)}" for remark in self._remarks())
        return "\n\n".join([*(table.to_markdown() for table in self._tables()), remarks]) + "\n"

    def to_latex(self) -> str:
        """Both tables, which need the booktabs package, and the notes."""
        remarks = latex_text(" ".join(self._remarks()))
        return "\n\n".join([*(table.to_latex() for table in self._tables()), remarks]) + "\n"

    def _repr_html_(self) -> str:
        remarks = "".join(f"<li>{html_text(remark)}</li>" for remark in self._remarks())
        return "\n".join([*(table.to_html() for table in self._tables()), f"<ul>{remarks}</ul>"])
