"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puma_fast._messages import InputError, Note, keyword, show, show_some
from puma_fast._results.base import Result, plain
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Context, Difference
from puma_fast._results.leaderboard import leaderboard
from puma_fast._results.rank import Rank
from puma_fast._results.rows import Row, with_notes_on_the_whole
from puma_fast._results.several import BySystem
from puma_fast._results.tables import Page, page_of
from puma_fast._results.tabular import Tabular

# With more pairs than this, only the leaderboard is printed.
_MOST_PAIRS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular, Result):
    """Each system's score and the differences between them, as `compare` returns them.

    `comparison["a", "b"]` is the `Difference` of a minus b, in either order, and iterating gives
    every difference.

    Attributes
    ----------
    metric
        The metric's name.
    scores
        A dict of each system's `BootstrapResult`, which also has `to_pandas` and `to_polars`.
    differences
        A `Difference` for each pair that was compared.
    higher_is_better
        Which way the metric improves, or None if that is not known.
    paired
        Whether the systems were taken to have answered the same items.
    confidence_level
        The level of all the intervals.
    alternative
        "two-sided", or the side that was tested: "less" or "greater".
    correction
        How the p-values were adjusted: "holm", "bh" or "none".
    notes
        Sentences on anything unusual, such as rows that were left out. Each also has a `code`.
    signature
        The version, settings and seed, which say how to get the same numbers again.
    exact
        False if any resamples took the shortcut for large samples.
    """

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
    _ranks: dict[str, Rank] | None = field(default=None, repr=False)
    _against: str | None = field(default=None, repr=False)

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

    @property
    def ranks(self) -> dict[str, Rank]:
        """Each system's `rank`, `low` and `high`, the best first. 1 is best.

        The intervals hold for all systems at once, at the comparison's confidence level.
        """
        if self._ranks is not None:
            return dict(self._ranks)
        if not self._is_scalar:
            raise InputError(f"Ranks need one number, and {self.metric} has one for each class.")
        raise InputError(
            "Ranks need to know which way the metric improves; give compare "
            f"{keyword('higher_is_better', True)} or {keyword('higher_is_better', False)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison in plain types, to store as JSON or YAML.

        Returns
        -------
        dict
            The attributes by name, with None for NaN and infinity. `ranks` is None if the metric
            has no direction. The resamples are left out.

        Examples
        --------
        >>> comparison = pf.compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 4]}, rng=0)
        >>> comparison.to_dict()["scores"]["old"]["estimate"]
        2.0
        """
        return super().to_dict() | {"ranks": plain(self._ranks)}

    @property
    def _is_scalar(self) -> bool:
        return np.ndim(self.differences[0].difference) == 0

    def _rows_of(self, difference: Difference) -> list[Row]:
        """With the notes on its two systems."""
        notes = {name: self.scores[name].notes for name in (difference.first, difference.second)}
        return [row.having(notes_by_system=notes) for row in difference._rows()]

    def _rows(self) -> list[Row]:
        rows = [row for difference in self.differences for row in self._rows_of(difference)]
        return with_notes_on_the_whole(rows, self.notes)

    def _score_rows(self) -> list[Row]:
        """Three systems or more are sorted and ranked."""
        rows = self.scores._rows()
        if len(rows) < 3 or self._ranks is None:
            return rows
        of_system = {row.cells["system"]: row for row in rows}
        return [of_system[name].having(rank=rank) for name, rank in self._ranks.items()]

    def _both_tables(self, whole: bool = True) -> Page:
        return page_of(self._score_rows(), self._rows(), notes=self.notes, whole=whole)

    def _page(self, whole: bool = False) -> Page:
        many = self._is_scalar and len(self.differences) > _MOST_PAIRS
        return leaderboard(self) if many else self._both_tables(whole)

    def __str__(self) -> str:
        return self._page(whole=True).to_text()

    def to_markdown(self) -> str:
        """Write the comparison as Markdown.

        Returns
        -------
        str
            A table of the scores, one of every pair, and the notes.

        Examples
        --------
        >>> comparison = pf.compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 4]}, rng=0)
        >>> print(comparison.to_markdown())
        | System ...
        """
        return self._both_tables().to_markdown()

    def to_latex(self) -> str:
        """Write the comparison as LaTeX.

        Returns
        -------
        str
            A table of the scores, one of every pair, and the notes. The tables need the booktabs
            package.

        Examples
        --------
        >>> comparison = pf.compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 4]}, rng=0)
        >>> "toprule" in comparison.to_latex()
        True
        """
        return self._both_tables().to_latex()
