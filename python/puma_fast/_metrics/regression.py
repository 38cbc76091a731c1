"""Errors and rank correlations of numeric estimates."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._engine.ranks import Concordance, Ranking, RankProducts, rank_each
from puma_fast._engine.sums import Bins
from puma_fast._inputs.arrays import as_numbers, check_lengths, numbers_with_gaps
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import InputError
from puma_fast._metrics.baselines import BASELINES, Pool
from puma_fast._metrics.definition import (
    POSITIVE,
    Definition,
    Family,
    Rows,
    Statistic,
    mean_of,
    of_means,
)
from puma_fast._metrics.values import quantile_of

# Past this many cells SA's baseline is resampled to first order. What that leaves out is of
# order 1/n, beside a standard error of order 1/sqrt(n).
_MOST_EXACT_CELLS = 4096


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    truth, (predicted, gaps) = as_numbers(y_true, "y_true"), numbers_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    return Rows((truth, predicted), gaps)


NUMBER_PAIRS = Family(("y_true", "y_pred"), _read)
TRUTH_POOL = "truth pool"
"""The key of all that these metrics need from other rows. A partition is given the whole's."""


def _pool(cells: Cells, train: Any) -> Pool:
    if train is None:
        return cells.once(TRUTH_POOL, lambda: Pool.of(cells.columns[0], cells.weights()))
    return cells.once("train", lambda: Pool.of(as_numbers(train, "train")))


def _errors(cells: Cells, train: Any, squared: bool = False) -> Floats:
    """Absolute errors. A missing estimate costs what a random guess would, on average."""
    truth, predicted = cells.columns
    errors: Floats = truth - predicted
    np.abs(errors, out=errors)
    if not math.isfinite(errors.max()):
        if np.isinf(errors).any():
            raise InputError("y_true - y_pred overflows float64; divide both by a constant.")
        gaps, pool = np.isnan(errors), _pool(cells, train)
        errors[gaps] = (pool.root_square_distance if squared else pool.distance)(truth[gaps])
    return errors


def mae(cells: Cells, *, train: Any = None) -> Statistic:
    """The mean absolute error."""
    return mean_of(_errors(cells, train))


def mdae(cells: Cells, *, train: Any = None, quantile_method: Any = None) -> Statistic:
    """The median absolute error."""
    return quantile_of(cells, _errors(cells, train), 0.5, quantile_method)


def rmse(cells: Cells, *, train: Any = None) -> Statistic:
    """The root of the mean squared error."""
    errors = _errors(cells, train, squared=True)
    largest = float(errors.max())
    # Errors are scaled only if their squares would leave float64's range.
    scale = 1.0 if 1e-70 < largest < 1e70 or largest == 0 else largest
    squares = np.square(errors / scale)
    return of_means(
        [squares],
        lambda means: scale * np.sqrt(means[..., 0]),
        settings=None if scale == 1 else {"scale": scale},
        items=lambda: squares,
    )


def _gain(error: Floats, baseline: Floats | float) -> Floats:
    return np.where(baseline > 0, 1 - error / baseline, np.nan)


def sa(cells: Cells, *, train: Any = None, baseline: Any = "random") -> Statistic:
    """Standardized accuracy: 1 - MAE / the MAE of a baseline.

    The baseline guesses from y_true, and is then resampled with it, or from `train`.
    A number is the baseline's MAE itself.
    """
    truth, errors = cells.columns[0], _errors(cells, train)
    source = "y_true" if train is None else "train"
    if isinstance(baseline, str):
        baseline = one_of(baseline, "baseline", BASELINES)
        note = f"SA's baseline is {baseline!r}, guessing from {source}."
    else:
        baseline = real_number(baseline, "baseline", 0)
        note = f"SA's baseline is the given MAE of {baseline:g}."
    details: dict[str, Any] = {
        "notes": [note],
        "settings": {"baseline": baseline},
        "undefined": "its baseline makes no error, as when y_true is constant",
        "items": lambda: errors,
        "items_lower_it": True,
    }
    if not isinstance(baseline, str):
        return of_means([errors], lambda means: _gain(means[..., 0], baseline), **details)
    pool = _pool(cells, train)
    if train is not None:
        # The guesses are fixed, but their errors are made on y_true, and so are resampled too.
        random = baseline.startswith("random")
        guesses = pool.distance(truth) if random else np.abs(truth - pool.guess(baseline))
        return of_means([errors, guesses], lambda m: _gain(m[..., 0], m[..., 1]), **details)

    # Leaving a row out of its own pool removes only the pairs that have no error.
    others, total = 1.0, pool.weights.sum()
    if baseline == "random_other":
        squares = total if cells.sample_weight is None else cells.weights() @ cells.sample_weight
        others = 1 - squares / total**2

    def linear() -> Statistic:
        terms = pool.first_order_errors(baseline, truth) / others
        return of_means([errors, terms], lambda m: _gain(m[..., 0], m[..., 1]), **details)

    def exact(totals: Floats) -> Floats:
        resampled = Pool(pool.values, totals[..., 1:])
        error = totals[..., 0] / resampled.weights.sum(axis=-1)
        return _gain(error, resampled.own_error(baseline) / others)

    if len(cells) > _MOST_EXACT_CELLS:
        return linear()
    places = pool.values.searchsorted(truth)
    bins = np.stack([np.zeros_like(places), places + 1]).astype(np.int64)
    reducer = Bins(bins, len(pool.values) + 1, np.stack([errors, np.ones(len(errors))]))
    return Statistic(reducer, exact, linear=linear, **details)


def rankings(cells: Cells) -> list[Ranking]:
    """Both sides, sorted."""
    return cells.once("rankings", lambda: rank_each(cells.columns))


def correlation(totals: Floats) -> Floats:
    """Spearman's rho from `RankProducts`, and Kendall's tau-b from `Concordance`."""
    spread = np.sqrt(totals[..., 1] * totals[..., 2])
    return np.where(spread > 0, np.clip(totals[..., 0] / spread, -1, 1), np.nan)


def _rank_correlation(cells: Cells, reducer: type[RankProducts]) -> Statistic:
    undefined = "y_true or y_pred is constant"
    return Statistic(reducer(*rankings(cells)), correlation, undefined=undefined)


_error = partial(Definition, family=NUMBER_PAIRS, higher_is_better=False, bounds=POSITIVE)
_ranks = partial(
    Definition,
    family=NUMBER_PAIRS,
    prepare=_rank_correlation,
    bounds=(-1.0, 1.0),
    counts_missing=False,
    separable=False,
    correlation=True,
)
DEFINITIONS = [
    _error("mae", prepare=mae),
    _error("mdae", prepare=mdae, separable=False),
    _error("rmse", prepare=rmse),
    Definition("sa", NUMBER_PAIRS, sa, bounds=(-math.inf, 1.0)),
    _ranks("spearman", parameters=(RankProducts,)),
    _ranks("kendall", parameters=(Concordance,)),
]
