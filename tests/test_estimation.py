"""The metrics of predicted numbers and of one sample, against peers and naive versions."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import puma_fast as pf

pytestmark = pytest.mark.filterwarnings("error::puma_fast.UndefinedMetricWarning")

POINTS = np.array([1.0, 2, 3, 5, 8, 13])
SIZES = [5, 8, 63, 400, 1025, 2000]


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-12)


def synthetic(seed, n):
    """Truth and predictions; the seed decides which of the two are tied, as story points are."""
    rng = np.random.default_rng(seed)
    y = rng.lognormal(1, 1, n)
    p = y * rng.lognormal(0, 0.7, n)
    y[:2], p[:2] = [1, 13], [2, 8]
    if seed % 2:
        y = POINTS[np.searchsorted(POINTS[:-1], y)]
    if seed % 3:
        p = POINTS[np.searchsorted(POINTS[:-1], p)]
    return y, p


def references(y, p):
    mae = sk.mean_absolute_error(y, p)
    return {
        "mae": mae,
        "mdae": sk.median_absolute_error(y, p),
        "rmse": sk.root_mean_squared_error(y, p),
        "sa": 1 - mae / np.abs(y[:, None] - y).mean(),
        "spearman": stats.spearmanr(y, p).statistic,
        "kendall": stats.kendalltau(y, p).statistic,
    }


@pytest.mark.parametrize(("seed", "n"), list(enumerate(SIZES)))
def test_metrics_match_their_references(seed, n):
    y, p = synthetic(seed, n)
    expected = references(y, p)
    assert pf.score(list(expected), y, p) == close(expected)
    for name, value in expected.items():
        assert pf.score(name, y, p) == close(value), name


@pytest.mark.parametrize("seed", range(6))
def test_correlations_of_long_columns(seed):
    y, p = synthetic(seed, 70_001)
    assert pf.score("spearman", y, -p) == close(stats.spearmanr(y, -p).statistic)
    assert pf.score("kendall", y, -p) == close(stats.kendalltau(y, -p).statistic)


@pytest.mark.parametrize(("seed", "n"), list(enumerate(SIZES[:5])))
def test_whole_weights_score_as_repeated_rows(seed, n):
    y, p = synthetic(seed, n)
    w = np.random.default_rng(seed).integers(0, 4, n)
    w[:2] = 1
    expected = references(np.repeat(y, w), np.repeat(p, w))
    assert pf.score(list(expected), y, p, sample_weight=w) == close(expected)
    assert pf.score(list(expected), y, p, sample_weight=w / 1024) == close(expected)


@pytest.mark.parametrize(("seed", "n"), list(enumerate(SIZES[:5])))
def test_fractional_weights(seed, n):
    y, p = synthetic(seed, n)
    w = np.random.default_rng(seed).exponential(size=n)
    pairs = w[:, None] * w
    dy, dp = np.sign(y[:, None] - y), np.sign(p[:, None] - p)
    covariance = np.cov(dy @ w, dp @ w, aweights=w)
    mae = sk.mean_absolute_error(y, p, sample_weight=w)
    expected = {
        "mae": mae,
        "mdae": sk.median_absolute_error(y, p, sample_weight=w),
        "rmse": sk.root_mean_squared_error(y, p, sample_weight=w),
        "sa": 1 - mae / np.average(np.abs(y[:, None] - y), weights=pairs),
        "spearman": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        "kendall": (pairs * dy * dp).sum() / np.sqrt((pairs * dy**2).sum() * (pairs * dp**2).sum()),
    }
    assert pf.score(list(expected), y, p, sample_weight=w) == close(expected)


@pytest.mark.parametrize(("seed", "n"), list(enumerate(SIZES)))
def test_mean_and_quantiles_match_numpy(seed, n):
    x = synthetic(seed, n)[0] - 3
    levels = {"median": 0.5, "p50": 0.5, "p95": 0.95, "p99": 0.99}
    expected = {name: np.quantile(x, q) for name, q in levels.items()} | {"mean": x.mean()}
    assert pf.score(list(expected), x) == close(expected)

    w = np.random.default_rng(seed).integers(0, 4, n)
    w[0] = 1
    assert pf.score("mean", x, sample_weight=w) == close(np.average(x, weights=w))
    for q in [0, 0.125, 0.25, 0.5, 0.75, 0.937, 1]:
        assert pf.score("quantile", x, q=q) == close(np.quantile(x, q))
        repeated = np.quantile(np.repeat(x, w), q, method="averaged_inverted_cdf")
        assert pf.score("quantile", x, q=q, sample_weight=w) == close(repeated)


@pytest.mark.parametrize(
    "method",
    ["linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"],
)
def test_quantile_methods_match_numpy(method):
    for n in [1, 2, 8, 21]:
        x = np.random.default_rng(n).normal(size=n)
        for q in [0, 0.1, 0.25, 0.5, 0.95, 1]:
            expected = np.quantile(x, q, method=method)
            assert pf.score("quantile", x, q=q, quantile_method=method) == close(expected)


def test_p95_depends_on_the_method():
    latencies = [10, 20, 30, 40, 1000]
    assert pf.score("p95", latencies) == close(808)
    assert pf.score("p95", latencies, quantile_method="inverted_cdf") == 1000


@pytest.mark.parametrize("options", [{}, {"q": 95}, {"q": -0.1}, {"q": np.nan}])
def test_quantile_needs_a_level_from_zero_to_one(options):
    with pytest.raises((TypeError, ValueError), match=r"\bq\b"):
        pf.score("quantile", [1, 2, 3], **options)


@pytest.mark.parametrize(
    ("baseline", "error"),
    [("random", 2.72), ("random_other", 3.4), ("median", 2), ("mean", 2.16), (4, 4)],
)
def test_sa_baselines_by_hand(baseline, error):
    y = np.array([1, 2, 3, 5, 8])
    assert pf.score("sa", y, y + 1, baseline=baseline) == close(1 - 1 / error)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_sa_baselines_from_the_truth_or_from_training_values(seed):
    y, p = synthetic(seed, 200)
    train = synthetic(seed + 6, 301)[0]
    for pool, options in [(y, {}), (train, {"train": train})]:
        guesses = {
            "random": pool,
            "majority": stats.mode(pool).mode,
            "median": np.median(pool),
            "mean": pool.mean(),
        }
        for baseline, guess in guesses.items():
            expected = 1 - np.abs(y - p).mean() / np.abs(y[:, None] - guess).mean()
            assert pf.score("sa", y, p, baseline=baseline, **options) == close(expected), baseline


def test_sa_survives_a_large_offset():
    y = np.array([1, 2, 3, 5, 8]) + 1e15
    assert pf.score("sa", y, y + 1) == close(1 - 1 / 2.72)


def test_an_unknown_baseline_is_an_error():
    with pytest.raises(ValueError, match=r"baseline.*median"):
        pf.score("sa", [1, 2], [1, 2], baseline="medain")


@pytest.mark.parametrize("constant", [3, 0.1])
@pytest.mark.parametrize("metric", ["sa", "spearman", "kendall"])
def test_constant_truth_is_undefined(metric, constant):
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.score(metric, [constant] * 7, range(7)))


@pytest.mark.parametrize("metric", ["spearman", "kendall"])
def test_constant_predictions_have_no_correlation(metric):
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.score(metric, [1, 2, 3], [2, 2, 2]))


def test_correlations_with_ties():
    y, p = [1, 1, 1, 2, 3], [1, 2, 2, 2, 3]
    assert pf.score("spearman", y, p) == close(0.75)
    assert pf.score("kendall", y, p) == close(5 / 7)
    assert pf.score("spearman", [-0.0, 0.0, 1], [2, 1, 3]) == close(np.sqrt(3) / 2)


@pytest.mark.parametrize("n", [1_291, 2_200_000])
def test_rank_sums_do_not_overflow(n):
    # Moving the first m rows to the end reverses m * (n - m) pairs.
    m = n // 3
    y = np.arange(n)
    scores = pf.score(["spearman", "kendall"], y, np.roll(y, m))
    assert scores["spearman"] == close(1 - 6 * m * (n - m) / (n * n - 1))
    assert scores["kendall"] == close(1 - 4 * m * (n - m) / (n * (n - 1)))


def test_rounding_does_not_build_up_over_two_million_ranks():
    y = np.arange(2_000_000)
    assert pf.score("spearman", y, y) == pytest.approx(1, rel=0, abs=2e-14)


def test_huge_groups_of_ties_do_not_overflow():
    # Between two 0/1 columns, both correlations are the phi coefficient.
    counts = [2_200_000, 100_000, 200_000, 300_000]
    a, b, c, d = counts
    phi = (a * d - b * c) / ((a + b) * (c + d) * (a + c) * (b + d)) ** 0.5
    y, p = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    assert pf.score(["spearman", "kendall"], y, p) == close({"spearman": phi, "kendall": phi})


def test_small_integers_are_widened_before_subtracting():
    y, p = np.array([3, 200], np.uint8), np.array([5, 100], np.uint8)
    expected = {"mae": 51, "mdae": 51, "rmse": np.sqrt(5002)}
    assert pf.score(list(expected), y, p) == close(expected)


@pytest.mark.parametrize("error", [4 * 10**9, 1e200, 1e-200])
def test_rmse_neither_overflows_nor_underflows(error):
    assert pf.score("rmse", np.array([error, error]), [0, 0]) == pytest.approx(error, 1e-12, 0)


def test_the_ends_of_int64_do_not_wrap():
    assert pf.score("mae", np.array([2**62]), np.array([-(2**63)])) == close(3 * 2.0**62)
    with pytest.raises(ValueError, match=r"y_true.*row 0"):
        pf.score("mae", np.array([2**63 - 1]), np.array([2**63 - 2]))
    assert pf.score("mean", np.full(1_000_000, 14_400 * 10**9)) == close(14_400e9)


def test_float32_is_summed_in_float64():
    errors = np.full(1_000_000, 0.1, np.float32)
    assert pf.score("mae", errors, np.zeros_like(errors)) == close(float(errors[0]))


def test_a_column_vector_is_not_broadcast():
    assert pf.score("mae", [1, 2, 3], np.array([[1], [2], [3]])) == 0


def test_the_median_of_an_even_count_is_the_midpoint():
    assert pf.score("mdae", [1, 2, 4, 10], [0, 0, 0, 0]) == 3


def test_masks_are_respected():
    masked = np.ma.array([1, 2, 99], mask=[False, False, True])
    with pytest.raises(ValueError, match=r"y_true.*row 2"):
        pf.score("mae", masked, [1, 2, 3])
    assert pf.score("mae", [1, 2, 3], masked, missing="drop") == 0


def test_missing_predictions():
    y, p = [1, 2, 6], [1, None, 9]
    with pytest.raises(ValueError, match=r"y_pred.*row 1.*missing="):
        pf.score("rmse", y, p)
    assert pf.score("rmse", y, p, missing="drop") == close(np.sqrt(9 / 2))

    # Guessing 1, 2 or 6 for a true 2 is off by 5/3 on average, and by 17/3 in the square.
    mae = (0 + 5 / 3 + 3) / 3
    expected = {
        "mae": mae,
        "mdae": 5 / 3,
        "rmse": np.sqrt((0 + 17 / 3 + 9) / 3),
        "sa": 1 - mae / (20 / 9),
    }
    assert pf.score(list(expected), y, p, missing="wrong") == close(expected)
    with pytest.raises(ValueError, match="missing"):
        pf.score("spearman", y, p, missing="wrong")


def test_dropped_rows_are_counted():
    p = [None] * 7 + list(range(20))
    result = pf.bootstrap("mae", range(27), p, missing="drop", rng=0)
    assert (result.n, result.estimate) == (20, 7)
    assert any("7" in note and "drop" in note.lower() for note in result.notes)
