"""The spread and skew of leave-one-out scores, never at a quadratic cost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Reduction, added
from puma_fast._engine.moments import Moments
from puma_fast._engine.resampling import Formula, Task, evaluate, in_chunks, stream_key, unchanged
from puma_fast._engine.sample import Part
from puma_fast._engine.sampler import count_type
from puma_fast._engine.sums import Bins
from puma_fast._intervals.score import Score

# Past this many distinct units, random groups are left out in turn. Cumulants add, so the groups
# estimate the same acceleration, with an error near 0.004: a sixth of 9,999 resamples' own.
MOST_UNITS = 2048
_GROUPS = 100
_MOST_DEALT = 1 << 24
# Totals that add up are found once for each group or cluster, if they are at most so many in all.
_MOST_TOTALS = 1 << 22


class Jackknife(NamedTuple):
    """Each field has an entry per score."""

    standard_error: Floats
    influence: Floats
    """The root of the sum of the units' squared influence values."""
    acceleration: Floats
    """BCa's: a sixth of the score's skewness. NaN if no unit has any influence."""
    least: Floats
    """The influence of the unit that lowers the score most."""
    greatest: Floats

    @classmethod
    def of(cls, left_out: Sequence[Moments]) -> Jackknife:
        """From the moments of each score's leave-one-out values, stratum by stratum."""
        rows = []
        for moments in left_out:
            shrink = (moments.n - 1) / np.maximum(moments.n, 1)
            squares = np.sum(shrink**2 * moments.squares)
            error = moments.scale * np.sqrt(np.sum(shrink * moments.squares))
            # Leaving out a unit moves the score against its influence, hence the sign.
            acceleration = -np.sum(shrink**3 * moments.cubes) / (6 * squares**1.5)
            rows.append(
                (
                    error,
                    moments.scale * np.sqrt(squares),
                    acceleration,
                    -moments.greatest,
                    -moments.least,
                )
            )
        return cls(*np.array(rows).T)

    def minus_independent(self, other: Jackknife) -> Jackknife:
        """That of the difference, if the other score is from other data."""
        influence = np.hypot(self.influence, other.influence)
        own, others = (
            np.nan_to_num(j.acceleration) * (j.influence / influence) ** 3 for j in (self, other)
        )
        error = np.hypot(self.standard_error, other.standard_error)
        least = np.minimum(self.least, -other.greatest)
        greatest = np.maximum(self.greatest, -other.least)
        return Jackknife(error, influence, own - others, least, greatest)


def jackknife(scores: Sequence[Score], key: int) -> Jackknife:
    """Of one score, or of the first less the second, if two are on one sample."""
    sample = scores[0].sample
    if all(score.reduction.kind.dense for score in scores):
        terms = [(score.system, score.reduction, score.formula, score.totals) for score in scores]

        def moments_in(part: Part) -> list[Moments]:
            each = [_subtracted(part.cells[system], *rest) for system, *rest in terms]  # type: ignore[arg-type]
            return _moments(each, part.design.unit_counts(), part.design.strata)

        return Jackknife.of(sample.reduce(moments_in, _each_merged))
    if sample.whole is None:
        return Jackknife.of(_moments([_without_groups_of_parts(score, key) for score in scores]))
    design, cells = sample.whole.design, sample.whole.cells
    each = [cells[s.system].derive(bind(_reweighted, s.reduction, s.formula, key)) for s in scores]
    if len(design.unit_counts()) > MOST_UNITS:
        return Jackknife.of(_moments(each))
    return Jackknife.of(_moments(each, design.unit_counts(), design.strata))


def _moments(
    each: list[Floats], counts: Ints | None = None, strata: Ints | None = None
) -> list[Moments]:
    """From the (units, scores) leave-one-out values of one system, or of two."""
    left_out = each[0] if len(each) == 1 else each[0] - each[1]
    return [Moments.of(values, counts, strata) for values in left_out.T]


def _each_merged(parts: list[list[Moments]]) -> list[Moments]:
    return [Moments.merged(list(moments)) for moments in zip(*parts, strict=True)]


