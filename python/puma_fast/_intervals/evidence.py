"""From an estimate and its resamples to bounds, by a named method."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.design import Design
from puma_fast._intervals import formulas as intervals
from puma_fast._intervals.jackknife import Jackknife
from puma_fast._intervals.settings import Settings
from puma_fast._intervals.studentized import Pivots
from puma_fast._messages import counted
from puma_fast._results.base import ConfidenceInterval

# With fewer clusters than this, resampling them understates the spread (docs/coverage.md).
FEW_CLUSTERS = 100


def few_clusters(design: Design) -> bool:
    return design.cluster is not None and design.draws() < FEW_CLUSTERS


def freedom(design: Design) -> int:
    """The degrees of freedom between units."""
    return max(design.draws() - (1 if design.strata is None else int(design.strata.max()) + 1), 1)


class Evidence(ABC):
    """Scores, or differences of scores, with what each interval method needs of them.

    `estimate` is (scores,) and `distribution` is (resamples, scores).
    """

    estimate: Floats
    distribution: Floats
    scalar: bool
    limits: tuple[float, float]
    freedom: float
    inflation: float
    """A bootstrap's variance divides by the units, where an unbiased one divides by `freedom`."""
    settings: Settings
    notes: list[str]

    @property
    @abstractmethod
    def jackknife(self) -> Jackknife: ...

    @property
    @abstractmethod
    def pivots(self) -> Pivots: ...

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The jackknife's standard errors and accelerations."""
        return self.jackknife.moments()

    @cached_property
    def ordered(self) -> list[Floats]:
        return [intervals.defined_in_order(column) for column in self.distribution.T]

    @cached_property
    def standard_error(self) -> Floats:
        return np.array([intervals.spread(ordered) for ordered in self.ordered])

    def shaped(self, values: Floats) -> Any:
        """A float for a single score, and otherwise the array."""
        return float(values[0]) if self.scalar else values

    def public_distribution(self) -> Floats:
        """With the resamples on the last axis, as scipy has them."""
        return self.distribution[:, 0] if self.scalar else self.distribution.T

    def bounds(self, method: str, tails: Floats | None = None) -> tuple[Floats, str]:
        """The (2, scores) bounds, and the method that was really used."""
        bounds, failed = np.full((2, len(self.estimate)), np.nan), 0
        tails = self.settings.tails() if tails is None else tails
        for k, (estimate, ordered) in enumerate(zip(self.estimate, self.ordered, strict=True)):
            if len(ordered) and not math.isnan(estimate):
                found = self._bounds(method, k, tails)
                failed += found is None
                bounds[:, k] = intervals.percentile(ordered, tails) if found is None else found
        if failed:
            which = "" if self.scalar else f" for {counted(failed, 'score')}"
            self.notes.append(
                f"The {method} interval is undefined{which} on this data, which varies too little; "
                "the percentile interval is the fallback."
            )
        return bounds, "percentile" if failed == len(self.estimate) else method

    def _bounds(self, method: str, k: int, tails: Floats) -> Floats | None:
        estimate, ordered = float(self.estimate[k]), self.ordered[k]
        if method == "percentile":
            return intervals.percentile(ordered, tails)
        if method == "basic":
            return intervals.basic(estimate, ordered, tails)
        if method == "normal":
            error = float(self.standard_error[k]) if len(ordered) > 1 else 0.0
            return estimate + error * intervals.normal_quantiles(tails)
        if method == "BCa":
            return intervals.bca(estimate, ordered, self.moments[1][k], tails)
        if method == "studentized":
            scores, errors = self.pivots
            return intervals.studentized(estimate, scores[:, k], errors[:, k], tails)
        return estimate + self.cluster_error(k) * intervals.student_quantiles(tails, self.freedom)

    def expanded_bounds(self) -> tuple[Floats, str]:
        """Percentiles as far out as a t interval's ends would be."""
        t = intervals.student_quantiles(self.settings.tails(), self.freedom) * self.inflation
        tails = np.array([intervals.normal_cdf(z) for z in t])
        return self.bounds("percentile", tails)[0], "expanded percentile"

    def cluster_error(self, k: int) -> float:
        """The jackknife's error, or the bootstrap's where ties hide the spread from it."""
        return float(np.nanmax([self.moments[0][k], self.inflation * self.standard_error[k], 0]))

    def reported_error(self, method: str) -> Floats:
        """The standard error that belongs with an interval of this method."""
        if method.startswith("jackknife"):
            return np.array([self.cluster_error(k) for k in range(len(self.estimate))])
        return self.standard_error

    def finish(self, bounds: Floats) -> ConfidenceInterval:
        """Open the unused side, keep `auto` within range, and note what is unusual."""
        auto, defined = self.settings.method == "auto", ~np.isnan(self.estimate)
        undefined = max(len(self.distribution) - len(ordered) for ordered in self.ordered)
        if undefined and defined.any():
            self.notes.append(
                f"{'' if self.scalar else 'Up to '}{undefined:,} of {len(self.distribution):,} "
                "resamples were undefined, and are left out."
            )
        if auto:
            bounds = np.where(np.isnan(bounds), np.array(self.limits)[:, None], bounds)
            bounds = np.stack(
                [np.fmin(bounds[0], self.estimate), np.fmax(bounds[1], self.estimate)]
            )
            bounds = np.clip(bounds, *self.limits)
        sides = {"less": [1], "greater": [0]}.get(self.settings.alternative, [0, 1])
        if (bounds[1] - bounds[0] <= 1e-14 * np.abs(self.estimate)).any():
            self.notes.append(
                "The interval has zero width: the resamples hardly vary, which does not prove that "
                "new data would not."
            )
        if ((bounds[sides] < self.limits[0]) | (bounds[sides] > self.limits[1])).any():
            self.notes.append(
                'A bound is outside the possible range; method="auto" stays within it.'
            )
        for side in {0, 1}.difference(sides):
            bounds[side] = self.limits[side] if auto else (-math.inf, math.inf)[side]
        return ConfidenceInterval(*map(self.shaped, np.where(defined, bounds, np.nan)))
