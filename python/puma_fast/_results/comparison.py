"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from puma_fast._messages import Note, show, show_some
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Context, Difference
from puma_fast._results.rows import Row, with_notes_on_the_whole
from puma_fast._results.several import BySystem
from puma_fast._results.tables import Page, page_of
from puma_fast._results.tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular, Result):
    """Each system's score, and the differences: `comparison["a", "b"]` is a minus b."""

    metric: str
    scores: BySystem[BootstrapResult]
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", BySystem(self.scores))
        context = Context(
            self.metric,
            next((score.labels for score in self.scores.values()), None),
            {name: score.n for name, score in self.scores.items()},
            self.paired,
            self.confidence_level,
            self.correction,
            self.higher_is_better,
        )
        for difference in self.differences:
            object.__setattr__(difference, "_context", context)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles have a plain dict of scores, and differences with no context."""
        vars(self).update(state)
        self.__post_init__()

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

    def _rows(self) -> list[Row]:
        """The differences, each with the notes on its two systems."""
        rows = []
        for difference in self.differences:
            notes = {
                name: self.scores[name].notes for name in (difference.first, difference.second)
            }
            rows += [row.having(notes_by_system=notes) for row in difference._rows()]
        return with_notes_on_the_whole(rows, self.notes)

    def _page(self, whole: bool = False) -> Page:
        return page_of(self.scores._rows(), self._rows(), notes=self.notes, whole=whole)

    def __str__(self) -> str:
        return self._page(whole=True).to_text()

    def to_markdown(self) -> str:
        """Both tables, and the notes."""
        return self._page(whole=True).to_markdown()

    def to_latex(self) -> str:
        """Both tables, which need the booktabs package, and the notes."""
        return self._page(whole=True).to_latex()
