"""Tests of the metric itself: by swapping the systems' answers, or from the bootstrap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import plan_of
from puma_fast._hypothesis.effect_sizes import each_standardized, standardized
from puma_fast._hypothesis.outcome import Outcome, student_tails
from puma_fast._hypothesis.wilcoxon import sided, too_few_for_significance
from puma_fast._intervals.auto import METHOD
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.formulas import normal_quantiles
from puma_fast._intervals.pairs import members_of
from puma_fast._intervals.settings import SWAPS
from puma_fast._messages import Note
from puma_fast._metrics.statistic import sums_of
from puma_fast._progress import progress_bar

Runs = list[tuple[int, list[int]]]
"""Pairs of systems, as a first one and the second ones that it is compared with."""


def can_swap(difference: Estimate) -> bool:
    """Totals can be swapped between systems only if they add up, and mean the same in both."""
    a, b = difference.scores
    return difference.paired and a.reduction.kind.additive and a.settings == b.settings


def _scored(formula: Formula, totals: Floats) -> Floats:
    """From (totals, systems, swaps) to (systems, swaps, scores)."""
    return formula(totals.reshape(len(totals), -1).T).reshape(*totals.shape[1:], -1)


def _nulls(formula: Formula, kept: Floats, swapped: Floats, runs: Runs) -> Iterator[Floats]:
    """For each run of pairs, their differences after each swap."""
    for a, others in runs:
        first = _scored(formula, kept[:, a, None] + swapped.take(others, axis=1))
        yield first - _scored(formula, kept.take(others, axis=1) + swapped[:, a, None])


def _nulls_of_means(
    formula: Formula, kept: Floats, swapped: Floats, runs: Runs
) -> Iterator[Floats]:
    """A swap only changes the sign of a unit's difference, so each system is scored just once."""
    signed = _scored(formula, np.stack([kept[0] - swapped[0], kept[1] + swapped[1]]))
    return (signed[a] - signed.take(others, axis=0) for a, others in runs)


def permutation_tests(batches: Sequence[Estimate]) -> list[Outcome]:
    """Each unit's two answers trade places on a coin toss. All pairs share the tosses."""
    differences = members_of(batches)
    scores = list(dict.fromkeys(score for d in differences for score in d.resampled))
    places = {score: place for place, score in enumerate(scores)}
    pairs = [[places[score] for score in d.resampled] for d in differences]
    runs = [(a, [b for _, b in run]) for a, run in groupby(pairs, itemgetter(0))]
    sample, formula, settings = scores[0].sample, scores[0].formula, differences[0].settings
    extremity = {"less": np.negative, "greater": np.positive}.get(settings.alternative, np.abs)
    thresholds = np.concatenate([extremity(batch.value) - batch.tolerance for batch in batches])
    thresholds = thresholds.reshape(len(differences), -1)
    means = all(score.statistic.of_items is sums_of for score in scores)

    def counted(*sides: list[Floats]) -> list[Floats]:
        """Each (1, pairs, scores): the swaps that are as extreme, and those that are defined."""
        kept, swapped = (np.stack([totals.T for totals in side], axis=1) for side in sides)
        nulls = (_nulls_of_means if means else _nulls)(formula, kept, swapped, runs)
        (extreme, defined), done = np.empty((2, *thresholds.shape)), 0
        for null in nulls:
            run, done = slice(done, done + len(null)), done + len(null)
            extreme[run] = (extremity(null) >= thresholds[run, None]).sum(axis=1, dtype=np.uint32)
            undefined = np.isnan(null)
            defined[run] = null.shape[1] - (undefined.sum(axis=1) if undefined.any() else 0)
        return [extreme[None], defined[None]]

    plan = plan_of([(score.system, score.reduction) for score in scores])
    count, key = settings.n_resamples, settings.key(SWAPS)
    with progress_bar(f"{scores[0].definition.name} p-values", settings.progress) as bar:
        extreme, defined = sample.swap(plan, counted, count, key, bar)
    exhaustive = sample.tries_every_swap(count)
    name = "exact permutation" if exhaustive else "permutation"
    # A random sample of the swaps may lack the observed one, so that is added.
    observed = 0 if exhaustive else 1
    data = differences[0].scores[0].sample
    unit = data.unit
    notes = too_few_for_significance(data.units, unit, settings.alternative)
    pvalues = (extreme.sum(axis=0) + observed) / (defined.sum(axis=0) + observed)
    each = zip(pvalues, each_standardized(batches), strict=True)
    return [Outcome(name, pvalue, effect, notes) for pvalue, effect in each]


def bootstrap_test(difference: Estimate) -> Outcome:
    """The level at which the expanded percentile interval reaches zero; for few clusters, a t."""
    near, alternative = difference.tolerance, difference.settings.alternative
    effect, degrees_of_freedom = standardized(difference), difference.degrees_of_freedom
    if difference.few_clusters:
        value = np.where(np.abs(difference.value) > near, difference.value, 0)
        less, greater = student_tails(value / difference.unbiased_error, degrees_of_freedom)
        notes = _very_few_clusters(difference)
        return Outcome("cluster jackknife t", sided(less, greater, alternative), effect, notes)
    values, tails = difference.distribution, []
    for beyond in (values >= -near, values <= near):
        share = (beyond.sum(axis=0) + 1) / ((~np.isnan(values)).sum(axis=0) + 1)
        t = normal_quantiles(share) / difference.inflation
        tails.append(np.maximum(share, student_tails(t, degrees_of_freedom)[0]))
    name = "paired bootstrap" if difference.paired else "bootstrap"
    return Outcome(name, sided(tails[0], tails[1], alternative), effect)


def auto_tests(batches: Sequence[Estimate]) -> list[Outcome]:
    """The level at which `auto`'s interval of each difference reaches zero."""
    name = f"{'paired ' if batches[0].paired else ''}{METHOD} bootstrap"
    effects, outcomes = iter(each_standardized(batches)), []
    for batch in batches:
        greater, less = batch.adjusted.tail_probabilities
        pvalues, notes = sided(less, greater, batch.settings.alternative), _very_few_clusters(batch)
        outcomes += [Outcome(name, pvalues[own], next(effects), notes) for own in batch.places()]
    return outcomes


def _very_few_clusters(difference: Estimate) -> list[Note]:
    text = "With five clusters or fewer, a p-value under 0.05 rests on normality alone."
    very_few = difference.few_clusters and min(s.sample.units for s in difference.scores) <= 5
    return [Note("rests_on_normality", text)] if very_few else []
