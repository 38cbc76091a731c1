"""An estimate: a score, or the difference of two, with its resamples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from puma_fast._base import Floats, Ints, cached_property
from puma_fast._engine.sample import plan_of
from puma_fast._engine.window import resample_in_windows
from puma_fast._intervals import auto, formulas
from puma_fast._intervals.adjusted import Adjusted, Columns, Independent, Rule, pieces_of, rows_of
from puma_fast._intervals.jackknife import Jackknife, jackknife
from puma_fast._intervals.parts import for_resampling
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import JACKKNIFE, RESAMPLES, Settings
from puma_fast._intervals.studentized import Pivots, pivots
from puma_fast._kernels.threads import slices
from puma_fast._messages import InputError, argument
from puma_fast._metrics.unseen import Unseen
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
    drawn: Floats | None
    """The resamples, unless this is a difference."""
    jackknife: Jackknife | None
    pivots: Pivots | None
    exact: bool
    """Whether the resamples are as if each drew every unit."""
    sides: tuple[Estimate, ...] = ()
    """For a difference, the two estimates."""
    repaired: int = field(default=0, kw_only=True)
    """How many resamples the formula had to mend."""

    def __sub__(self, other: Estimate) -> Estimate:
        """They are paired if they are on one sample, and must then come from the same resamples."""
        scores, settings = (*self.scores, *other.scores), self.settings
        resampled = (*self.resampled, *other.resampled)
        method = auto.method_for(scores) if settings.auto else settings.method
        paired = scores[0].sample is scores[1].sample
        left_out = studentized = None
        # test="auto" needs what method="auto" does, whatever the interval's method.
        if paired and (method == "BCa" or auto.needs_jackknife(scores)):
            left_out = _jackknife(resampled, settings)
        elif not paired and self.jackknife and other.jackknife:
            left_out = self.jackknife.minus_independent(other.jackknife)
        if method == "studentized" and paired:
            studentized = _pivots(resampled, settings)
        elif method == "studentized" and self.pivots and other.pivots:
            errors = np.hypot(self.pivots.errors, other.pivots.errors)
            studentized = Pivots(self.pivots.scores - other.pivots.scores, errors)
        exact = self.exact and other.exact
        return Estimate(
            scores, resampled, settings, method, None, left_out, studentized, exact, (self, other)
        )

    @property
    def distribution(self) -> Floats:
        """(resamples, scores). A difference's is not kept, since there may be very many."""
        if self.drawn is not None:
            return self.drawn
        a, b = self.sides
        differences, gap = a.distribution - b.distribution, a.offset - b.offset
        return differences + gap if gap else differences

    @cached_property
    def columns(self) -> Columns:
        """The distribution without any offset, as views that all pairs share."""
        if self.drawn is not None:
            return (list(self.drawn.T),)
        return tuple(side.columns[0] for side in self.sides)

    @property
    def members(self) -> Sequence[Estimate]:
        """The estimates that have their scores side by side here. Each makes one result."""
        return (self,)

    def places(self) -> list[slice]:
        """Where each member's scores are."""
        return slices(len(self.value), len(self.scores[0].centred))

    @property
    def paired(self) -> bool:
        return self.scores[0].sample is self.scores[-1].sample

    @property
    def offset(self) -> float:
        return self.scores[0].statistic.offset if len(self.scores) == 1 else 0.0

    @cached_property
    def terms(self) -> Floats:
        """(3, scores): each first score, each second or else 0, and the gap of their offsets."""
        first = self.scores[0].centred
        if not self.sides:
            return np.array([first, *np.zeros((2, len(first)))])
        a, b = self.scores
        return np.array([first, b.centred, [a.statistic.offset - b.statistic.offset] * len(first)])

    @property
    def centre(self) -> Floats:
        """What the data itself has in place of a resample in `columns`."""
        return np.asarray(self.terms[0] - self.terms[1])

    @cached_property
    def value(self) -> Floats:
        return self.centre + self.terms[2] if self.sides else self.scores[0].centred

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value there can be."""
        low, high = self.scores[0].bounds
        return (low, high) if len(self.scores) == 1 else (low - high, high - low)

    @cached_property
    def _spread(self) -> tuple[float, float]:
        if not self.sides:
            return auto.spread_of(self.scores[0])
        a, b = (side._spread for side in self.sides)
        return max(a[0], b[0]), min(a[1], b[1])

    @property
    def inflation(self) -> float:
        return self._spread[0]

    @property
    def degrees_of_freedom(self) -> float:
        return self._spread[1]

    @cached_property
    def unseen(self) -> Unseen:
        return auto.unseen(self)

    @cached_property
    def rule(self) -> Rule | Independent:
        """What `auto` does to the resamples."""
        if self.paired:
            return auto.rule_for(self)
        a, b = (auto.rule_for(side) for side in self.sides)
        return Independent(a, b)

    @cached_property
    def adjusted(self) -> Adjusted:
        tolerance = self.tolerance if self.sides else None
        units = min(score.counted.units for score in self.scores)
        return Adjusted.of(self.rule, self.value, self.settings.tails()[0], tolerance, units)

    @cached_property
    def few_clusters(self) -> bool:
        return any(map(auto.few_clusters, self.scores))

    @cached_property
    def undefined_resamples(self) -> Ints:
        """How many each score has."""
        sides = (side for member in self.members for side in member.sides)
        if self.sides and not any(side.partly_undefined for side in sides):
            return np.zeros(len(self.value), np.int64)
        return np.asarray(np.count_nonzero(np.isnan(self.distribution), axis=0))

    @cached_property
    def partly_undefined(self) -> bool:
        return bool(self.undefined_resamples.any())

    @cached_property
    def bootstrap_error(self) -> Floats:
        each = (rows_of(self.columns, scores) for scores in pieces_of(self.columns))
        return np.concatenate([formulas.spread(rows) for rows in each])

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
        scale: Floats = np.abs(self.terms[:2]).max(axis=0)
        return 1e-14 * scale + 1e-11 * np.fmax(self.bootstrap_error, 0)


def estimate_together(
    scores: Sequence[Score], settings: Settings, compared: bool = False
) -> list[Estimate]:
    """The estimates of some scores on one sample, all from the same resamples."""
    sample = scores[0].sample
    if sample.units < 2:
        what = (
            "The data has one row"
            if sample.unit == "row"
            else f"{argument(sample.unit)} has one value"
        )
        raise InputError(f"{what}; an interval needs at least two to resample.")
    replaced, exact = for_resampling(scores, settings)
    resampled = dict(zip(scores, replaced, strict=True))
    needs = {
        score: _method_with_needs(score, resampled[score], settings, compared) for score in scores
    }
    # Studentizing a few sums has drawn their resamples already.
    distributions = {
        score: studentized.scores[1:]
        for score, (_, _, studentized) in needs.items()
        if studentized and resampled[score].reduction.kind.dense
    }
    # What the jackknife's totals needed says nothing of the resamples.
    for score in scores:
        _take_repairs(score)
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
            repaired=_take_repairs(score),
        )
        for score, (method, left_out, studentized) in needs.items()
    ]


def _take_repairs(score: Score) -> int:
    return score.statistic.repairs.taken() if score.statistic.repairs else 0


def _distributions(scores: Sequence[Score], settings: Settings) -> list[Floats]:
    plan = plan_of([(score.system, score.reduction) for score in scores])
    count, key = settings.n_resamples, settings.key(RESAMPLES)
    sample, each = scores[0].sample, [score.formula for score in scores]
    with progress_bar(scores[0].definition.name, settings.progress) as bar:
        drawn = resample_in_windows(sample, plan, each, count, key, bar)
        return drawn or sample.resample(plan, each, count, key, bar)


def _method_with_needs(
    score: Score, resampled: Score, settings: Settings, compared: bool
) -> tuple[str, Jackknife | None, Pivots | None]:
    method = auto.method_for([score]) if settings.auto else settings.method
    needed = method == "BCa" or ((settings.auto or compared) and auto.needs_jackknife([score]))
    left_out = _jackknife([resampled], settings) if needed else None
    return method, left_out, _pivots([resampled], settings) if method == "studentized" else None


def _jackknife(scores: Sequence[Score], settings: Settings) -> Jackknife:
    return jackknife(scores, settings.key(JACKKNIFE))


def _pivots(scores: Sequence[Score], settings: Settings) -> Pivots:
    with progress_bar(scores[0].definition.name, settings.progress) as bar:
        return pivots(scores, settings.n_resamples, settings.key(RESAMPLES), bar)
