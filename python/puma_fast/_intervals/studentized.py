"""A standard error for every resample of a sum metric, by the delta method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.facts import added
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import Formula, unchanged
from puma_fast._engine.sample import Part
from puma_fast._engine.sums import Sums
from puma_fast._intervals.score import Score
from puma_fast._messages import InputError, argument
from puma_fast._progress import OnProgress

# The gradient takes one run of the formula per total.
_MOST_TOTALS = 1000
_MOST_ENTRIES = 1 << 25
# Up to this many totals that vary, summing their products beats finding each unit's influence.
_FEW_TOTALS = 3
# Influence cannot be added up over parts, so there products are summed for more.
_MOST_TOTALS_IN_PARTS = 24


class Pivots(NamedTuple):
    """(1 + resamples, scores) each: the data's own row, then the resamples'."""

    scores: Floats
    errors: Floats


def pivots(scores: Sequence[Score], resamples: int, key: int, on_progress: OnProgress) -> Pivots:
    """Of one score, or of the first less the second, if two are on one sample.

    The resamples are those that the same sample and key give any reducer.
    """
    sample, model = scores[0].sample, _Model(scores)
    most = _FEW_TOTALS if sample.whole else _MOST_TOTALS_IN_PARTS
    by_moments = sample.stratum_sizes is None and len(model.varying) <= most
    if not (by_moments or sample.whole):
        raise _too_many(len(model.observed), "so many distinct rows")

    def plan(part: Part) -> tuple[Design, list[Reducer]]:
        units, centred = _of_units(part.design), model.centred(part)
        return units, [_products(centred) if by_moments else _ByInfluence(model, centred, units)]

    def observed_in(part: Part) -> Floats:
        units, (reducer,) = plan(part)
        return reducer.observed_totals(units)

    formula = model.from_products if by_moments else unchanged
    observed = formula(sample.reduce(observed_in, added))
    resampled = sample.resample(plan, [formula], resamples, key, on_progress)[0]
    return Pivots(*np.split(np.concatenate([observed, resampled]), 2, axis=1))


def _too_many(totals: int, rows: str) -> InputError:
    return InputError(
        f"{argument('method')} is 'studentized', but {totals:,} totals over {rows} are too many "
        "for it; use 'auto' or 'BCa'."
    )


def _of_units(design: Design) -> Design:
    """The design for values that are already per unit, and weighted."""
    counts = design.counts if design.cluster is None else None
    return Design(len(design.unit_counts()), design.units(), counts, strata=design.strata)


def _difference(first: Formula, second: Formula, split: int) -> Formula:
    return lambda totals: first(totals[..., :split]) - second(totals[..., split:])


class _Model:
    """A formula of totals, and what each unit adds to those that vary.

    The units' values are centred and scaled, so that a large common offset cancels before
    anything is squared.
    """

    def __init__(self, scores: Sequence[Score]) -> None:
        sample = scores[0].sample
        statistics = [
            own if own.reduction.kind.additive else own.linear or own
            for own in (score.statistic for score in scores)
        ]
        if not all(statistic.reduction.kind.additive for statistic in statistics):
            raise InputError(
                f"{argument('method')} is 'studentized', which needs a metric made of sums; use "
                "'auto', 'BCa' or 'percentile' for quantiles, ranks and functions."
            )
        pairs = list(zip(scores, statistics, strict=True))
        self.reductions = [(score.system, statistic.reduction) for score, statistic in pairs]
        totals = [score.facts.totals(statistic.reduction)[0] for score, statistic in pairs]
        cells = sample.whole.design.cells if sample.whole else 0
        for own, statistic in zip(totals, statistics, strict=True):
            sparse = not statistic.reduction.kind.dense
            if len(own) > _MOST_TOTALS or (sparse and len(own) * cells > _MOST_ENTRIES):
                raise _too_many(len(own), f"{cells or sample.rows:,} distinct rows")
        self.observed = np.concatenate(totals)
        self.units = sample.units
        self.formula = statistics[0].formula
        if len(scores) == 2:
            self.formula = _difference(self.formula, statistics[1].formula, len(totals[0]))
        low, high = sample.reduce(self._ranges, _widest)
        self.varying = np.flatnonzero(low < high)
        self.means = self.observed[self.varying] / self.units
        self.scales = np.maximum(high[self.varying] - self.means, self.means - low[self.varying])
        self.steps = np.maximum(1e-6, 1e-8 * np.abs(self.observed[self.varying]) / self.scales)

    def _per_unit(self, part: Part) -> Floats:
        tables = [r.on(part.cells[system]).per_unit(part.design) for system, r in self.reductions]
        return tables[0] if len(tables) == 1 else np.vstack(tables)

    def _ranges(self, part: Part) -> Floats:
        values = self._per_unit(part)
        return np.stack([values.min(axis=1), values.max(axis=1)])

    def centred(self, part: Part) -> Floats:
        """(varying totals, units)."""
        centred: Floats = self._per_unit(part)[self.varying]
        centred -= self.means[:, None]
        centred /= self.scales[:, None]
        return centred

    def slopes(self, sums: Floats) -> tuple[Floats, list[Floats]]:
        """The (resamples, scores) scores at these centred sums, and their slope along each."""
        totals = np.repeat(self.observed[:, None], len(sums), axis=1).T
        for i, row in enumerate(self.varying):
            totals[:, row] += sums[:, i] * self.scales[i]
        # Rounding must not leave a trace of a class or an n-gram that the resample lacks.
        totals[np.abs(totals) < 1e-12 * np.abs(self.observed)] = 0
        scores, slopes = self.formula(totals).reshape(len(sums), -1).copy(), []
        for row, step, scale in zip(self.varying, self.steps, self.scales, strict=True):
            moved = totals.copy(order="K")
            moved[:, row] += step * scale
            slopes.append((self.formula(moved).reshape(scores.shape) - scores) / step)
        return scores, slopes

    def from_products(self, totals: Floats) -> Floats:
        """The scores, then their errors, from the totals of `_products`."""
        size = len(self.varying)
        scores, slopes = self.slopes(totals[:, :size])
        variance = np.zeros_like(scores)
        for place, (i, j) in enumerate(_pairs(size), size):
            covariance = totals[:, place] - totals[:, i] * totals[:, j] / self.units
            variance += (1 if i == j else 2) * slopes[i] * slopes[j] * covariance[:, None]
        return np.hstack([scores, np.sqrt(np.maximum(variance, 0))])


def _widest(ranges: list[Floats]) -> Floats:
    stacked = np.array(ranges)
    return np.stack([stacked[:, 0].min(axis=0), stacked[:, 1].max(axis=0)])


def _pairs(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i + 1)]


def _products(centred: Floats) -> Sums:
    """The values, and then the product of each two of them."""
    products = [centred[i] * centred[j] for i, j in _pairs(len(centred))]
    return Sums(np.array([*centred, *products] or [np.zeros(centred.shape[1])]))


class _ByInfluence(Reducer):
    """The scores, then their errors, from the spread of the units' influence within strata."""

    def __init__(self, model: _Model, centred: Floats, units: Design) -> None:
        self.model, self.width = model, len(model.observed)
        strata = np.zeros(units.cells, np.int64) if units.strata is None else units.strata
        self.order = strata.argsort(kind="stable")
        self.strata = strata[self.order]
        self.starts = np.flatnonzero(np.diff(self.strata, prepend=-1))
        self.centred = centred[:, self.order]

    def totals(self, weights: Array) -> Floats:
        # einsum, because BLAS would bring threads, and with them other bits.
        weights = weights[:, self.order].astype(np.float64)
        sums = np.einsum("ru,tu->rt", weights, self.centred)
        scores, slopes = self.model.slopes(sums)
        errors, sizes = np.zeros_like(scores), np.add.reduceat(weights, self.starts, axis=1)
        for k in range(scores.shape[1] if slopes else 0):
            gradient = np.nan_to_num(np.stack([slope[:, k] for slope in slopes], axis=1))
            influence = np.einsum("rt,tu->ru", gradient, self.centred)
            means = np.add.reduceat(weights * influence, self.starts, axis=1) / sizes
            errors[:, k] = np.sqrt((weights * (influence - means[:, self.strata]) ** 2).sum(axis=1))
        return np.hstack([scores, errors])
