"""The outline of a ROC or precision-recall curve: a fact, which for a short one is all of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact
from puma_fast._engine.parts.curves import Curve
from puma_fast._engine.parts.sketch import levels
from puma_fast._engine.ranks import Ranking, rank

# For each kind of row. On a million rows, neighbours are a seventh of a standard error apart.
_LEVELS = 1 << 14


@dataclass(frozen=True)
class Outline:
    """Groups of rows, by rising score. After a merge, those of unequal scores may overlap."""

    scores: Floats
    """The lowest in each."""
    weights: Floats
    """(groups, 2): that of the marked rows, and that of the others."""
    tied: Bools
    """Whether all of its scores are equal."""

    @classmethod
    def of(
        cls,
        scores: Floats,
        ranking: Ranking,
        running: list[Floats],
        tied: Bools | None = None,
        count: int = _LEVELS,
    ) -> Outline:
        """`running` has each kind's running weight, in the ranking's order.

        A long curve keeps apart only the scores at `count` quantiles of each kind.
        """
        starts = np.flatnonzero(ranking.opens.view(bool))
        kept = np.full(len(starts) + 1, len(starts) <= 4 * count)
        if not kept[0]:
            for own in running:
                places = own.searchsorted((own[-1] * levels(count)).astype(own.dtype))
                after = starts.searchsorted(places, "right")
                kept[after - 1] = kept[after] = True
        kept[[0, -1]] = True
        groups = np.flatnonzero(kept)
        firsts, alone = starts[groups[:-1]], np.diff(groups) == 1
        if tied is not None:
            alone &= np.logical_and.reduceat(tied[ranking.order], firsts)
        lasts = np.append(firsts[1:], len(scores)) - 1
        ends = np.column_stack([own[lasts] for own in running]).astype(np.float64)
        return cls(scores[ranking.order[firsts]], np.diff(ends, axis=0, prepend=0), alone)

    @classmethod
    def merged(cls, parts: list[Outline], count: int = _LEVELS) -> Outline:
        scores, weights, tied = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("scores", "weights", "tied")
        )
        ranking = rank(scores)
        return cls.of(scores, ranking, list(weights[ranking.order].T.cumsum(axis=1)), tied, count)

    def from_top(self) -> Floats:
        """(2, groups + 1): each kind's weight in none of the groups, in the highest, and so on."""
        return np.pad(self.weights[::-1].T.cumsum(axis=1), [(0, 0), (1, 0)])


def _outline(cells: Cells, curve: Curve) -> Outline:
    ranking, design = curve.ranking(cells), cells.design
    marks = cells.derive(curve.marks).take(ranking.order)
    if design.all_ones:
        marked = marks.cumsum(dtype=np.uint32)
        running = [marked, np.arange(1, len(marks) + 1, dtype=np.uint32) - marked]
    else:
        weights = design.cell_weights().take(ranking.order)
        running = [(weights * kind).cumsum() for kind in (marks, ~marks)]
    return Outline.of(cells.derive(curve.scores), ranking, running)


def outline_of(curve: Curve) -> Fact[Outline]:
    return Fact(bind(_outline, curve), Outline.merged)
