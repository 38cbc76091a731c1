"""Standardized accuracy: how much of a guessing baseline's error the estimates avoid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.cells import Cells, bind, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.facts import WEIGHT_SUMS, Fact, Items, Reduction
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins, Sums
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import Note, role
from puma_fast._metrics.baselines import BASELINES, FEW_VALUES, Pool, pool_of, true_ranking
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.regression import NUMBER_PAIRS, errors_of
from puma_fast._metrics.statistic import Statistic, of_means

# Past this many distinct rows SA's baseline is resampled to first order. What that leaves out
# is of order 1/n, beside a standard error of order 1/sqrt(n).
_MOST_EXACT_ROWS = 4096


def _gain(error: Floats, baseline: Floats | float) -> Floats:
    return np.where(baseline > 0, 1 - error / baseline, np.nan)


def _gain_of_means(means: Floats) -> Floats:
    return _gain(means[..., 0], means[..., 1])


def _gain_of_sums(totals: Floats) -> Floats:
    return _gain_of_means(totals[..., :-1] / totals[..., -1:])


def _with_fixed_guesses(cells: Cells, errors: Items, pool: Pool, baseline: str) -> list[Floats]:
    truth = cells.columns[0]
    if baseline.startswith("random"):
        return [cells.derive(errors), pool.distance(truth)]
    return [cells.derive(errors), np.abs(truth - pool.guess(baseline))]


class _FirstOrderSums(Sums):
    """Each row's error, and its first-order term of the baseline's error.

    Over all `rows` those terms add up to the pool's own error, so a bare score never finds them.
    """

    def __init__(
        self, cells: Cells, errors: Items, pool: Pool, baseline: str, pairs: float, rows: int
    ) -> None:
        """`pairs` is the share of the pairs of rows that the baseline guesses within."""
        # Not the cells: they hold this reducer, and a cycle would keep both in memory.
        self._design, self._truth = cells.design, cells.columns[0]
        self._errors = cells.derive(errors)
        # A pool of rows that weigh one each has a ranking of its own.
        ranked = not cells.design.all_ones and len(pool) > FEW_VALUES
        self._ranking = cells.derive(true_ranking) if ranked else None
        self._pool, self._baseline, self._pairs, self._rows = pool, baseline, pairs, rows
        self.width = 3

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        terms = self._pool.first_order_errors(self._baseline) / self._pairs
        return np.stack([self._errors, terms.take(self._pool.places(self._truth, self._ranking))])

    def observed_totals(self, design: Design) -> Floats:
        if design is not self._design or design.rows < self._rows:
            return super().observed_totals(design)
        ((error, weight),) = Sums(self._errors[None]).observed_totals(design)
        guesses = weight * self._pool.own_error(self._baseline) / self._pairs
        return np.array([[error, guesses, weight]])


def _with_pool_weights(cells: Cells, errors: Items, pool: Pool) -> Bins:
    """The total error, and then the weight of each of the pool's values."""
    places = pool.values.searchsorted(cells.columns[0])
    bins = np.stack([np.zeros_like(places), places + 1]).astype(np.int64)
    return Bins(bins, len(pool) + 1, np.stack([cells.derive(errors), np.ones(len(cells))]))


def _few_rows(cells: Cells) -> set[tuple[float, float]] | None:
    """The distinct rows, or None if they are too many for the exact baseline."""
    columns: Any
    columns, counts = merge_rows(cells.columns, limit=_MOST_EXACT_ROWS)
    if counts is None:
        return None
    truth, predicted = (np.nan_to_num(values, nan=math.inf).tolist() for values in columns)
    return set(zip(truth, predicted, strict=True))


def _still_few(parts: list[Any]) -> set[tuple[float, float]] | None:
    if any(part is None for part in parts):
        return None
    rows: set[tuple[float, float]] = set().union(*parts)
    return rows if len(rows) <= _MOST_EXACT_ROWS else None


def sa(facts: Facts, *, train: Any = None, baseline: Any = "random") -> Statistic:
    """The baseline guesses from y_true, and is then resampled with it, or from `train`.

    A number is the baseline's MAE itself.
    """
    errors = errors_of(facts, train)
    if isinstance(baseline, str):
        baseline = one_of(baseline, "baseline", BASELINES)
        source = role("y_true" if train is None else "train")
        text = f"SA's baseline is {baseline!r}, guessing from {source}."
    else:
        baseline = real_number(baseline, "baseline", 0)
        text = f"SA's baseline is the given MAE of {baseline:g}."
    details: dict[str, Any] = {
        "notes": [Note("baseline", text)],
        "settings": {"baseline": baseline},
        "undefined": f"its baseline makes no error, as when {role('y_true')} is constant",
        "items": errors,
        "items_lower_it": True,
    }
    if not isinstance(baseline, str):
        return of_means(errors, lambda means: _gain(means[..., 0], baseline), **details)
    pool = pool_of(facts, train)
    if train is not None:
        # The guesses are fixed, but their errors are made on y_true, and so are resampled too.
        columns = bind(_with_fixed_guesses, errors, pool, baseline)
        return of_means(columns, _gain_of_means, **details)

    # Leaving a row out of its own pool removes only the pairs that have no error.
    share_of_pairs = 1.0
    if baseline == "random_other":
        total, squares = facts.find(WEIGHT_SUMS)
        share_of_pairs = float(1 - squares / total**2)
    terms = bind(_FirstOrderSums, errors, pool, baseline, share_of_pairs, facts.rows)
    linear = Statistic(Reduction(Sums, terms), _gain_of_sums, **details)
    # The choice is joint, because a permutation test adds one system's totals to another's.
    if facts.rows > _MOST_EXACT_ROWS and not facts.find_jointly(Fact(_few_rows, _still_few)):
        return linear

    def exact(totals: Floats) -> Floats:
        resampled = Pool(pool.values, totals[..., 1:])
        error = totals[..., 0] / resampled.weights.sum(axis=-1)
        return _gain(error, resampled.own_error(baseline) / share_of_pairs)

    reduction = Reduction(Bins, bind(_with_pool_weights, errors, pool))
    return Statistic(reduction, exact, linear=linear, **details)


DEFINITIONS = [
    Definition(
        "sa",
        NUMBER_PAIRS,
        sa,
        bounds=(-math.inf, 1.0),
        title="SA",
        help="Standardized accuracy: 1 - MAE / the MAE of a baseline that guesses.",
        formula="1 - MAE / the baseline's MAE, by default the mean of |y_true[i] - y_true[j]|",
    )
]
