"""Errors and rank correlations of numeric estimates."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Items, Reduction, range_of
from puma_fast._engine.ranks import Concordance, Ranking, RankProducts, rank_each
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import as_numbers, check_lengths, numbers_with_gaps
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._messages import InputError, argument, role, row_at
from puma_fast._metrics.baselines import Pool, pool_of
from puma_fast._metrics.definition import POSITIVE, Argument, Definition, Family, Rows
from puma_fast._metrics.long_tails import long_tail
from puma_fast._metrics.statistic import Statistic, mean_of, of_means, offset_of
from puma_fast._metrics.values import quantile_of
from puma_fast._results.base import CORRELATION

# This leaves room for a sum over any number of rows.
_LARGEST_ITEM = 1e290
# So many rows of a few columns stay in the cache.
PIECE = 1 << 15


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    truth, (predicted, gaps) = as_numbers(y_true, "y_true"), numbers_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    if "mape" in metrics and not truth.all():
        # A missing estimate is judged later, as it may yet be dropped.
        _refuse_zero_truth((truth == 0) & (np.abs(predicted) > 0))
    return Rows((truth, predicted), gaps)


def _refuse_zero_truth(rows: Bools) -> None:
    if rows.any():
        raise InputError(
            f"{argument('y_true')} is 0 at {row_at(rows.argmax())}, so mape has nothing to divide "
            "the error by. Leave such rows out, or use mae."
        )


NUMBER_PAIRS = Family((Argument("y_true", "number"), Argument("y_pred", "number")), _read)


def _absolute_errors(cells: Cells, pool: Pool | None, squared: bool) -> Floats:
    truth, predicted = cells.columns
    errors: Floats = truth - predicted
    np.abs(errors, out=errors)
    if not math.isfinite(errors.max()):
        if np.isinf(errors).any():
            raise InputError(
                f"{argument('y_true')} - {argument('y_pred')} overflows float64; divide both by "
                "a constant."
            )
        assert pool is not None
        gaps = np.isnan(errors)
        errors[gaps] = (pool.root_square_distance if squared else pool.distance)(truth[gaps])
    return errors


def errors_of(facts: Facts, train: Any, squared: bool = False) -> Items:
    """Absolute errors. A missing estimate costs what a random guess would, on average."""
    return bind(_absolute_errors, pool_of(facts, train) if facts.incomplete else None, squared)


def mae(facts: Facts, *, train: Any = None) -> Statistic:
    return mean_of(errors_of(facts, train))


def mdae(facts: Facts, *, train: Any = None, quantile_method: Any = None) -> Statistic:
    return quantile_of(facts, errors_of(facts, train), 0.5, quantile_method)


def _squares(cells: Cells, pool: Pool | None, scale: float) -> Floats:
    if pool is not None:
        return np.square(cells.derive(bind(_absolute_errors, pool, True)) / scale)
    (truth, predicted), squares = cells.columns, np.empty(len(cells))
    parallel_map(
        lambda rows: fill_squares(truth[rows], predicted[rows], scale, squares[rows]),
        slices(len(cells), PIECE),
    )
    return squares


def fill_squares(truth: Floats, predicted: Floats, scale: float, out: Floats) -> None:
    np.subtract(truth, predicted, out=out)
    if scale != 1:
        out /= scale
    np.square(out, out=out)


def squares_of(facts: Facts, train: Any, scale: float = 1.0) -> Items:
    """The squares of the errors over `scale`. A missing estimate costs a guess's mean square."""
    return bind(_squares, pool_of(facts, train) if facts.incomplete else None, scale)


def _check_summable(facts: Facts, items: Items, problem: str) -> None:
    if facts.find(range_of(items))[1] > _LARGEST_ITEM:
        raise InputError(problem)


def mse(facts: Facts, *, train: Any = None) -> Statistic:
    squares = squares_of(facts, train)
    problem = (
        f"The squared errors are too large to add up in float64; divide {argument('y_true')} and "
        f"{argument('y_pred')} by a constant, or use rmse."
    )
    _check_summable(facts, squares, problem)
    return mean_of(squares, allowance_of=lambda items: partial(long_tail, items, float))


def _excess_squares(cells: Cells, errors: Items, offset: float) -> Floats:
    """The squares less that of the offset, with nothing cancelled."""
    return (cells.derive(errors) - offset) * (cells.derive(errors) + offset)


