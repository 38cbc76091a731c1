"""Errors and rank correlations of numeric estimates."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.cells import Cells, bind, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.facts import WEIGHT_SUMS, Fact, Items, Reduction, range_of
from puma_fast._engine.ranks import Concordance, Ranking, RankProducts, rank, rank_each
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins, Sums
from puma_fast._inputs.arrays import as_numbers, check_lengths, numbers_with_gaps
from puma_fast._inputs.labels import Labels
from puma_fast._inputs.options import one_of, real_number
from puma_fast._messages import InputError, Note, argument, role
from puma_fast._metrics.baselines import BASELINES, FEW_VALUES, Pool
from puma_fast._metrics.definition import POSITIVE, Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, mean_of, of_means, offset_of
from puma_fast._metrics.values import quantile_of
from puma_fast._results.base import CORRELATION

# Past this many distinct rows SA's baseline is resampled to first order. What that leaves out
# is of order 1/n, beside a standard error of order 1/sqrt(n).
_MOST_EXACT_ROWS = 4096


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    truth, (predicted, gaps) = as_numbers(y_true, "y_true"), numbers_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    return Rows((truth, predicted), gaps)


NUMBER_PAIRS = Family((Argument("y_true", "number"), Argument("y_pred", "number")), _read)


def _true_ranking(cells: Cells) -> Ranking:
    return rank(cells.columns[0])


def _counted(values: Floats) -> Pool | None:
    """The pool of values that weigh one each, if few are distinct."""
    distinct: Any
    # Story points are whole numbers or halves, and small integers are counted with no hashing.
    if not (values[:64] % 0.5).any():
        halves = np.multiply(values, 2, out=np.empty(len(values), np.int64), casting="unsafe")
        if (halves * 0.5 == values).all():
            distinct, counts = merge_rows([Labels(halves)], limit=FEW_VALUES)
            return None if counts is None else Pool(distinct[0].codes * 0.5, counts.astype(float))
    distinct, counts = merge_rows([values], limit=FEW_VALUES)
    return None if counts is None else Pool.of(distinct[0], counts.astype(float))


def _is_uneven(design: Design) -> bool:
    return design.counts is not None or design.sample_weight is not None


def _true_values(cells: Cells) -> Pool:
    design, truth = cells.design, cells.columns[0]
    if _is_uneven(design):
        return Pool.of(truth, design.cell_weights(), cells.derive(_true_ranking))
    return _counted(truth) or Pool.of(truth)


def _pool(facts: Facts, train: Any) -> Pool:
    """The values that a random guess is drawn from."""
    if train is None:
        return facts.find(Fact(_true_values, Pool.merged))
    return Pool.of(as_numbers(train, "train"))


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
    return bind(_absolute_errors, _pool(facts, train) if facts.incomplete else None, squared)


def mae(facts: Facts, *, train: Any = None) -> Statistic:
    return mean_of(errors_of(facts, train))


def mdae(facts: Facts, *, train: Any = None, quantile_method: Any = None) -> Statistic:
    return quantile_of(facts, errors_of(facts, train), 0.5, quantile_method)


def _squares(cells: Cells, errors: Items, scale: float) -> Floats:
    return np.square(cells.derive(errors) / scale)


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
    squares = bind(_squares, errors, scale)
    return of_means(
        squares,
        lambda means: scale * np.sqrt(means[..., 0]),
        settings={} if scale == 1 else {"scale": scale},
        items=squares,
    )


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
        ranked = _is_uneven(cells.design) and len(pool) > FEW_VALUES
        self._ranking = cells.derive(_true_ranking) if ranked else None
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
    pool = _pool(facts, train)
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
    _error("mae", prepare=mae, title="MAE", help="The mean absolute error."),
    _error(
        "mdae",
        prepare=mdae,
        additive=False,
        in_parts=True,
        title="MdAE",
        help="The median absolute error.",
    ),
    _error("rmse", prepare=rmse, title="RMSE", help="The root of the mean squared error."),
    Definition(
        "sa",
        NUMBER_PAIRS,
        sa,
        bounds=(-math.inf, 1.0),
        title="SA",
        help="Standardized accuracy: 1 - MAE / the MAE of a baseline that guesses.",
    ),
    _ranks(
        "spearman",
        parameters=(RankProducts,),
        title="Spearman's rho",
        help="The correlation of the ranks, with ties given their mean rank.",
    ),
    _ranks(
        "kendall",
        parameters=(Concordance,),
        title="Kendall's tau",
        help="Pairs in the same order less pairs in opposite order, scaled for ties (tau-b).",
    ),
]
