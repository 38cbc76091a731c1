"""MSE, MAPE, R-squared and Pearson's r, against scikit-learn, scipy and exact fractions."""

import math
import re
from fractions import Fraction
from itertools import product

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import puma_fast as pf
from puma_fast._sources import collect


def weighted_pearson(y, p, sample_weight=None):
    if sample_weight is None:
        return stats.pearsonr(y, p).statistic
    covariances = np.cov(y, p, aweights=sample_weight)
    return covariances[0, 1] / math.sqrt(covariances[0, 0] * covariances[1, 1])


REFERENCES = {
    "mse": metrics.mean_squared_error,
    "mape": metrics.mean_absolute_percentage_error,
    "r2": metrics.r2_score,
    "pearson": weighted_pearson,
}
OF_VARIANCES = ["r2", "pearson"]


def synthetic(rows, seed=0):
    """Truth and two systems, in 1,024ths, so that adding 1e9 loses nothing."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=rows)
    columns = truth, truth + 0.6 * rng.normal(size=rows), 0.8 * truth + 0.6 * rng.normal(size=rows)
    return [np.rint(1024 * column) / 1024 for column in columns]


def exactly(y, p):
    y, p = ([Fraction(value) for value in column.tolist()] for column in (y, p))

    def scatter(a, b):
        return sum(u * v for u, v in zip(a, b, strict=True)) - sum(a) * sum(b) / len(a)

    errors = sum((u - v) ** 2 for u, v in zip(y, p, strict=True))
    squared = scatter(y, p) ** 2 / (scatter(y, y) * scatter(p, p))
    sign = 1 if scatter(y, p) > 0 else -1
    return {"r2": float(1 - errors / scatter(y, y)), "pearson": sign * math.sqrt(squared)}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_equals_the_references(seed, weighted):
    rng = np.random.default_rng(seed)
    rows = (3, 40, 700, 70_000)[seed % 4]
    y = rng.lognormal(size=rows) * rng.choice([-1, 1, 1], rows) * 10.0 ** rng.integers(-3, 4)
    p = rng.normal() * y + y.std() * rng.normal(size=rows)
    if seed > 4:
        y, p = np.ceil(abs(y) / y.std()), np.rint(p / y.std())
    weights = rng.lognormal(size=rows) * (np.arange(rows) % 5 < 4) if weighted else None
    expected = {name: score(y, p, sample_weight=weights) for name, score in REFERENCES.items()}
    found = pf.score(list(REFERENCES), y, p, sample_weight=weights)
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "deviation"),
    [
        ("Lew", 277.332168044316),
        ("Lottery", 291.699727470969),
        ("Mavro", 0.000429123454003053),
        ("NumAcc1", 1),
        ("NumAcc2", 0.1),
        ("NumAcc4", 0.1),
    ],
)
def test_nists_series_against_their_own_past(shared, name, deviation):
    text = (shared / "nist_strd" / f"{name}.txt").read_text()
    x = np.array(re.findall(r"^[ \t]*(-?[\d.]+)\s*$", text, re.MULTILINE), dtype=float)
    past = np.roll(x, 1)
    assert pf.score(OF_VARIANCES, x, past) == pytest.approx(exactly(x, past), rel=1e-12)
    variance = pf.score("mse", x, np.full(len(x), x.mean())) * len(x) / (len(x) - 1)
    # NumAcc4's decimals are inexact in binary, which leaves eight digits of the deviation.
    assert variance == pytest.approx(deviation**2, rel=2e-8 if name == "NumAcc4" else 1e-12)


@pytest.mark.parametrize(("rows", "exact"), [(300, True), (30_000, False)])
@pytest.mark.parametrize("metric", OF_VARIANCES)
def test_an_offset_or_a_scale_changes_no_comparison(metric, rows, exact):
    def figures(move):
        y, a, b = map(move, synthetic(rows))
        found = pf.compare(metric, y, {"a": a, "b": b}, n_resamples=500, rng=0)
        own, gap = found.scores["a"], found["a", "b"]
        assert found.exact == exact
        return [own.estimate, own.low, own.high, gap.difference, gap.low, gap.high, gap.pvalue]

    expected = figures(lambda x: x)
    for move in (lambda x: x + 1e9, lambda x: x * 2.0**1020, lambda x: x * 2.0**-1000):
        np.testing.assert_allclose(figures(move), expected, rtol=1e-9)


@pytest.mark.parametrize("metric", OF_VARIANCES)
def test_parts_that_lie_apart_at_an_offset(metric, monkeypatch):
    y, p, _ = synthetic(400)
    y, p = (column + np.arange(400) // 100 for column in (y, p))
    expected = pf.bootstrap(metric, y, p, n_resamples=2000, rng=0)
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    with dask.config.set(scheduler="synchronous"):
        parts = (da.from_array(column + 1e9, 100) for column in (y, p))
        found = pf.bootstrap(metric, *parts, n_resamples=2000, rng=0)
    assert found.estimate == pytest.approx(exactly(y, p)[metric], rel=1e-13)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.1)


@pytest.mark.parametrize("metric", OF_VARIANCES)
def test_every_resample_is_right_with_and_without_an_outlier(metric):
    y, p = np.array([0.1, 1.3, 2.9, 1e9]), np.array([0.4, 0.9, 3.3, 1e9 + 1])
    draws = {tuple(sorted(rows)) for rows in product(range(4), repeat=4) if len(set(rows)) > 1}
    possible = np.array([exactly(y[[*rows]], p[[*rows]])[metric] for rows in draws])
    found = pf.bootstrap(metric, y, p, method="percentile", n_resamples=2000, rng=0)
    resamples = found.bootstrap_distribution
    defined = resamples[~np.isnan(resamples)]
    assert np.abs(defined[:, None] - possible).min(axis=1).max() < 1e-12
    # One resample in 64 repeats a single row.
    assert 15 < len(resamples) - len(defined) < 50


def test_systems_near_a_perfect_r2_still_differ():
    y, a, b = synthetic(200)
    trend = 2.0**25 * np.arange(200)
    found = pf.compare("r2", y + trend, {"a": a + trend, "b": 2 * b - y + trend}, rng=0)["a", "b"]
    gap = np.mean(4 * (b - y) ** 2 - (a - y) ** 2) / np.var(y + trend)
    assert found.difference == pytest.approx(gap, rel=1e-12, abs=0)
    assert found.pvalue < 0.001


@pytest.mark.parametrize("metric", REFERENCES)
def test_the_permutation_test_is_scipys(metric):
    y, a, b = (column + 5 for column in synthetic(6))

    def gap(first, second):
        return abs(REFERENCES[metric](y, first) - REFERENCES[metric](y, second))

    expected = stats.permutation_test(
        (a, b), gap, permutation_type="samples", alternative="greater"
    )
    found = pf.compare(metric, y, {"a": a, "b": b}, test="permutation", n_resamples=200, rng=0)
    assert found["a", "b"].pvalue == pytest.approx(expected.pvalue)


def test_pearson_of_systems_on_scales_of_their_own():
    y, a, b = synthetic(50)
    systems = {"a": a + 1e9, "b": b * 1e-200}
    found = pf.compare("pearson", y, systems, n_resamples=200, rng=0)["a", "b"]
    expected = pf.compare("pearson", y, {"a": a, "b": b}, n_resamples=200, rng=0)["a", "b"]
    assert [found.difference, found.low] == pytest.approx([expected.difference, expected.low])
    with pytest.raises(ValueError, match="use 'auto'"):
        pf.compare("pearson", y, systems, test="permutation")


@pytest.mark.parametrize("metric", ["mse", "mape", "r2"])
def test_items_are_tested_in_the_metrics_direction(metric):
    y, a, b = (column + 5 for column in synthetic(60))
    x, z = (abs(y - p) / y if metric == "mape" else (y - p) ** 2 for p in (a, b))
    if metric == "r2":
        x, z = z, x
    found = pf.compare(metric, y, {"a": a, "b": b}, test="t", alternative="less", n_resamples=99)
    assert found["a", "b"].pvalue == pytest.approx(stats.ttest_rel(x, z, alternative="less").pvalue)
    assert found["a", "b"].effect_size == pytest.approx((x - z).mean() / (x - z).std(ddof=1))


@pytest.mark.parametrize("metric", ["mse", "rmse"])
def test_a_long_tail_of_errors_raises_the_upper_bound(metric):
    errors = np.append(np.random.default_rng(0).random(199), 8)
    squares, options = errors**2, {"n_resamples": 999, "rng": 0}
    found = pf.bootstrap(metric, np.zeros(200), errors, **options)
    reach = 1.959964 * (squares.std() / math.sqrt(200) + 4 * (64 - squares.mean()) / 200)
    assert found.method == "unseen-row+tail"
    assert found.high ** (2 if metric == "rmse" else 1) == pytest.approx(squares.mean() + reach)
    assert pf.bootstrap(metric, np.zeros(199), errors[:-1], **options).method == "unseen-row"


def test_pearson_near_one_is_about_as_sure_as_fisher_says():
    y, a, _ = synthetic(50)
    close = y + (a - y) / 4
    found = pf.bootstrap("pearson", y, close, n_resamples=999, rng=0)
    low, high = stats.pearsonr(y, close).confidence_interval()
    assert 0.7 < (found.high - found.low) / (high - low) < 1.7


@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_the_shortcut_keeps_the_spread_of_pearson_near_one(noise):
    x, z = np.random.default_rng(0).normal(size=(2, 30_000))
    y = 7 - 3 * (x + noise * z)
    found = pf.bootstrap("pearson", x, y, rng=0)
    assert found.estimate == pytest.approx(stats.pearsonr(x, y).statistic, abs=1e-14)
    # For normal data it is (1 - r^2) / sqrt(n).
    assert found.standard_error == pytest.approx(noise**2 / math.sqrt(len(x)), rel=0.04, abs=0)
    assert not found.exact


def test_a_missing_estimate_costs_what_a_random_guess_would():
    y, p = np.array([1.0, 2, 3, 8]), [2, 2, 4, None]
    square, distance = np.mean((8 - y) ** 2), np.mean(8 - y)
    expected = {"mse": (2 + square) / 4, "mape": (1 + 1 / 3 + distance / 8) / 4}
    expected["r2"] = 1 - expected["mse"] / y.var()
    assert pf.score(list(expected), y, p, missing="wrong") == pytest.approx(expected)
    assert pf.score("pearson", y, p, missing="drop") == pytest.approx(math.sqrt(3) / 2)
    with pytest.raises(ValueError, match="pearson has no way"):
        pf.score("pearson", y, p, missing="wrong")


@pytest.mark.parametrize(
    ("metric", "y", "p", "weights"),
    [
        ("r2", [0.1] * 3, [0.1] * 3, None),
        ("r2", [1e300] * 3, [1, 2, 3], None),
        ("r2", [3], [2], None),
        ("r2", [0.1, 0.1, 5], [1, 2, 3], [1, 3, 0]),
        ("pearson", [1, 2, 3], [1e9 + 0.1] * 3, None),
        ("pearson", [0.7] * 3, [1, 2, 3], None),
    ],
)
def test_a_constant_column_is_undefined(metric, y, p, weights):
    with pytest.warns(pf.UndefinedMetricWarning, match="is constant"):
        assert math.isnan(pf.score(metric, y, p, sample_weight=weights))


def test_mape_of_a_zero_or_a_tiny_truth():
    assert pf.score("mape", [0, 2], [0, 3]) == 0.25
    assert pf.score("mape", [0, 2], [None, 3], missing="drop") == 0.5
    assert pf.score("mape", [2e-300, -4e-300], [3e-300, -2e-300]) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("metric", "y", "p", "message"),
    [
        ("mape", [2, 0], [2, 1], "y_true is 0 at row 1"),
        ("mape", [2, 0], [2, None], "mape is infinite"),
        ("mape", [1e-300], [1e10], "mape is infinite"),
        ("mse", [0, 1], [1e200, 1], "use rmse"),
        ("r2", [0, 1], [1e200, 1], "overflows"),
    ],
)
def test_an_infinite_score_is_refused(metric, y, p, message):
    with pytest.raises(ValueError, match=message):
        pf.score(metric, y, p, missing="wrong")
