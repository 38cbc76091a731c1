"""The thresholds reducer: the points at which a ROC or precision-recall curve meets some limits."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import Ranked, Ranking, merged_runs
from puma_fast._engine.reducer import Reducer
from puma_fast._kernels import kernels

# The kernels take a ratio within this share of a limit to have met it.
SLACK = 1e-12


class Rule(IntEnum):
    """What is read off the curve, and what the limits are of. The marked cells are positive."""

    TPR_AT_FPR = 0
    PRECISION_AT_RECALL = 1
    RECALL_AT_PRECISION = 2


class Points(NamedTuple):
    rule: Rule
    limits: tuple[float, ...]
    """Rising, from 0 to 1."""
    sloped: bool = False
    """Whether the curve runs straight across a tie, or takes all of it or none."""

    def margins(self, hits: Floats, others: Floats) -> tuple[Floats, Floats]:
        """By how much each threshold meets the first limit, and a bound on that sum's variance.

        The arguments are the running weights from the top. The rule is one that takes the best.
        """
        limit = self.limits[0]
        if self.rule == Rule.TPR_AT_FPR:
            gains, losses, gain, loss = others[-1] - others, others, limit, 1 - limit
        else:
            gains, losses, gain, loss = hits, others, 1 - limit, limit
        return gains * gain - losses * loss, gains * gain**2 + losses * loss**2


class OperatingPoints(Ranked):
    """A total for each limit, which is the value itself."""

    smooth = False

    def __init__(
        self, ranking: Ranking, marked: Bools, points: Points, sloped: Bools | None = None
    ) -> None:
        """`sloped` marks the places in the ranking that open a group of unequal scores."""
        self.ranking, self.marked, self.points = ranking, marked, points
        self.width = len(points.limits)
        if sloped is None or points.sloped:
            sloped = np.full(len(marked), points.sloped)
        self._sloped = sloped

    @classmethod
    def of_groups(cls, points: Points, sloped: Bools) -> OperatingPoints:
        """On a marked cell and then another for each of some groups, by rising score."""
        first = np.tile([True, False], len(sloped))
        ranking = Ranking(np.empty(0, np.uint32), first.view(np.uint8))
        return cls(ranking, first, points, sloped.repeat(2))

    def totals(self, weights: Array) -> Floats:
        totals, (rule, limits, _) = np.empty((len(weights), self.width)), self.points
        marked, sloped = self.marked.view(np.uint8), self._sloped.view(np.uint8)
        kernels.operating_points(
            weights, self.ranking, marked, sloped, int(rule), np.array(limits), totals
        )
        return totals

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """Sort the cells, and merge the neighbours that no chosen threshold lies between."""
        first_to_reach = self.points.rule == Rule.PRECISION_AT_RECALL
        ranking, marked, merged = merged_runs(self.ranking, self.marked, design, first_to_reach)
        return OperatingPoints(ranking, marked, self.points), merged
