"""How large a difference is beside the data's own spread, and how large one can be found."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Items
from puma_fast._engine.moments import Moments
from puma_fast._engine.sample import Part
from puma_fast._engine.sums import weighted_sums
from puma_fast._hypothesis.means import Summary, inexact_size, pooled_deviation
from puma_fast._hypothesis.outcome import Effect
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.pairs import members_of
from puma_fast._intervals.score import Score
from puma_fast._results.base import COHENS_D
from puma_fast._results.difference import Power

_PAIRED_D = "Cohen's d (paired)"
# The variance of a difference keeps ten digits if it is this share of its two sides' variances.
_UNCANCELLED = 1e-5


class CohensD(NamedTuple):
    effect: Effect
    t: float
    degrees_of_freedom: float
    """Welch's, if the items are not paired."""


def _moments(cells: Cells, items: Items) -> Moments:
    return Moments.of(cells.derive(items), cells.design.counts)


def _summary(score: Score) -> Summary:
    return Summary.of(score.facts.find(Fact(bind(_moments, score.statistic.items), Moments.merged)))


def _summary_of_differences(first: Score, second: Score) -> Summary:
    items = items_of_pair(first, second)

    def work(part: Part) -> tuple[Moments, float]:
        x, y = items(part)
        return Moments.of(x - y, part.design.counts), inexact_size(x, y)

    def merge(parts: list[tuple[Moments, float]]) -> tuple[Moments, float]:
        return Moments.merged([moments for moments, _ in parts]), max(size for _, size in parts)

    return Summary.of_differences(*first.sample.reduce(work, merge))


def items_of_pair(first: Score, second: Score) -> Callable[[Part], list[Floats]]:
    """From a part to the items of two scores on its sample."""
    sides = [(s.system, s.statistic.items) for s in (first, second) if s.statistic.items]
    return lambda part: [part.cells[system].derive(items) for system, items in sides]


def _with_items(difference: Estimate) -> tuple[Score, ...]:
    """A stand-in for a mean has items too, and far fewer."""
    stand_ins = all(score.statistic.items for score in difference.resampled)
    return difference.resampled if stand_ins else difference.scores


def cohens_d(difference: Estimate) -> CohensD:
    """Of the items of two scores that have items, on plain samples."""
    first, second = _with_items(difference)
    if difference.paired:
        n, gap, deviation = _summary_of_differences(first, second)
        error, degrees_of_freedom = np.float64(deviation / math.sqrt(n)), n - 1
    else:
        a, b = _summary(first), _summary(second)
        gap = (a.mean - b.mean) + (first.statistic.offset - second.statistic.offset)
        deviation = pooled_deviation(a, b)
        errors = np.array([side.deviation / math.sqrt(side.n) for side in (a, b)])
        error = np.hypot(*errors)
        degrees_of_freedom = 1 / ((errors / error) ** 4 / [a.n - 1, b.n - 1]).sum() if error else 1
    d = gap / deviation if deviation else math.nan if gap else 0.0
    name = _PAIRED_D if difference.paired else "Cohen's d (pooled)"
    return CohensD(Effect(name, np.array([d]), COHENS_D), float(gap / error), degrees_of_freedom)


def is_mean_of_items(score: Score) -> bool:
    statistic = score.statistic
    if not (score.scalar and score.sample.plain and statistic.items):
        return False
    if not statistic.reduction.kind.additive:
        return False
    # Some metrics are the mean only on some data, as micro-F1 is where no answer is a stray.
    return statistic.of_items is not None or math.isclose(
        _summary(score).mean, score.centred[0], rel_tol=1e-12, abs_tol=1e-15
    )


def standardized(difference: Estimate) -> Effect:
    """Cohen's d for a mean. For other metrics, the same ratio from the standard error."""
    if all(map(is_mean_of_items, difference.scores)):
        return cohens_d(difference).effect
    return _from_standard_error(difference)


def _from_standard_error(difference: Estimate) -> Effect:
    first, second = (score.sample.units for score in difference.scores)
    units = first if difference.paired else 1 / (1 / first + 1 / second)
    error, value = difference.unbiased_error, difference.value
    deviation = np.where(error > 0, error * math.sqrt(units), np.nan)
    d = np.where(np.abs(value) <= difference.tolerance, 0, value / deviation)
    # Units that do not bear on the metric shrink this, so Cohen's words would mislead.
    return Effect("standardized difference", d, {})


def each_standardized(batches: Sequence[Estimate]) -> list[Effect]:
    """`standardized` for each member. Many means share one pass over their items."""
    differences = members_of(batches)
    systems = dict.fromkeys(score for d in differences for score in d.scores)
    if not any(map(is_mean_of_items, systems)):
        each = [(_from_standard_error(batch), batch.places()) for batch in batches]
        return [e._replace(size=e.size[own]) for e, places in each for own in places]
    pairs = [_with_items(difference) for difference in differences]
    whole = pairs[0][0].sample.whole
    few = len(pairs) <= len(systems) or not differences[0].paired
    if few or whole is None or not all(map(is_mean_of_items, systems)):
        return [standardized(difference) for difference in differences]
    places = {s: place for place, s in enumerate(dict.fromkeys(s for pair in pairs for s in pair))}
    items = [whole.cells[s.system].derive(s.statistic.items) for s in places if s.statistic.items]
    first, second = np.array([[places[score] for score in pair] for pair in pairs]).T
    sizes = _paired_ds(np.array(items), whole.design.cell_weights(), first, second)
    return [
        standardized(difference) if math.isnan(size[0]) else Effect(_PAIRED_D, size, COHENS_D)
        for difference, size in zip(differences, sizes[:, None], strict=True)
    ]


def _paired_ds(items: Floats, counts: Floats, first: Ints, second: Ints) -> Floats:
    """From the covariances of (systems, cells) items. NaN where rounding could show."""
    largest, n = max(items.max(), -items.min()), counts.sum()
    # Taking one system from them all leaves every difference, and removes what they have in common.
    items = items - items[0]
    means = weighted_sums(counts[None], items)[0] / n
    items -= means[:, None]
    items *= np.sqrt(counts)
    covariances = weighted_sums(items, items) / (n - 1)
    own = covariances[first, first] + covariances[second, second]
    deviations = np.sqrt(own - 2 * covariances[first, second])
    sound = deviations > np.maximum(np.sqrt(_UNCANCELLED * own), max(1e-8 * largest, 1e-100))
    return np.where(sound, (means[first] - means[second]) / deviations, np.nan)


def power_of(difference: Estimate, tests: int) -> Power:
    """`tests` share the level, as they do at the first step of either correction."""
    samples = {score.sample for score in difference.scores}
    return Power(
        sum(sample.units for sample in samples),
        difference.unbiased_error,
        difference.adjusted.spread,
        np.abs(difference.adjusted.reach).max(axis=0),
        float(difference.settings.tails()[0]) / tests,
        difference.degrees_of_freedom,
        float(difference.adjusted.unbounded.max()),
    )
