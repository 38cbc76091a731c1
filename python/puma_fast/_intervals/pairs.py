"""The differences of many pairs of systems, in batches, so that NumPy's overhead is shared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._intervals import auto
from puma_fast._intervals.adjusted import Columns, rows_of
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.jackknife import Jackknife
from puma_fast._intervals.studentized import Pivots
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._metrics.unseen import Unseen

# The most numbers in any one array of a batch: 8 MB.
_MOST_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class _Batch(Estimate):
    """Paired differences of one kind, as one estimate with all their scores.

    Its `scores` and `sides` are those of the first, which stand for the kind.
    """

    differences: Sequence[Estimate] = ()

    @classmethod
    def of(cls, differences: Sequence[Estimate]) -> Estimate:
        first = differences[0]
        if len(differences) == 1:
            return first
        left_out = [d.jackknife for d in differences if d.jackknife]
        pivots = [d.pivots for d in differences if d.pivots]
        return cls(
            first.scores,
            first.resampled,
            first.settings,
            first.method,
            None,
            Jackknife(*map(np.hstack, zip(*left_out, strict=True))) if left_out else None,
            Pivots(*map(np.hstack, zip(*pivots, strict=True))) if pivots else None,
            first.exact,
            first.sides,
            differences,
        )

    @property
    def members(self) -> Sequence[Estimate]:
        return self.differences

    def _sides(self) -> list[list[Estimate]]:
        return [[d.sides[side] for d in self.differences] for side in range(2)]

    @cached_property
    def columns(self) -> Columns:
        return tuple([c for one in side for c in one.columns[0]] for side in self._sides())

    @property
    def distribution(self) -> Floats:
        return np.asarray(rows_of(self.columns).T + self.terms[2])

    @cached_property
    def terms(self) -> Floats:
        sides = self._sides()
        first, second = (np.concatenate([one.value for one in side]) for side in sides)
        gaps = [a.offset - b.offset for a, b in zip(*sides, strict=True)]
        return np.array([first, second, np.repeat(gaps, len(first) // len(gaps))])

    @cached_property
    def unseen(self) -> Unseen:
        a, b = (np.concatenate([one.unseen.shifts for one in side], -1) for side in self._sides())
        return self.differences[0].unseen._replace(shifts=a - b[::-1])


def differences_of(pairs: Sequence[tuple[Estimate, Estimate]]) -> list[Estimate]:
    """Estimates whose `members`, in order, are each pair's first less its second."""
    kinds = {side: auto.kind_of(side) for side in {side for pair in pairs for side in pair}}
    batches = []
    for _, alike in groupby(pairs, lambda pair: (kinds[pair[0]], kinds[pair[1]])):
        differences = [a - b for a, b in alike]
        side = differences[0].sides[0]
        size = max(side.distribution.size, side.unseen.shifts.size)
        step = max(_MOST_VALUES // size, 1) if differences[0].paired else 1
        batches += [_Batch.of(differences[some]) for some in slices(len(differences), step)]
    parallel_map(attrgetter("adjusted"), batches)
    return batches


def members_of(batches: Sequence[Estimate]) -> list[Estimate]:
    return [member for batch in batches for member in batch.members]
