"""One system's score on one metric, and the choice of its interval."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.design import Design
from puma_fast._engine.order import Quantile
from puma_fast._engine.resampling import Task
from puma_fast._engine.sums import Sums
from puma_fast._intervals import formulas as intervals
from puma_fast._intervals.evidence import Evidence, few_clusters, freedom
from puma_fast._intervals.jackknife import Jackknife, jackknife
from puma_fast._intervals.settings import JACKKNIFE, PRIOR, RESAMPLES, Settings
from puma_fast._intervals.studentized import Pivots, Smooth
from puma_fast._messages import InputError, UndefinedMetricWarning, warn
from puma_fast._metrics.definition import FEW_EVENTS, Definition, Doubt, Statistic, Widening
from puma_fast._progress import progress_bar
from puma_fast._results.base import CORRELATION, magnitude
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._sources.data import Sample

# The acceleration is a sixth of the score's skewness. Below this, BCa covers as well as the
# studentized interval, at half the cost.
_SKEWED = 0.01
# Strata of under 13 units on average shrink the spread by more than this factor.
_SMALL_STRATA = 1.04


def own_score(name: str, statistic: Statistic, own: Floats) -> tuple[Floats, list[str]]:
    """The score of the data itself, from its totals, and the warnings that were given about it."""
    score = statistic.formula(own)[0]
    caveat = statistic.caveat(own) if statistic.caveat else None
    if statistic.undefined and (score != score).any():
        caveat = f"{name} is undefined: {statistic.undefined}."
    if caveat:
        warn(caveat, UndefinedMetricWarning)
    return score, [caveat] if caveat else []


def check_resampling(design: Design) -> None:
    if design.draws() < 2:
        what = "The data has one row" if design.cluster is None else "cluster has one value"
        raise InputError(f"{what}; an interval needs at least two to resample.")


class Estimate(Evidence):
    """`distribution` is set by the caller, who may resample several estimates together."""

    def __init__(
        self, definition: Definition, sample: Sample, settings: Settings, system: int = 0
    ) -> None:
        design = sample.design
        check_resampling(design)
        statistic = sample.prepare(definition, system)
        self.definition, self.statistic = definition, statistic
        self.sample, self.system, self.design = sample, system, design
        self.settings, self.freedom = settings, freedom(design)
        self.limits = statistic.bounds or definition.bounds
        self.inflation = (design.draws() / self.freedom) ** 0.5
        self.own = statistic.reducer.own_totals(design)
        score, warnings = own_score(definition.name, statistic, self.own)
        self.estimate, self.scalar = np.atleast_1d(score), np.ndim(score) == 0
        self.notes = [*statistic.notes, *warnings, *_describe(design)]
        if settings.method == "studentized":
            _ = self.smooth

    @property
    def task(self) -> Task:
        formula = self.statistic.formula
        return self.statistic.reducer, lambda totals: formula(totals).reshape(len(totals), -1)

    @cached_property
    def jackknife(self) -> Jackknife:
        return jackknife(self.design, self.task, self.settings.key(JACKKNIFE))

    @cached_property
    def smooth(self) -> Smooth:
        return Smooth.of(self.statistic, self.design)

    @cached_property
    def pivots(self) -> Pivots:
        settings = self.settings
        with progress_bar(self.definition.name, settings.progress) as bar:
            return self.smooth.pivots(
                self.design, settings.n_resamples, settings.key(RESAMPLES), bar
            )

    @cached_property
    def _trials(self) -> Floats | None:
        trials = self.statistic.trials(self.own) if self.statistic.trials else None
        return None if trials is None else trials.reshape(-1)

    @cached_property
    def method(self) -> str:
        """The method to try. docs/methods.md gives `auto`'s reasons."""
        statistic, design = self.statistic, self.design
        if self.settings.method != "auto":
            return self.settings.method
        if few_clusters(design):
            return "jackknife"
        if self._trials is not None and design.plain:
            return "Wilson"
        if design.strata is not None and self.inflation > _SMALL_STRATA:
            return "expanded"
        if isinstance(statistic.reducer, Quantile):
            return "percentile"
        dense = isinstance(statistic.reducer, Sums) and statistic.reducer.width <= 3
        if (dense or statistic.linear) and abs(self.moments[1][0]) > _SKEWED:
            return "studentized"
        return "BCa"

    def _wilson(self, trials: Floats, tails: Floats) -> Floats:
        pairs = zip(self.estimate, trials, strict=True)
        return np.array([intervals.wilson(*pair, tails) for pair in pairs]).T

    def _widening(self, tails: Floats) -> Widening | None:
        """A second interval, if the data holds too few of some outcome to show its uncertainty."""
        design, widen, settings = self.design, self.statistic.widen, self.settings
        if widen:
            rng = np.random.default_rng(settings.key(PRIOR))
            if wider := widen(Doubt(self.own, tails, rng, settings.n_resamples)):
                return wider
        if self._trials is None:
            return None
        trials, weight = self._trials, design.sample_weight
        if weight is not None:
            # Kish's effective number of rows.
            weights = design.own_weights()[0]
            trials = trials * weights.sum() / (weights * weight).sum()
        rare = trials * np.minimum(self.estimate, 1 - self.estimate) < FEW_EVENTS
        note = f"One outcome occurs under {FEW_EVENTS} times; the interval allows for that."
        bounds = np.where(rare, self._wilson(trials, tails), np.nan)
        return Widening("Wilson", bounds, note) if rare.any() else None

    def _auto_bounds(self) -> tuple[Floats, str]:
        tails = self.settings.tails()
        if self.method == "Wilson" and self._trials is not None:
            return self._wilson(self._trials, tails), self.method
        expanded = self.method == "expanded"
        bounds, method = self.expanded_bounds() if expanded else self.bounds(self.method)
        if not np.isnan(self.estimate).all() and (wider := self._widening(tails)):
            bounds = np.stack([np.fmin(bounds, wider.bounds)[0], np.fmax(bounds, wider.bounds)[1]])
            method += f"+{wider.method}"
            self.notes.append(wider.note)
        return bounds, method

    def stated_options(self) -> dict[str, object]:
        """What a signature says of the options and the sampling design."""
        design, taken = self.design, {"missing", *self.definition.options}
        return {
            **{name: value for name, value in self.sample.options.items() if name in taken},
            **(self.statistic.settings or {}),
            "sample_weight": None if design.sample_weight is None else "yes",
            "strata": None if design.strata is None else int(design.strata.max()) + 1,
            "clusters": None if design.cluster is None else design.draws(),
        }

    def result(self) -> BootstrapResult:
        auto = self.settings.method == "auto"
        bounds, method = self._auto_bounds() if auto else self.bounds(self.method)
        interval = self.finish(bounds)
        details = {
            "metric": self.definition.name,
            "n": self.design.rows,
            "method": f"auto:{method}" if auto else self.settings.method,
            **self.stated_options(),
        }
        return BootstrapResult(
            self.definition.name,
            self.shaped(self.estimate),
            interval,
            self.shaped(self.reported_error(method)),
            self.settings.confidence_level,
            self.design.rows,
            magnitude(self.estimate[0], CORRELATION) if self.definition.correlation else None,
            self.statistic.labels,
            method,
            self.notes,
            self.settings.signature(details),
            self.public_distribution(),
        )


def resample_together(estimates: list[Estimate]) -> None:
    """Give estimates on one sample their distributions, from the same resamples."""
    first, tasks = estimates[0], [estimate.task for estimate in estimates]
    count, key = first.settings.n_resamples, first.settings.key(RESAMPLES)
    with progress_bar(first.definition.name, first.settings.progress) as bar:
        distributions = first.sample.resample(tasks, count, key, bar)
    for estimate, distribution in zip(estimates, distributions, strict=True):
        estimate.distribution = distribution


def _describe(design: Design) -> list[str]:
    notes = []
    if design.cluster is not None:
        notes.append(f"The sampling unit is the cluster, of which there are {design.draws():,}.")
    if design.strata is not None:
        sizes = np.bincount(design.strata, design.unit_counts())
        if lone := int((sizes == 1).sum()):
            notes.append(
                f"{lone:,} of {len(sizes):,} strata hold a single unit, which every resample "
                "repeats, so the interval is too narrow; merge small strata."
            )
    return notes