def rmse(facts: Facts, *, train: Any = None) -> Statistic:
    errors = errors_of(facts, train, squared=True)
    largest = facts.find(range_of(errors))[1]
    if largest < 1e70 and (offset := offset_of(errors, facts)):
        excess = bind(_excess_squares, errors, offset)
        return of_means(
            excess,
            lambda means: means[..., 0] / (np.sqrt(offset**2 + means[..., 0]) + offset),
            items=excess,
            offset=offset,
        )
    # Errors are scaled only if their squares would leave float64's range.
    scale = 1.0 if 1e-70 < largest < 1e70 or largest == 0 else largest
    squares = squares_of(facts, train, scale)
    return of_means(
        squares,
        lambda means: scale * np.sqrt(means[..., 0]),
        settings={} if scale == 1 else {"scale": scale},
        allowance=partial(long_tail, squares, lambda mean: scale * math.sqrt(mean)),
        items=squares,
    )


def _relative_errors(cells: Cells, pool: Pool | None) -> Floats:
    truth, predicted = cells.columns
    errors: Floats = truth - predicted if pool is None else _absolute_errors(cells, pool, False)
    # An exact estimate of 0 makes no error.
    np.divide(errors, truth, out=errors, where=truth.all() or errors != 0)
    return np.abs(errors, out=errors)


def mape(facts: Facts, *, train: Any = None) -> Statistic:
    errors = bind(_relative_errors, pool_of(facts, train) if facts.incomplete else None)
    problem = (
        f"{argument('y_true')} is 0, or next to nothing beside its error, in some row, so mape is "
        "infinite. Leave such rows out, or use mae."
    )
    _check_summable(facts, errors, problem)
    return mean_of(errors)


def _rankings(cells: Cells) -> list[Ranking]:
    return rank_each(cells.columns)


def _ranked(cells: Cells, reducer: type[RankProducts]) -> RankProducts:
    return reducer(*cells.derive(_rankings))


def correlation(totals: Floats) -> Floats:
    """Spearman's rho from `RankProducts`, and Kendall's tau-b from `Concordance`."""
    spread = np.sqrt(totals[..., 1] * totals[..., 2])
    return np.where(spread > 0, np.clip(totals[..., 0] / spread, -1, 1), np.nan)


def _rank_correlation(facts: Facts, reducer: type[RankProducts]) -> Statistic:
    undefined = f"{role('y_true')} or {role('y_pred')} is constant"
    return Statistic(Reduction(reducer, bind(_ranked, reducer)), correlation, undefined=undefined)


_error = partial(Definition, family=NUMBER_PAIRS, higher_is_better=False, bounds=POSITIVE)
_ranks = partial(
    Definition,
    family=NUMBER_PAIRS,
    prepare=_rank_correlation,
    bounds=(-1.0, 1.0),
    magnitudes=CORRELATION,
    counts_missing=False,
    additive=False,
)
DEFINITIONS = [
    _error(
        "mae",
        prepare=mae,
        title="MAE",
        help="The mean absolute error.",
        formula="mean(|y_true - y_pred|)",
    ),
    _error(
        "mdae",
        prepare=mdae,
        additive=False,
        in_parts=True,
        title="MdAE",
        help="The median absolute error.",
        formula="median(|y_true - y_pred|)",
    ),
    _error(
        "mse",
        prepare=mse,
        title="MSE",
        help="The mean squared error.",
        formula="mean((y_true - y_pred)^2)",
    ),
    _error(
        "rmse",
        prepare=rmse,
        title="RMSE",
        help="The root of the mean squared error.",
        formula="sqrt(mean((y_true - y_pred)^2))",
    ),
    _error(
        "mape",
        prepare=mape,
        title="MAPE",
        help="The mean absolute error relative to the truth, as a fraction: 0.1 is 10%.",
        formula="mean(|y_true - y_pred| / |y_true|)",
    ),
    _ranks(
        "spearman",
        parameters=(RankProducts,),
        title="Spearman's rho",
        help="The correlation of the ranks, with ties given their mean rank.",
        formula="pearson(rank(y_true), rank(y_pred))",
    ),
    _ranks(
        "kendall",
        parameters=(Concordance,),
        title="Kendall's tau",
        help="Pairs in the same order less pairs in opposite order, scaled for ties (tau-b).",
        formula="(concordant - discordant pairs) / sqrt(untied pairs of y_true * those of y_pred)",
    ),
]
