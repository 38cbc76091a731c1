"""Every rule of method="auto" and test="auto". docs/methods.md gives the reasons.

A plain proportion has Wilson's interval. Any other score, and any difference, has the percentiles
of its resamples after three adjustments, from which a difference also takes its p-value:

1. They are centred on the estimate, and stretched on the side where their skewness or their bias
   says that the truth may lie.
2. They are scaled, as Student's t is, for the error in their own spread.
3. One unseen unit is added, which lowers the score in half of them and raises it in the others.

This file decides how large each is, and adjusted.py applies them. The constants are from the
coverage study.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals.adjusted import Rule
from puma_fast._intervals.jackknife import MOST_UNITS
from puma_fast._intervals.score import Score
from puma_fast._metrics.unseen import ONE_UNIT, WEIGHTS, Unseen, effective_units, most_rows_unseen

if TYPE_CHECKING:
    from puma_fast._intervals.estimate import Estimate

METHOD = "unseen-row"
# With fewer clusters than this, resampling them understates the spread (docs/coverage.md).
FEW_CLUSTERS = 100
# With no bound to go by, an unseen unit has at most this many times the greatest influence seen.
_BEYOND = 3.2
# A sample of up to so many units may have missed a long tail. With more, that allowance fades.
_SMALL_SAMPLE = 50
# The same for the smallest class of a ranking.
_SMALL_GROUP = 10


def few_clusters(score: Score) -> bool:
    return score.sample.clustered and score.counted.units < FEW_CLUSTERS


def method_for(scores: Sequence[Score]) -> str:
    """For one score, or for the difference of two."""
    plain = len(scores) == 1 and scores[0].sample.plain
    return "Wilson" if plain and scores[0].trials is not None else METHOD


def needs_jackknife(scores: Sequence[Score]) -> bool:
    """It gives the spread of few clusters, and the influence of the units that were seen."""
    if any(map(few_clusters, scores)):
        return True
    return not all(map(_has_fixed_outcomes, scores)) and all(map(_shows_influence, scores))


def _has_fixed_outcomes(score: Score) -> bool:
    """Whether an unseen unit's outcomes are as ordinary as those seen: other labels, or 0 or 1."""
    return score.statistic.unseen is not None or score.trials is not None


def _shows_influence(score: Score) -> bool:
    if score.reduction.kind.dense:
        return True
    sample = score.sample
    if sample.whole:
        few = len(sample.whole.design.unit_counts()) <= MOST_UNITS
    else:
        few = sample.clustered and sample.units <= MOST_UNITS
    return few and not score.statistic.group_sizes


def _is_bounded(score: Score) -> bool:
    """Whether the score's range tells how far one unit can move it."""
    return math.isfinite(score.bounds[1] - score.bounds[0]) and not score.statistic.unbounded_items


def kind_of(estimate: Estimate) -> Hashable:
    """All that the rules ask of one system, apart from the arrays with an entry per score."""
    (score,), unseen = estimate.scores, estimate.unseen
    traits = _has_fixed_outcomes(score), _shows_influence(score), score.reduction.kind.smooth
    spread = estimate.inflation, estimate.degrees_of_freedom, score.statistic.labelled
    sizes = *spread, *unseen.unbounded.tolist()
    return score.sample, score.bounds, estimate.exact, unseen.shifts.shape, traits, sizes


def rule_for(estimate: Estimate) -> Rule:
    """For one score, or for a paired difference."""
    error, possible = estimate.bootstrap_error, _extreme_cases(estimate.unseen.shifts)
    # A quantile's resamples jump between the values seen, so their moments say little.
    smooth = estimate.scores[0].reduction.kind.smooth
    inflation = np.full(len(error), estimate.inflation)
    if estimate.few_clusters:
        inflation = np.where(error > 0, estimate.unbiased_error / error, 1.0)
    return Rule(
        resamples=estimate.columns,
        centre=estimate.centre,
        error=error if smooth else 0 * error,
        inflation=inflation,
        degrees_of_freedom=estimate.degrees_of_freedom,
        likely=_likely(estimate, possible),
        possible=possible * _whole_cluster(estimate.scores),
        unbounded=estimate.unseen.unbounded,
    )


def spread_of(score: Score) -> tuple[float, float]:
    """By what factor resampling understates the standard error, and its degrees of freedom."""
    sample = score.sample
    inflation, degrees = sample.units / sample.degrees_of_freedom, sample.degrees_of_freedom
    if labelled := score.statistic.labelled:
        own = max(labelled.units - 1, 1)
        inflation, degrees = max(inflation, labelled.units / own), min(degrees, own)
    if not score.statistic.group_sizes:
        return math.sqrt(inflation), degrees
    # Welch's and Satterthwaite's, for means of groups that vary alike. Ranks have short tails, so
    # their variance is known about three times as well as that of normal values.
    sizes = np.maximum(score.statistic.group_sizes(score.facts), 2)
    shares = 1 / sizes / (1 / sizes).sum()
    within = float((shares * sizes / (sizes - 1)).sum())
    return math.sqrt(max(inflation, within)), min(degrees, 3 / (shares**2 / (sizes - 1)).sum())


