"""Tests of the metric itself: by swapping the systems' answers, or from the bootstrap."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.sample import plan_of
from puma_fast._hypothesis.effect_sizes import standardized
from puma_fast._hypothesis.outcome import Outcome, student_tails
from puma_fast._hypothesis.wilcoxon import sided, too_few_for_significance
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.formulas import normal_quantiles
from puma_fast._intervals.settings import SWAPS
from puma_fast._messages import Note
from puma_fast._progress import progress_bar


def can_swap(difference: Estimate) -> bool:
    """Totals can be swapped between systems only if they add up, and mean the same in both."""
    a, b = difference.scores
    return difference.paired and a.reduction.kind.additive and a.settings == b.settings


def permutation_tests(differences: Sequence[Estimate]) -> list[Outcome]:
    """Each unit's two answers trade places on a coin toss. All pairs share the tosses."""
    scores = list(dict.fromkeys(score for d in differences for score in d.resampled))
    pairs = [[scores.index(score) for score in d.resampled] for d in differences]
    sample, formula, settings = scores[0].sample, scores[0].formula, differences[0].settings

    def swapped_differences(kept: list[Floats], swapped: list[Floats]) -> list[Floats]:
        return [formula(kept[a] + swapped[b]) - formula(kept[b] + swapped[a]) for a, b in pairs]

    plan = plan_of([(score.system, score.reduction) for score in scores])
    count, key = settings.n_resamples, settings.key(SWAPS)
    with progress_bar(f"{scores[0].definition.name} p-values", settings.progress) as bar:
        nulls = sample.swap(plan, swapped_differences, count, key, bar)
    exhaustive = sample.tries_every_swap(count)
    name = "exact permutation" if exhaustive else "permutation"
    # A random sample of the swaps may lack the observed one, so that is added.
    observed = 0 if exhaustive else 1
    data = differences[0].scores[0].sample
    unit = "cluster" if data.clustered else "row"
    notes = too_few_for_significance(data.units, unit, settings.alternative)
    extremity = {"less": np.negative, "greater": np.positive}.get(settings.alternative, np.abs)
    outcomes = []
    for difference, null in zip(differences, nulls, strict=True):
        as_extreme = extremity(null) >= extremity(difference.value) - difference.tolerance
        pvalue = (as_extreme.sum(axis=0) + observed) / ((~np.isnan(null)).sum(axis=0) + observed)
        outcomes.append(Outcome(name, pvalue, standardized(difference), notes))
    return outcomes


def bootstrap_test(difference: Estimate) -> Outcome:
    """The level at which `auto`'s interval of the difference reaches zero."""
    near, alternative = difference.tolerance, difference.settings.alternative
    effect, degrees_of_freedom = standardized(difference), difference.degrees_of_freedom
    if difference.few_clusters:
        value = np.where(np.abs(difference.value) > near, difference.value, 0)
        less, greater = student_tails(value / difference.unbiased_error, degrees_of_freedom)
        text = "With five clusters or fewer, a p-value under 0.05 rests on normality alone."
        notes = [Note("rests_on_normality", text)] if degrees_of_freedom < 5 else []
        return Outcome("cluster jackknife t", sided(less, greater, alternative), effect, notes)
    values, tails = difference.distribution, []
    for beyond in (values >= -near, values <= near):
        share = (beyond.sum(axis=0) + 1) / ((~np.isnan(values)).sum(axis=0) + 1)
        t = normal_quantiles(share) / difference.inflation
        tails.append(np.maximum(share, student_tails(t, degrees_of_freedom)[0]))
    name = "paired bootstrap" if difference.paired else "bootstrap"
    return Outcome(name, sided(tails[0], tails[1], alternative), effect)
