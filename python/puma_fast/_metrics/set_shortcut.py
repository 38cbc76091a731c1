"""A mean over many labels, on few enough totals for the shortcut. docs/methods.md has the rule.

A common label's score is nearly linear in its counts, so all of those become one sum: each row's
influence. Rare labels keep their own three totals.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Reduction, added
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.shortcut import FEWEST_UNITS
from puma_fast._engine.sums import Bins, Sparse
from puma_fast._metrics.f_scores import PRECISION, RECALL, Counts, f_denominator, f_score
from puma_fast._metrics.set_counts import HIT, by_label, counts_of
from puma_fast._metrics.statistic import Statistic

# With fewer effective units than this, a resample may lack a label, or a score's denominator.
_RARE = 20
# How far, in standard errors, the labels that are taken to be linear may move an interval's end.
_MOST_ERROR = 0.02
# What one miss, false alarm and hit add to the counts.
_ONE = counts_of(np.eye(3))


class Mean(NamedTuple):
    """A macro or weighted mean of F-beta, or F1 of means."""

    formula: Formula
    average: str
    beta: float
    zero_division: float | None


class _Expansion(NamedTuple):
    """Of one system's score about the data. The last axis is the labels'."""

    slopes: Floats
    """By the total of each kind of outcome."""
    bias: Floats
    """What curvature adds to the mean of the resamples."""
    curved: Bools
    """The labels that must keep their own totals."""


def first_order(facts: Facts, every: Reduction, labels: list[Any], mean: Mean) -> Statistic | None:
    """`every` gives the totals of all the labels. None if the sample has no shortcut."""
    if facts.units < FEWEST_UNITS:
        return None

    def expanded(system: Facts) -> _Expansion | None:
        totals = system.totals(every).reshape(3, -1)
        products = np.eye(3)[..., None] * totals
        if system.weighted or system.units < system.rows:
            fact = Fact(bind(_products, every), _merged_products)
            products, units = system.find(fact)
            if units != system.units:
                # Clusters span the parts, so their sums are not known here.
                return None
        return _expansion(totals, products, mean)

    own = expanded(facts)
    if own is None:
        return None
    # The errors cancel in a difference only if every system treats a label alike.
    curved = own.curved.copy()
    for other in filter(None, map(expanded, facts.of_other_systems())):
        curved |= other.curved
    observed, places = facts.totals(every), np.flatnonzero(np.tile(curved, 3))
    bias, slopes = float(own.bias[~curved].sum()), np.where(curved, 0, own.slopes)

    def of_sums(sums: Floats) -> Floats:
        totals = np.repeat(observed, len(sums) if len(places) else 1, axis=0)
        totals[:, places] = sums[: len(totals), 1:]
        return mean.formula(totals) + sums[:, 0] + bias

    kept = tuple(label for label, is_kept in zip(labels, curved, strict=True) if is_kept)
    reducer = bind(_reducer, every, slopes.tobytes(), kept)
    return Statistic(Reduction(Bins, reducer), of_sums)


def _reducer(cells: Cells, every: Reduction, slopes: bytes, kept: tuple[Any, ...]) -> Bins:
    """The influence, and then the totals of the labels that are kept."""
    influence = _table(cells, every) @ np.frombuffer(slopes)
    bins, values = np.zeros((1, len(cells)), np.int64), influence[None]
    if kept:
        rare = by_label(cells, kept).padded()
        bins, values = np.vstack([bins, rare.bins + 1]), np.vstack([values, rare.values])
    return Bins(bins, 1 + 3 * len(kept), values)


def _table(cells: Cells, every: Reduction) -> Any:
    reducer = every.on(cells)
    assert isinstance(reducer, Sparse)
    return reducer.table


def _products(cells: Cells, every: Reduction) -> tuple[Floats, int]:
    """(3, 3, labels): the sums over units of the products of their outcomes; and the units."""
    design, table = cells.design, _table(cells, every)
    if design.cluster is None:
        squares = (table.T @ design.cell_weights(2)).reshape(3, -1)
        return np.eye(3)[..., None] * squares, design.units()
    units, width = Sparse(table).by_cluster(design.cluster, design).tocsc(), table.shape[1] // 3
    runs, products = [units[:, k * width :][:, :width] for k in range(3)], np.empty((3, 3, width))
    for i, j in zip(*np.triu_indices(3), strict=True):
        products[i, j] = products[j, i] = np.ravel(runs[i].multiply(runs[j]).sum(axis=0))
    return products, design.units()


def _merged_products(parts: list[tuple[Floats, int]]) -> tuple[Floats, int]:
    return added([products for products, _ in parts]), sum(units for _, units in parts)


def _expansion(totals: Floats, products: Floats, mean: Mean) -> _Expansion:
    def covariance(a: Floats, b: Floats) -> Floats:
        """For each label, that of two sums of its outcomes, with these coefficients."""
        return np.asarray((a[:, None] * products * b).sum(axis=(0, 1)))

    def relative(of_outcomes: Floats) -> Floats:
        """The slopes of the logarithm of a count."""
        count = (of_outcomes[:, None] * totals).sum(axis=0)
        return np.asarray(of_outcomes[:, None] / np.where(count > 0, count, np.inf))

    of_true, value = relative(_ONE.true), mean.formula(totals.reshape(1, -1))[0]
    rare = covariance(of_true, of_true) > 1 / _RARE
    slopes, (bias, skew, spread) = np.zeros_like(totals), np.zeros_like(totals)
    for beta, weights, scores in _terms(counts_of(totals), mean):
        change = relative(f_denominator(_ONE, beta))
        rare |= covariance(change, change) > 1 / _RARE
        own = weights * (_ONE.hits[:, None] * change[HIT] - scores * change)
        slopes += own
        if mean.average == "weighted":
            slopes += weights * (scores - value) * of_true
            change = change - of_true
        # To second order a ratio moves by its linear part, times one less its denominator's change.
        bias -= covariance(own, change)
        skew += np.abs(covariance(own, change))
        spread += covariance(own, own) * covariance(change, change)
    curved = rare | _too_curved(covariance(slopes, slopes), skew, spread)
    return _Expansion(np.nan_to_num(slopes), np.nan_to_num(bias), curved)


def _terms(counts: Counts, mean: Mean) -> list[tuple[float, Floats, Floats]]:
    """The score as a sum over betas and labels: each beta, with the labels' weights and scores."""
    terms, fill = [], mean.zero_division
    for beta in (PRECISION, RECALL) if mean.average == "of_means" else (mean.beta,):
        scores = f_score(counts, beta, fill or 0.0)
        sizes = (
            counts.true if mean.average == "weighted" else (counts.true > 0) | (fill is not None)
        )
        weights = np.where(np.isnan(scores), 0.0, sizes)
        terms.append((beta, weights / weights.sum(), np.nan_to_num(scores)))
    if mean.average == "of_means":
        # The slopes of a harmonic mean.
        means = np.array([(weights * scores).sum() for _, weights, scores in terms])
        for (_, weights, _), other in zip(terms, means[::-1], strict=True):
            weights *= 2 * (other / means.sum()) ** 2
    return terms


def _too_curved(variances: Floats, skew: Floats, spread: Floats) -> Bools:
    """The fewest labels without which the lost skewness and variance are negligible."""
    variance = variances.sum()
    # By Cornish and Fisher, at two standard errors an end moves by half of the skewness.
    errors = np.nan_to_num(3 * variances * skew / variance**1.5 + spread / variance)
    order, curved = errors.argsort(kind="stable"), np.zeros(len(errors), bool)
    curved[order] = errors[order].cumsum() > _MOST_ERROR
    return curved
