"""Every rule of method="auto". docs/methods.md gives the reasons."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.facts import WEIGHT_SUMS
from puma_fast._engine.sample import Sample
from puma_fast._intervals import formulas
from puma_fast._intervals.jackknife import Jackknife
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import PRIOR, Settings
from puma_fast._messages import Note
from puma_fast._metrics.statistic import FEW_EVENTS, Allowance, Observed

# With fewer clusters than this, resampling them understates the spread (docs/coverage.md).
FEW_CLUSTERS = 100
# The acceleration is a sixth of the score's skewness. Below this, BCa covers as well as the
# studentized interval, at half the cost.
_SKEWED = 0.01
# Strata of under 13 units on average shrink the spread by more than this factor.
_SMALL_STRATA = 1.04


def few_clusters(sample: Sample) -> bool:
    return sample.clustered and sample.units < FEW_CLUSTERS


def inflation(sample: Sample) -> float:
    """How much a bootstrap understates a spread, by dividing by the units and not by fewer."""
    return float((sample.units / sample.degrees_of_freedom) ** 0.5)


def method_for_score(score: Score) -> str:
    """BCa is only provisional, until `is_too_skewed` has seen the jackknife."""
    sample = score.sample
    if few_clusters(sample):
        return "jackknife"
    if sample.plain and trials(score) is not None:
        return "Wilson"
    if sample.stratum_sizes is not None and inflation(sample) > _SMALL_STRATA:
        return "expanded percentile"
    return "BCa" if score.reduction.kind.smooth else "percentile"


def is_too_skewed(score: Score, jackknife: Jackknife) -> bool:
    """Whether the studentized interval should replace BCa. It is cheap only for a few sums."""
    few_sums = score.reduction.kind.dense and score.totals.shape[1] <= 3
    cheap = few_sums or score.statistic.linear is not None
    return cheap and bool(abs(jackknife.acceleration[0]) > _SKEWED)


def method_for_difference(first: Score, second: Score) -> str:
    """Not BCa, whose paired intervals exclude a true zero far too often."""
    if few_clusters(first.sample) or few_clusters(second.sample):
        return "jackknife"
    return "expanded percentile"


def trials(score: Score) -> Floats | None:
    """Each score's denominator, if the metric is a plain proportion on this data."""
    count = score.statistic.trials
    found = count(score.facts, score.totals) if count else None
    return None if found is None else found.reshape(-1)


def wilson_bounds(score: Score, denominators: Floats, tails: Floats) -> Floats:
    pairs = zip(score.value, denominators, strict=True)
    return np.array([formulas.wilson(*pair, tails) for pair in pairs]).T


def allowance(score: Score, settings: Settings) -> Allowance | None:
    """A second interval, if the data holds too few of some outcome to show its uncertainty."""
    tails = settings.tails()
    if np.isnan(score.value).all():
        return None
    if score.statistic.allowance:
        rng = np.random.default_rng(settings.key(PRIOR))
        observed = Observed(score.facts, score.totals, tails, rng, settings.n_resamples)
        if found := score.statistic.allowance(observed):
            return found
    if (denominators := trials(score)) is None:
        return None
    if score.sample.weighted:
        # Kish's effective number of rows.
        weight, squares = score.facts.find(WEIGHT_SUMS)
        denominators = denominators * weight / squares
    rare = denominators * np.minimum(score.value, 1 - score.value) < FEW_EVENTS
    if not rare.any():
        return None
    text = f"One outcome occurs under {FEW_EVENTS} times; the interval allows for that."
    bounds = np.where(rare, wilson_bounds(score, denominators, tails), np.nan)
    return Allowance("Wilson", bounds, Note("rare_outcome", text))