def _subtracted(cells: Cells, reduction: Reduction, formula: Formula, totals: Floats) -> Floats:
    """The scores without each unit, from the whole sample's totals less the unit's own."""
    units = reduction.on(cells).per_unit(cells.design)
    return in_chunks(lambda some: [formula(totals - units[:, some].T)], units.shape[1], 1 << 15)[0]


def _reweighted(cells: Cells, reduction: Reduction, formula: Formula, key: int) -> Floats:
    """The scores without each unit if they are few, and otherwise without each group."""
    design, task = cells.design, (reduction.on(cells), formula)
    units, reducer = len(design.unit_counts()), task[0]
    if units > MOST_UNITS:
        return _without_groups(design, task, key)
    if design.cluster is not None and reducer.additive and reducer.width * units <= _MOST_TOTALS:
        return formula(_of_the_others(reducer.per_unit(design)))

    def without_units(some: slice) -> Array:
        rest = _all_units(design, some)
        rest[np.arange(len(rest)), np.arange(some.start, some.stop)] -= 1
        return rest

    return evaluate(design, task, without_units, units)


def _without_groups_of_parts(score: Score, key: int) -> Floats:
    system, reduction = score.system, score.reduction

    def totals_in(part: Part) -> Floats:
        task = reduction.on(part.cells[system]), unchanged
        return _without_groups(part.design, task, stream_key(key, part.number))

    return score.formula(score.sample.reduce(totals_in, added))


def _all_units(design: Design, rows: slice) -> Array:
    counts: Array = design.unit_counts().astype(count_type(design.units()))
    return np.tile(counts, (rows.stop - rows.start, 1))


def _of_the_others(totals: Floats) -> Floats:
    """From (width, groups) totals to those without each group, as (groups, width).

    Subtracting from the whole would leave a trace of a class that only one group has.
    """
    others = np.zeros_like(totals)
    others[:, 1:] = totals[:, :-1].cumsum(axis=1)
    others[:, :-1] += totals[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return others.T


def _totals_of_groups(design: Design, reducer: Bins, deck: Ints) -> Floats:
    """(width, groups), for units that are dealt to the groups in the deck's order."""
    dealt = np.arange(len(deck)) % _GROUPS
    if design.cluster is None and design.counts is not None:
        weights = None if design.sample_weight is None else design.sample_weight[deck]
        return reducer.by_group(dealt, _GROUPS, weights, deck)
    groups = np.empty_like(dealt)
    groups[deck] = dealt
    of_cells = groups if design.cluster is None else groups[design.cluster]
    return reducer.by_group(of_cells, _GROUPS, design.cell_weights())


def _without_groups(design: Design, task: Task, key: int) -> Floats:
    """The task's formula without each of some random groups of units."""
    counts, (reducer, formula) = design.unit_counts(), task

    def thinned(groups: slice) -> Array:
        rest = _all_units(design, groups)
        for row, group in zip(rest, range(groups.start, groups.stop), strict=True):
            rng = np.random.default_rng([key, group])
            row -= rng.binomial(counts, 1 / _GROUPS).astype(row.dtype)
        return rest

    if design.units() > _MOST_DEALT:
        return evaluate(design, task, thinned, _GROUPS)
    deck = np.random.default_rng(key).permutation(np.repeat(np.arange(len(counts)), counts))
    if design.strata is not None:
        deck = deck[design.strata[deck].argsort(kind="stable")]
    few_totals = reducer.width * _GROUPS <= _MOST_TOTALS
    if isinstance(reducer, Bins) and few_totals and len(deck) <= _GROUPS // 10 * design.cells:
        return formula(_of_the_others(_totals_of_groups(design, reducer, deck)))

    def dealt(groups: slice) -> Array:
        rest = _all_units(design, groups)
        for row, group in zip(rest, range(groups.start, groups.stop), strict=True):
            np.subtract.at(row, deck[group::_GROUPS], row.dtype.type(1))
        return rest

    return evaluate(design, task, dealt, _GROUPS)
