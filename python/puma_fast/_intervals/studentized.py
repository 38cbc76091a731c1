"""A standard error for every resample of a sum metric, by the delta method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import Formula, Task, resample
from puma_fast._engine.sums import Bins, Sums
from puma_fast._messages import InputError
from puma_fast._metrics.definition import Statistic
from puma_fast._progress import OnProgress

# The gradient takes one run of the formula per total.
_MOST_TOTALS = 1000
_MOST_ENTRIES = 1 << 25


class Pivots(NamedTuple):
    """(1 + resamples, scores) each: the data's own row, then the resamples'."""

    scores: Floats
    errors: Floats


@dataclass
class Smooth:
    """A formula of totals, with what each unit adds to them: (totals, units)."""

    per_unit: Floats
    formula: Formula

    @classmethod
    def of(cls, statistic: Statistic, design: Design) -> Smooth:
        if statistic.linear:
            statistic = statistic.linear()
        reducer = statistic.reducer
        if not isinstance(reducer, Sums | Bins):
            raise InputError(
                "method is 'studentized', which needs a metric made of sums, in memory; use "
                "'auto', 'BCa' or 'percentile' for quantiles, ranks, functions and partitions."
            )
        sparse = isinstance(reducer, Bins)
        if reducer.width > _MOST_TOTALS or (
            sparse and reducer.width * design.cells > _MOST_ENTRIES
        ):
            raise InputError(
                f"method is 'studentized', but {reducer.width:,} totals over {design.cells:,} "
                "distinct rows are too many for it; use 'auto' or 'BCa'."
            )
        return cls(reducer.per_unit(design), statistic.formula)

    def __sub__(self, other: Smooth) -> Smooth:
        split = len(self.per_unit)
        return Smooth(
            np.vstack([self.per_unit, other.per_unit]),
            lambda totals: self.formula(totals[..., :split]) - other.formula(totals[..., split:]),
        )

    def pivots(self, design: Design, resamples: int, key: int, on_progress: OnProgress) -> Pivots:
        """On the resamples that the same design and key give any reducer."""
        counts = design.unit_counts()
        own_counts = design.counts if design.cluster is None else None
        units = Design(len(counts), design.draws(), own_counts, strata=design.strata)
        model = _Model(self, units)
        few = design.strata is None and len(model.varying) <= 3
        task = _by_moments(model) if few else (_ByInfluence(model), lambda totals: totals)
        own = task[1](task[0].own_totals(units))
        both = np.concatenate([own, resample(units, [task], resamples, key, on_progress)[0]])
        return Pivots(*np.split(both, 2, axis=1))


class _Model:
    """Unit values, centred so that a large common offset cancels before anything is squared."""

    def __init__(self, smooth: Smooth, units: Design) -> None:
        values, counts = smooth.per_unit, units.unit_counts()
        self.formula, self.units = smooth.formula, units
        self.own = (values * counts).sum(axis=1)
        self.varying = np.flatnonzero(values.min(axis=1) < values.max(axis=1))
        centred = (values - self.own[:, None] / units.rows)[self.varying]
        self.scales = np.abs(centred).max(axis=1)
        self.centred = centred / self.scales[:, None]
        self.steps = np.maximum(1e-6, 1e-8 * np.abs(self.own[self.varying]) / self.scales)

    def slopes(self, sums: Floats) -> tuple[Floats, list[Floats]]:
        """The (resamples, scores) scores at these centred sums, and their slope along each."""
        totals = np.repeat(self.own[:, None], len(sums), axis=1).T
        for i, row in enumerate(self.varying):
            totals[:, row] += sums[:, i] * self.scales[i]
        scores, slopes = self.formula(totals).reshape(len(sums), -1).copy(), []
        for row, step, scale in zip(self.varying, self.steps, self.scales, strict=True):
            moved = totals.copy(order="K")
            moved[:, row] += step * scale
            slopes.append((self.formula(moved).reshape(scores.shape) - scores) / step)
        return scores, slopes


def _by_moments(model: _Model) -> Task:
    """With few totals their products are summed too, in the same fused pass."""
    size = len(model.varying)
    pairs = [(i, j) for i in range(size) for j in range(i + 1)]
    products = [model.centred[i] * model.centred[j] for i, j in pairs]

    def formula(totals: Floats) -> Floats:
        scores, slopes = model.slopes(totals[:, :size])
        variance = np.zeros_like(scores)
        for place, (i, j) in enumerate(pairs, size):
            covariance = totals[:, place] - totals[:, i] * totals[:, j] / model.units.rows
            variance += (1 if i == j else 2) * slopes[i] * slopes[j] * covariance[:, None]
        return np.hstack([scores, np.sqrt(np.maximum(variance, 0))])

    columns: Sequence[Floats] = [*model.centred, *products] or [np.zeros(model.units.cells)]
    return Sums(np.array(columns)), formula


class _ByInfluence(Reducer):
    """The scores, then their errors, from the spread of the units' influence within strata."""

    def __init__(self, model: _Model) -> None:
        self.model, self.width = model, len(model.own)
        strata = model.units.strata
        strata = np.zeros(model.units.cells, np.int64) if strata is None else strata
        self.order = strata.argsort(kind="stable")
        self.strata = strata[self.order]
        self.starts = np.flatnonzero(np.diff(self.strata, prepend=-1))
        self.centred = model.centred[:, self.order]

    def totals(self, weights: Array) -> Floats:
        # einsum, because BLAS would bring threads, and with them other bits.
        weights = weights[:, self.order].astype(np.float64)
        sums = np.einsum("ru,tu->rt", weights, self.centred)
        # Rounding must not leave a trace of a class that the resample lacks.
        own = self.model.own[self.model.varying] / self.model.scales
        scores, slopes = self.model.slopes(np.where(abs(sums + own) < 1e-9 * abs(own), -own, sums))
        errors, sizes = np.zeros_like(scores), np.add.reduceat(weights, self.starts, axis=1)
        for k in range(scores.shape[1] if slopes else 0):
            gradient = np.nan_to_num(np.stack([slope[:, k] for slope in slopes], axis=1))
            influence = np.einsum("rt,tu->ru", gradient, self.centred)
            means = np.add.reduceat(weights * influence, self.starts, axis=1) / sizes
            errors[:, k] = np.sqrt((weights * (influence - means[:, self.strata]) ** 2).sum(axis=1))
        return np.hstack([scores, errors])
