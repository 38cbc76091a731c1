"""The difference between two systems' scores, with its interval."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._intervals import formulas as intervals
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.evidence import Evidence, few_clusters
from puma_fast._intervals.jackknife import Jackknife
from puma_fast._intervals.settings import RESAMPLES, Settings
from puma_fast._intervals.studentized import Pivots


class Contrast(Evidence):
    """`a` minus `b`. They are paired if they share a sample, and then also their resamples."""

    def __init__(self, a: Estimate, b: Estimate, settings: Settings) -> None:
        self.a, self.b, self.settings, self.paired = a, b, settings, a.sample is b.sample
        self.estimate, self.scalar = a.estimate - b.estimate, a.scalar
        self.distribution = a.distribution - b.distribution
        low, high = a.limits
        self.limits, self.notes = (low - high, high - low), []
        self.freedom, self.inflation = min(a.freedom, b.freedom), max(a.inflation, b.inflation)
        self.few_clusters = few_clusters(a.design) or few_clusters(b.design)

    @cached_property
    def jackknife(self) -> Jackknife:
        a, b = self.a.jackknife, self.b.jackknife
        if self.paired:
            return replace(a, scores=a.scores - b.scores)
        # Two independent samples are strata of one.
        first, second = (np.zeros_like(j.counts) if j.strata is None else j.strata for j in (a, b))
        return Jackknife(
            np.concatenate([a.scores, -b.scores]),
            np.concatenate([a.counts, b.counts]),
            np.concatenate([first, second + first.max() + 1]),
        )

    @cached_property
    def pivots(self) -> Pivots:
        if not self.paired:
            a, b = self.a.pivots, self.b.pivots
            return Pivots(a.scores - b.scores, np.hypot(a.errors, b.errors))
        count, key = self.settings.n_resamples, self.settings.key(RESAMPLES)
        return (self.a.smooth - self.b.smooth).pivots(self.a.design, count, key, None)

    def interval_bounds(self) -> tuple[Floats, str]:
        """`auto` is not BCa here, whose paired intervals exclude a true zero far too often."""
        if self.settings.method != "auto":
            return self.bounds(self.settings.method)
        if self.few_clusters:
            return self.bounds("jackknife")
        return self.expanded_bounds()

    def errors(self) -> Floats:
        """The standard errors that tests and power should use."""
        if self.few_clusters:
            return self.reported_error("jackknife")
        return self.standard_error * self.inflation

    def minimum_detectable(self) -> Floats:
        """The true difference that a test at this level would find four times in five."""
        level = self.settings.tails()[1]
        factor = intervals.student_quantiles(np.array([level, 0.8]), self.freedom).sum()
        return np.where(self.errors() > 0, factor * self.errors(), np.nan)

    def tolerance(self) -> Floats:
        """Differences this close are equal but for the order in which terms were added."""
        scale = np.maximum(np.abs(self.a.estimate), np.abs(self.b.estimate))
        return 1e-14 * scale + 1e-11 * np.nan_to_num(self.standard_error)
