"""Leave-one-out scores, never at a quadratic cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.resampling import Task, evaluate, in_chunks
from puma_fast._engine.sampler import count_type
from puma_fast._engine.sums import Sums

# Past this many distinct units, random groups are left out in turn. Cumulants add, so the groups
# estimate the same acceleration, with an error near 0.004: a sixth of 9,999 resamples' own.
_MOST_UNITS = 2048
_GROUPS = 100
_MOST_DEALT = 1 << 24


@dataclass
class Jackknife:
    scores: Floats
    """(units, scores): the score with one of each kind of unit left out."""
    counts: Ints
    strata: Ints | None

    def moments(self) -> tuple[Floats, Floats]:
        """Each score's standard error, and BCa's acceleration (NaN if no unit has influence)."""
        return tuple(np.array([self._moments(column) for column in self.scores.T]).T)

    def _moments(self, scores: Floats) -> tuple[float, float]:
        defined = np.isfinite(scores)
        counts, strata = self.counts * defined, self.strata
        # Shifting first makes equal scores give exactly zero.
        scores = np.where(defined, scores - scores[defined.argmax()], 0.0)
        if strata is None:
            size = counts.sum()
            gaps = (counts * scores).sum() / size - scores
        else:
            size = np.maximum(np.bincount(strata, counts), 1)[strata]
            gaps = np.bincount(strata, counts * scores)[strata] / size - scores
        scale = np.abs(gaps).max() or 1.0
        gaps /= scale
        influence = gaps * ((size - 1) / size)
        weighted = counts * influence
        squares = weighted * influence
        error = scale * np.sqrt((weighted * gaps).sum())
        return error, (squares * influence).sum() / (6 * squares.sum() ** 1.5)


def jackknife(design: Design, task: Task, key: int) -> Jackknife:
    """Tasks on one design and key leave out the same units if all or none of them are `Sums`."""
    (reducer, formula), counts = task, design.unit_counts()
    if isinstance(reducer, Sums):
        own, units = reducer.own_totals(design), reducer.per_unit(design)
        scores = in_chunks(lambda part: [formula(own - units[:, part].T)], len(counts), 1 << 15)[0]
        return Jackknife(scores.reshape(len(counts), -1), counts, design.strata)
    whole: Array = counts.astype(count_type(design.draws()))
    if len(counts) <= _MOST_UNITS:

        def without(part: slice) -> Array:
            rest = np.tile(whole, (part.stop - part.start, 1))
            rest[np.arange(len(rest)), np.arange(part.start, part.stop)] -= 1
            return rest

        scores = evaluate(design, task, without, len(counts))
        return Jackknife(scores.reshape(len(counts), -1), counts, design.strata)

    dealt = None
    if design.draws() <= _MOST_DEALT:
        dealt = np.random.default_rng(key).permutation(np.repeat(np.arange(len(counts)), counts))
        if design.strata is not None:
            dealt = dealt[design.strata[dealt].argsort(kind="stable")]

    def without_group(part: slice) -> Array:
        rest = np.tile(whole, (part.stop - part.start, 1))
        for row, group in zip(rest, range(part.start, part.stop), strict=True):
            if dealt is None:
                row -= (
                    np.random.default_rng([key, group])
                    .binomial(counts, 1 / _GROUPS)
                    .astype(row.dtype)
                )
            else:
                np.subtract.at(row, dealt[group::_GROUPS], row.dtype.type(1))
        return rest

    scores = evaluate(design, task, without_group, _GROUPS)
    return Jackknife(scores.reshape(_GROUPS, -1), np.ones(_GROUPS, np.int64), None)
