"""An estimate: a score, or the difference of two, with its resamples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.sample import plan_of
from puma_fast._engine.window import resample_in_windows
from puma_fast._intervals import auto, formulas
from puma_fast._intervals.jackknife import Jackknife, jackknife
from puma_fast._intervals.parts import for_resampling
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import JACKKNIFE, RESAMPLES, Settings
from puma_fast._intervals.shortcut import stand_ins
from puma_fast._intervals.studentized import Pivots, pivots
from puma_fast._messages import InputError, argument
from puma_fast._progress import progress_bar


@dataclass(frozen=True, eq=False)
class Estimate:
    """It holds all that its method needs, so making an interval of it resamples nothing.

    `a - b` is another. Everything here is centred: `offset` is added only to what is reported.
    """

    scores: tuple[Score, ...]
    """One, or the two whose difference this is."""
    resampled: tuple[Score, ...]
    """The same, or their stand-ins if the shortcut was taken."""
    settings: Settings
    method: str
    """The caller's, or the one that "auto" picked."""
    distribution: Floats
    """(resamples, scores)."""
    jackknife: Jackknife | None
    pivots: Pivots | None
    exact: bool
    """Whether the resamples are as if each drew every unit."""

    def __sub__(self, other: Estimate) -> Estimate:
        """They are paired if they are on one sample, and must then come from the same resamples."""
        scores, settings = (*self.scores, *other.scores), self.settings
        resampled = (*self.resampled, *other.resampled)
        method = auto.method_for_difference(*scores) if settings.auto else settings.method
        paired = scores[0].sample is scores[1].sample
        left_out = studentized = None
        if _needs_jackknife(method, scores) and paired:
            left_out = _jackknife(resampled, settings)
        elif _needs_jackknife(method, scores):
            a, b = (e.jackknife or _jackknife(e.resampled, e.settings) for e in (self, other))
            left_out = a.minus_independent(b)
        if method == "studentized" and paired:
            studentized = _pivots(resampled, settings)
        elif method == "studentized" and self.pivots and other.pivots:
            errors = np.hypot(self.pivots.errors, other.pivots.errors)
            studentized = Pivots(self.pivots.scores - other.pivots.scores, errors)
        distribution = self.distribution - other.distribution
        if gap := scores[0].statistic.offset - scores[1].statistic.offset:
            distribution += gap
        exact = self.exact and other.exact
        return Estimate(
            scores, resampled, settings, method, distribution, left_out, studentized, exact
        )

    @property
    def paired(self) -> bool:
        return self.scores[0].sample is self.scores[-1].sample

    @property
    def offset(self) -> float:
        return self.scores[0].statistic.offset if len(self.scores) == 1 else 0.0

    @cached_property
    def value(self) -> Floats:
        if len(self.scores) == 1:
            return self.scores[0].centred
        a, b = self.scores
        return (a.centred - b.centred) + (a.statistic.offset - b.statistic.offset)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value there can be."""
        low, high = self.scores[0].bounds
        return (low, high) if len(self.scores) == 1 else (low - high, high - low)

    @property
    def degrees_of_freedom(self) -> int:
        return min(score.sample.degrees_of_freedom for score in self.scores)

    @property
    def inflation(self) -> float:
        return max(auto.inflation(score.sample) for score in self.scores)

    @property
    def few_clusters(self) -> bool:
        return any(auto.few_clusters(score.sample) for score in self.scores)

    @cached_property
    def ordered(self) -> list[Floats]:
        """For each score, its resamples that are defined, sorted."""
        return [formulas.defined_in_order(column) for column in self.distribution.T]

    @cached_property
    def bootstrap_error(self) -> Floats:
        return np.array([formulas.spread(ordered) for ordered in self.ordered])

    @cached_property
    def unbiased_error(self) -> Floats:
        """The standard error for t intervals, tests and power.

        With few clusters it is the jackknife's, unless ties hide the spread from that.
        """
        error = self.bootstrap_error * self.inflation
        if self.few_clusters and self.jackknife:
            return np.nan_to_num(np.fmax(self.jackknife.standard_error, error), posinf=np.inf)
        return error

    @cached_property
    def tolerance(self) -> Floats:
        """Values this close are equal but for the order in which terms were added."""
        scale: Floats = np.abs([score.centred for score in self.scores]).max(axis=0)
        return 1e-14 * scale + 1e-11 * np.fmax(self.bootstrap_error, 0)


def estimate_together(scores: Sequence[Score], settings: Settings) -> list[Estimate]:
    """The estimates of some scores on one sample, all from the same resamples."""
    sample = scores[0].sample
    if sample.units < 2:
        what = (
            f"{argument('cluster')} has one value" if sample.clustered else "The data has one row"
        )
        raise InputError(f"{what}; an interval needs at least two to resample.")
    if sample.whole:
        replaced = stand_ins(scores, settings)
        exact = replaced is None
    else:
        replaced, exact = for_resampling(scores, settings)
    resampled = dict(zip(scores, replaced or scores, strict=True))
    needs = {score: _method_with_needs(score, resampled[score], settings) for score in scores}
    # Studentizing a few sums has drawn their resamples already.
    distributions = {
        score: studentized.scores[1:]
        for score, (_, _, studentized) in needs.items()
        if studentized and resampled[score].reduction.kind.dense
    }
    if others := [score for score in scores if score not in distributions]:
        drawn = _distributions([resampled[score] for score in others], settings)
        distributions.update(zip(others, drawn, strict=True))
    return [
        Estimate(
            (score,),
            (resampled[score],),
            settings,
            method,
            distributions[score],
            left_out,
            studentized,
            exact,
        )
        for score, (method, left_out, studentized) in needs.items()
    ]


def _distributions(scores: Sequence[Score], settings: Settings) -> list[Floats]:
    plan = plan_of([(score.system, score.reduction) for score in scores])
    count, key = settings.n_resamples, settings.key(RESAMPLES)
    sample, each = scores[0].sample, [score.formula for score in scores]
    with progress_bar(scores[0].definition.name, settings.progress) as bar:
        drawn = resample_in_windows(sample, plan, each, count, key, bar)
        return drawn or sample.resample(plan, each, count, key, bar)


def _method_with_needs(
    score: Score, resampled: Score, settings: Settings
) -> tuple[str, Jackknife | None, Pivots | None]:
    method = auto.method_for_score(score) if settings.auto else settings.method
    left_out = _jackknife([resampled], settings) if method in ("BCa", "jackknife") else None
    if settings.auto and method == "BCa" and left_out and auto.is_too_skewed(score, left_out):
        method = "studentized"
    return method, left_out, _pivots([resampled], settings) if method == "studentized" else None


def _needs_jackknife(method: str, scores: Sequence[Score]) -> bool:
    """A difference's test needs it for few clusters, whatever the interval's method."""
    return method == "BCa" or any(auto.few_clusters(score.sample) for score in scores)


def _jackknife(scores: Sequence[Score], settings: Settings) -> Jackknife:
    return jackknife(scores, settings.key(JACKKNIFE))


def _pivots(scores: Sequence[Score], settings: Settings) -> Pivots:
    with progress_bar(scores[0].definition.name, settings.progress) as bar:
        return pivots(scores, settings.n_resamples, settings.key(RESAMPLES), bar)
