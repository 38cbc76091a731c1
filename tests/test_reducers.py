"""Each reducer against building the resample and computing the metric from scratch."""

import naive
import numpy as np
import pytest
from scipy import stats

import puma_fast as pf
from puma_fast._api.score import scores_of
from puma_fast._engine.order import METHODS
from puma_fast._engine.ranks import rank
from puma_fast._engine.resampling import resample
from puma_fast._inputs.labels import Labels
from puma_fast._metrics import find
from puma_fast._sources.source import Batch


def prepared(metric, columns, **extras):
    """The design, the reducer with its formula, and the cells' columns."""
    (score,) = scores_of([find(metric)], Batch({None: columns}, extras), {})[()]
    (cells,) = score.sample.whole.cells
    truth, predicted = (c.codes if isinstance(c, Labels) else c for c in cells.columns)
    task = score.reduction.on(cells), score.statistic.formula
    return cells.design, task, [truth.astype(columns[0].dtype), predicted]


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("design", ["plain", "strata", "cluster", "both", "weights"])
@pytest.mark.parametrize("metric", naive.METRICS)
def test_every_resample_equals_a_recomputation(metric, design, ties):
    n = 600 if design == "plain" else 150
    groups = np.random.default_rng(1).integers(12, size=n)
    extras = {
        "strata": {"strata": groups % 3},
        "cluster": {"cluster": groups},
        "both": {"cluster": groups, "strata": groups % 3},
        "weights": {"sample_weight": groups % 3},
    }.get(design, {})
    layout, task, cells = prepared(metric, naive.data(metric, n, ties=ties)[:2], **extras)
    found = resample(layout, [task], 6, key=9)[0]
    # Whole-number sample weights act as repeats.
    weights = layout.weights(layout.sampler().counts(9, slice(0, 6))).astype(int)
    expected = [naive.METRICS[metric](*(c.repeat(row) for c in cells)) for row in weights]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("metric", ["spearman", "kendall"])
def test_compact_rank_correlations_equal_a_recomputation(metric, ties):
    x, y, _ = naive.data(metric, 1500)
    y = np.round(y, 2) if ties else y
    design, (reducer, formula), _ = prepared(metric, (x, y))
    reducer, design = reducer.compact(design)
    weights, order = design.sampler().counts(2, slice(0, 6)), x.argsort()
    expected = [naive.METRICS[metric](x[order].repeat(w), y[order].repeat(w)) for w in weights]
    np.testing.assert_allclose(formula(reducer.totals(weights)), expected, atol=1e-12)


@pytest.mark.parametrize("digits", [0, 1, 2, 9])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_merging_runs_keeps_a_curve(metric, digits):
    y, s, _ = naive.data(metric, 2500)
    design, (reducer, formula), _ = prepared(metric, (y, np.round(s, digits)))
    reducer, merged = reducer.compact(design)
    assert merged.counts.sum() == 2500
    found = formula(reducer.observed_totals(merged))[0]
    assert found == pytest.approx(naive.METRICS[metric](y, np.round(s, digits)), abs=1e-12)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(
    "metric", ["f1_macro", "mae", "mdae", "sa", "roc_auc", "average_precision"]
)
def test_the_public_distribution_is_the_naive_one(metric, ties):
    y, p, _ = naive.data(metric, 60, ties=ties)
    rows = np.random.default_rng(2).integers(60, size=(1500, 60))
    expected = [naive.METRICS[metric](y[r], p[r]) for r in rows]
    found = pf.bootstrap(metric, y, p, rng=0).bootstrap_distribution
    assert stats.ks_2samp(found.round(10), np.round(expected, 10)).pvalue > 1e-3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("q", [0, 0.3, 0.5, 0.95, 1])
def test_quantiles_drawn_directly_match_full_enumeration(method, q):
    values = np.array([1.0, 2.0, 4.0, 8.0])
    every = np.quantile(values[np.indices((4,) * 4).reshape(4, -1)], q, axis=0, method=method)
    options = {"q": q, "quantile_method": method, "n_resamples": 40_000, "rng": 0}
    found = pf.bootstrap("quantile", values, **options).bootstrap_distribution
    assert stats.ks_2samp(found.round(10), every.round(10), method="asymp").statistic < 0.012


def test_sa_to_first_order_has_the_exact_spread():
    rng = np.random.default_rng(0)
    y = rng.choice([1, 2, 3, 5, 8, 40.0], 5000, p=[0.2, 0.2, 0.2, 0.2, 0.18, 0.02])
    p = y + rng.normal(size=5000)
    rows = rng.integers(5000, size=(600, 5000))
    for baseline in ("random", "median", "mean"):
        exact = [pf.score("sa", y[r], p[r], baseline=baseline) for r in rows]
        found = pf.bootstrap("sa", y, p, baseline=baseline, rng=0, n_resamples=2000)
        assert found.standard_error == pytest.approx(np.std(exact), rel=0.1)


@pytest.mark.parametrize("n", [1, 4095, 4096, 70_001])
@pytest.mark.parametrize(
    "shape",
    [
        lambda u: u - 0.5,
        lambda u: np.exp(1400 * u - 700),
        lambda u: np.trunc(3 * u - 1.5),
        lambda u: np.where(u < 0.9999, 1 + u * 1e-12, -1e300),
    ],
)
def test_sorting_is_stable_and_finds_ties(shape, n):
    values = shape(np.random.default_rng(n).random(n))
    order, opens = rank(values)
    np.testing.assert_array_equal(order, values.argsort(kind="stable"))
    np.testing.assert_array_equal(opens, np.append(True, np.diff(values[order]) != 0))


@pytest.mark.parametrize("q", [0, 0.001, 0.5, 1])
def test_a_large_quantile_survives_a_misleading_sample(q):
    values = np.random.default_rng(0).random(1 << 17)
    assert pf.score("quantile", values, q=q) == np.quantile(values, q)
    values[::8] += 10
    assert pf.score("quantile", values, q=q) == np.quantile(values, q)


def test_thousands_of_classes_need_no_square_table():
    y = np.arange(60_000) % 20_000
    result = pf.bootstrap("f1_macro", y, np.where(y < 5000, -1, y), n_resamples=99, rng=0)
    assert result.estimate == 0.75