def unseen(estimate: Estimate) -> Unseen:
    """The most that one more unit could do to the estimate."""
    if estimate.sides:
        a, b = (side.unseen for side in estimate.sides)
        unbounded = np.maximum(a.unbounded, b.unbounded[::-1])
        return Unseen(a.shifts - b.shifts[::-1], np.maximum(unbounded, _least_pvalue(estimate)))
    (score,) = estimate.scores
    statistic = score.statistic
    if statistic.unseen:
        return statistic.unseen(score.facts, score.totals)
    if not _is_bounded(score):
        shifts = _BEYOND * _like_those_seen(estimate)
        # A score such as a rate has one bound, which it only approaches.
        room = np.abs(np.array(score.bounds)[:, None] - score.value)[:, None]
        return Unseen(np.nan_to_num(shifts / (1 + np.abs(shifts) / room))[:, None])
    units = effective_units(score.counted)
    if statistic.group_sizes:
        units = min(units, max(statistic.group_sizes(score.facts).min(), 1))
    gaps = np.array(score.bounds)[:, None] - score.value
    return Unseen(gaps[:, None, None] * (WEIGHTS / (units + WEIGHTS))[:, None])


def _least_pvalue(estimate: Estimate) -> float:
    """Two rankings of two classes differ no more surely than a sign test on the smaller says."""
    score = estimate.scores[0]
    sizes = score.statistic.group_sizes(score.facts) if score.statistic.group_sizes else ()
    return 0.5 ** float(min(sizes)) if len(sizes) == 2 else 0.0


def _whole_cluster(scores: Sequence[Score]) -> float:
    """How many unseen units make a whole cluster, all of which a verdict takes to be adverse."""
    if not all(score.statistic.unseen or _is_bounded(score) for score in scores):
        return 1.0
    counted = scores[0].counted
    return max(counted.rows / max(counted.units, 1) / most_rows_unseen(counted), 1.0)


def _extreme_cases(shifts: Floats) -> Floats:
    """For each score, only the case that lowers it most, and the one that raises it most."""
    if shifts.shape[1] == 1:
        return shifts[:, 0]
    one = shifts[:, :, ONE_UNIT]
    chosen = np.stack([one[0].argmin(axis=0), one[1].argmax(axis=0)])
    return np.take_along_axis(shifts, chosen[:, None, None], axis=1)[:, 0]


def _like_those_seen(estimate: Estimate) -> Floats:
    """(2, weights, scores): the shifts from units with the least and greatest influence seen."""
    if estimate.jackknife is None or not all(map(_shows_influence, estimate.scores)):
        return np.zeros((2, len(WEIGHTS), len(estimate.value)))
    extremes = np.nan_to_num([estimate.jackknife.least, estimate.jackknife.greatest])
    return np.asarray(extremes[:, None] * WEIGHTS[:, None])


def _likely(estimate: Estimate, possible: Floats) -> Floats:
    """The shifts of rule 3. Unless outcomes are few and known, they are less than is possible."""
    scores = estimate.scores
    if all(map(_has_fixed_outcomes, scores)):
        if scores[0].statistic.labelled:
            return possible * _scarcity(estimate, possible)
        return possible
    if all(map(_is_bounded, scores)):
        return possible * _rarity(estimate)
    if not estimate.sides:
        return possible * _long_tails(estimate)[:, None]
    # The largest gap seen could have gone the other way.
    largest: Floats = np.abs(_like_those_seen(estimate)).max(axis=0) * _rarity(estimate)
    return np.array([-largest, largest])


def _scarcity(estimate: Estimate, possible: Floats) -> Floats:
    """From 0 to 1: how few of the outcomes seen are like the unseen one; 1 up to four of them.

    At 1 throughout, the interval from 30 labels would be a quarter wider than their Wilson's.
    """
    reach = np.abs(possible[:, ONE_UNIT]).max(axis=0) / estimate.bootstrap_error
    return np.asarray(np.nan_to_num(np.clip((reach - 0.2) / 0.3, 0, 1), nan=1))


def _rarity(estimate: Estimate) -> Floats:
    """From 0 to 1: how far each score's spread rests on a few units."""
    score, left_out = estimate.scores[0], estimate.jackknife
    if left_out is not None and all(map(_shows_influence, estimate.scores)):
        share = (np.maximum(-left_out.least, left_out.greatest) / left_out.influence) ** 2
        # Among n normal values the largest has about this share of the variance.
        units = max(score.counted.units, 1)
        usual = 1.5 * math.log(units) / units
        return np.nan_to_num(np.clip((share - usual - 0.05) / 0.15, 0, 1), nan=1)
    # If k units make all the spread, a share e^-k of the resamples lacks them, and those are ties.
    tie = 0 if estimate.sides else estimate.value
    rarity = 4 * (np.abs(estimate.distribution - tie) <= estimate.tolerance).mean(axis=0)
    if score.statistic.group_sizes and not estimate.sides:
        rarity = np.maximum(rarity, _SMALL_GROUP / score.statistic.group_sizes(score.facts).min())
    return np.asarray(np.minimum(rarity, 1))


def _long_tails(estimate: Estimate) -> Floats:
    """(2, scores), from 0 to 1: how likely the sample is to have missed a tail below, and above."""
    units = estimate.scores[0].counted.units
    skewness = np.zeros(len(estimate.value))
    if estimate.jackknife is not None:
        skewness = np.nan_to_num(6 * estimate.jackknife.acceleration) * math.sqrt(units)
    # Chance gives normal values a skewness of about this much. Exponential ones have 2.
    by_chance = max(0.4, math.sqrt(6 / units))
    seen = np.clip(np.array([-skewness, skewness]) - by_chance, 0, 1)
    return np.asarray((0.2 + 0.8 * seen) * min(_SMALL_SAMPLE / units, 1))
