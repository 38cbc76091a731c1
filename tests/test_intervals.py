"""`bootstrap`: its intervals, its result and its reproducibility."""

import json
import pickle
import re

import naive
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import puma_fast as pf
from puma_fast._api.score import scores_of
from puma_fast._intervals.jackknife import jackknife
from puma_fast._kernels.threads import cpu_quota
from puma_fast._metrics import find
from puma_fast._sources.source import Batch

SKEWED = np.random.default_rng(0).lognormal(size=60)


def ends(*args, **options):
    return tuple(pf.bootstrap(*args, **{"rng": 0, **options}).confidence_interval)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("method", ["percentile", "basic", "BCa"])
def test_a_mean_agrees_with_scipy(method, alternative):
    options = {"method": method, "alternative": alternative, "confidence_level": 0.9}
    expected = stats.bootstrap((SKEWED,), np.mean, n_resamples=40_000, rng=0, **options)
    found = pf.bootstrap("mean", SKEWED, n_resamples=200_000, rng=0, **options)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.02)
    close = 0.06 * expected.standard_error
    np.testing.assert_allclose(found.confidence_interval, expected.confidence_interval, atol=close)


@pytest.mark.parametrize("metric", ["f1_macro", "rmse", "sa", "mdae", "roc_auc", "spearman"])
def test_bca_equals_scipys_on_the_same_resamples(metric):
    """Given our distribution, scipy adds only its own jackknife and formula."""
    y, p, _ = naive.data(metric, 81)
    found = pf.bootstrap(metric, y, p, method="BCa", rng=0)
    # Ties with the estimate count half, which scipy finds only if they are exact.
    estimate, drawn = naive.METRICS[metric](y, p), found.bootstrap_distribution
    drawn = np.where(np.abs(drawn - estimate) < 1e-13, estimate, drawn)
    earlier = type("Earlier", (), {"bootstrap_distribution": drawn})
    options = {"paired": True, "vectorized": False, "n_resamples": 0, "bootstrap_result": earlier}
    expected = stats.bootstrap((y, p), naive.METRICS[metric], **options)
    np.testing.assert_allclose(found.confidence_interval, expected.confidence_interval, atol=1e-9)


def test_stratified_bca_agrees_with_scipys_two_samples():
    a, b = SKEWED[:20], SKEWED[20:] + 5

    def pooled(a, b, axis):
        return (20 * a.mean(axis) + 40 * b.mean(axis)) / 60

    expected = stats.bootstrap((a, b), pooled, n_resamples=40_000, rng=0)
    found = ends(
        "mean", np.append(a, b), strata=[0] * 20 + [1] * 40, method="BCa", n_resamples=10**5
    )
    np.testing.assert_allclose(
        found, expected.confidence_interval, atol=0.08 * expected.standard_error
    )


def test_the_grouped_jackknife_finds_the_acceleration():
    rng = np.random.default_rng(0)
    y = np.arange(6000) < 30
    s = rng.normal(size=6000) + 2 * y
    (score,) = scores_of([find("roc_auc")], Batch({None: (y, s)}), {})[()]
    wins = s[y][:, None] > s[~y]
    influence = np.append((wins.mean(1) - wins.mean()) / 30, (wins.mean(0) - wins.mean()) / 5970)
    expected = (influence**3).sum() / (6 * (influence**2).sum() ** 1.5)
    assert expected < -0.03
    assert jackknife([score], key=0).acceleration[0] == pytest.approx(expected, abs=0.012)


def test_the_normal_interval_is_the_estimate_and_its_error():
    r = pf.bootstrap("mean", SKEWED, method="normal", rng=0)
    expected = stats.norm.interval(0.95, SKEWED.mean(), r.bootstrap_distribution.std(ddof=1))
    np.testing.assert_allclose(r.confidence_interval, expected, rtol=1e-12)


def bootstrap_t(terms, resampled):
    """`terms` gives the scores and each row's influence, along the last axis."""
    (own, influence), (scores, influences) = terms(np.arange(resampled.shape[1])), terms(resampled)
    pivots = (scores - own) / influences.std(axis=-1)
    return own - influence.std() * np.quantile(pivots, [0.975, 0.025])


@pytest.mark.parametrize("case", ["mean", "offset", "one stratum", "rmse", "weighted", "f1"])
def test_studentized_agrees_with_the_textbook(case):
    rng = np.random.default_rng(1)
    x, w, y = SKEWED, rng.random(60) + 0.5, rng.random(60) < 0.5
    p = y ^ (rng.random(60) < 0.3)

    def ratio(top, bottom):
        def terms(rows):
            score = top[rows].mean(-1, keepdims=True) / bottom[rows].mean(-1, keepdims=True)
            return score[..., 0], (top[rows] - score * bottom[rows]) / bottom[rows].mean(
                -1, keepdims=True
            )

        return terms

    def root(rows):
        score = np.sqrt((x[rows] ** 2).mean(-1, keepdims=True))
        return score[..., 0], x[rows] ** 2 / (2 * score)

    terms, arguments, options = {
        "mean": (ratio(x, np.ones(60)), ("mean", x), {}),
        "offset": (ratio(x + 1e9, np.ones(60)), ("mean", x + 1e9), {}),
        "one stratum": (ratio(x, np.ones(60)), ("mean", x), {"strata": np.zeros(60)}),
        "rmse": (root, ("rmse", x, 0 * x), {}),
        "weighted": (ratio(x * w, w), ("mean", x), {"sample_weight": w}),
        "f1": (ratio(2.0 * (y & p), 1.0 * y + p), ("f1", y, p), {}),
    }[case]
    expected = bootstrap_t(terms, rng.integers(60, size=(40_000, 60)))
    found = ends(*arguments, method="studentized", n_resamples=40_000, **options)
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.025 * (expected[1] - expected[0]))


def test_few_clusters_give_the_t_interval_of_their_means():
    values = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    result = pf.bootstrap("mean", values, cluster=np.arange(60) // 10, rng=0, n_resamples=10**5)
    expected = stats.ttest_1samp(values.reshape(6, 10).mean(axis=1), 0).confidence_interval()
    # The unseen cluster adds a little.
    widths = np.divide(result.confidence_interval, expected)
    assert ((widths > 0.99) & (widths < 1.15)).all()
    assert "sampling unit is the cluster" in result.notes[0]


def test_a_vanishing_class_is_left_out_of_the_mean():
    y = np.repeat([0, 1, 2], [25, 24, 1])
    for method in ("percentile", "basic", "BCa", "normal", "studentized"):
        assert ends("f1_macro", y, y, method=method) == (1, 1)
    y = np.append(np.arange(10**6) % 2, 2)
    assert ends("f1_macro", y, y, method="percentile") == (1, 1)


def test_auto_widens_for_a_small_class_and_names_it():
    y = np.repeat(["bug", "task", "epic"], [25, 24, 1])
    result = pf.bootstrap("f1_macro", y, y, rng=0)
    assert result.confidence_interval.low < 0.8
    assert "Class 'epic' has only 1 true row." in result.notes
    per_class = pf.bootstrap("f1_per_class", y, y, rng=0)
    assert per_class.labels == ["bug", "epic", "task"]
    bug, epic, task = per_class.confidence_interval.low
    assert epic < 0.6 < 0.85 < min(bug, task) <= max(bug, task) < 1
    assert per_class.bootstrap_distribution.shape == (3, 9999)


def test_undefined_resamples_are_counted():
    result = pf.bootstrap("roc_auc", np.arange(10) == 6, np.arange(10), rng=0)
    undefined = np.isnan(result.bootstrap_distribution).sum()
    assert undefined / 9999 == pytest.approx(0.9**10, abs=0.02)
    assert any(f"{undefined:,} of 9,999" in note for note in result.notes)
    assert 0 <= result.confidence_interval.low < 2 / 3 < result.confidence_interval.high <= 1


def test_bca_falls_back_and_says_so():
    constant = pf.bootstrap("mean", [3] * 10, method="BCa", rng=0)
    assert constant.confidence_interval == (3, 3)
    assert any("zero width" in note for note in constant.notes)
    median = pf.bootstrap("median", [1, 2, 2, 3, 3, 3, 3, 5, 8], method="BCa", rng=0)
    assert (median.confidence_interval, median.method) == ((2, 5), "percentile")
    assert "fallback" in median.notes[0]


def test_nineteen_and_twenty_of_twenty():
    y, p = [1] * 20, [1] * 19 + [0]
    assert ends("accuracy", y, p, method="percentile") == (0.85, 1)
    assert ends("accuracy", y, p, method="BCa", n_resamples=10**5) == (0.75, 1)
    basic = pf.bootstrap("accuracy", y, p, method="basic", rng=0)
    assert basic.confidence_interval == pytest.approx((0.9, 1.05))
    assert "outside the possible range" in basic.notes[-1]
    assert ends("accuracy", y, y) == pytest.approx((0.8389, 1), abs=5e-5)
    wilson = stats.binomtest(19, 20, alternative="greater").proportion_ci(method="wilson")
    assert ends("accuracy", y, p, alternative="greater") == pytest.approx(wilson)


@pytest.mark.filterwarnings("ignore::puma_fast.UndefinedMetricWarning")
@pytest.mark.parametrize("metric", naive.METRICS)
def test_auto_is_defined_and_in_range_on_tiny_samples(metric):
    for seed in range(30):
        y, p, _ = naive.data(metric, 2 + seed % 6, seed, ties=seed % 2)
        cluster = np.arange(len(y)) % 2 if seed % 3 == 0 else None
        r = pf.bootstrap(metric, y, p, cluster=cluster, n_resamples=99, rng=seed)
        (low, high), (least, most) = r.confidence_interval, find(metric).bounds
        assert np.isnan([low, r.estimate, high]).all() or least <= low <= r.estimate <= high <= most


@pytest.mark.parametrize("metric", naive.METRICS)
def test_a_seed_gives_equal_bits_on_any_threads_and_equal_values_on_any_backend(
    metric, monkeypatch
):
    y, p, _ = naive.data(metric, 70_000)
    first, *others = (
        pf.bootstrap(metric, y, p, n_resamples=20, rng=4, workers=w) for w in (1, 2, 7)
    )
    for other in others:
        assert other.to_dict() == first.to_dict()
        np.testing.assert_array_equal(other.bootstrap_distribution, first.bootstrap_distribution)
    small = pf.bootstrap(metric, y[:200], p[:200], rng=4, workers=7).bootstrap_distribution
    alone = pf.bootstrap(metric, y[:200], p[:200], rng=4, workers=1).bootstrap_distribution
    np.testing.assert_array_equal(small, alone)
    monkeypatch.setenv("PUMA_FAST_BACKEND", "numba")
    twin = pf.bootstrap(metric, y, p, n_resamples=20, rng=4)
    np.testing.assert_allclose(twin.bootstrap_distribution, first.bootstrap_distribution, atol=1e-9)


def test_neighbouring_seeds_share_nothing():
    a, b = (pf.bootstrap("mean", SKEWED, rng=seed).bootstrap_distribution for seed in (1, 2))
    assert not np.intersect1d(a, b).size


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_the_signature_has_the_seed_that_reproduces_a_run(rng):
    first = pf.bootstrap("mean", SKEWED, rng=rng)
    seed = int(re.search(r"seed=(\d+)", first.signature)[1])
    assert pf.bootstrap("mean", SKEWED, rng=seed).to_dict() == first.to_dict()


def test_a_list_of_metrics_gives_each_ones_own_result():
    y, p, _ = naive.data("mae", 100)
    together = pf.bootstrap(["sa", "mdae", "mae", "kendall"], y, p, rng=0, baseline="median")
    assert list(together) == ["sa", "mdae", "mae", "kendall"]
    assert together["mae"].to_dict() == pf.bootstrap("mae", y, p, rng=0).to_dict()
    assert "baseline=median" in together["sa"].signature


def test_results_are_plain_json_and_can_be_pickled():
    y = np.array([1, 2, 2, 1] * 20)
    result = pf.bootstrap("recall_per_class", y, y[::-1], alternative="less", method="percentile")
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (stored["labels"], stored["low"], stored["high"]) == ([1, 2], [None, None], [1, 1])
    assert "bootstrap_distribution" not in stored
    assert pickle.loads(pickle.dumps(result)).to_dict() == stored


def test_a_users_metric_and_a_function_get_the_same_resamples():
    y, p, _ = naive.data("mae", 50)
    relative = pf.Metric(
        "relative", rows=lambda y, p: abs((y - p) / y)[:, None], formula=lambda m: m[..., 0]
    )
    options = {"method": "BCa", "n_resamples": 500}
    slow = ends(lambda y, p, power: np.mean(abs((y - p) / y) ** power), y, p, power=1, **options)
    assert ends(relative, y, p, **options) == pytest.approx(slow, rel=1e-9)
    assert "relative" not in pf.list_metrics()
    with pytest.raises(ValueError, match=r"'relative' gave \[inf\] at row 1"):
        pf.score(relative, [1, 0], [1, 1])
    assert pf.score(relative, [2, 2], [1, None], missing="drop") == 0.5


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"n_resamples": 10**12}, ValueError, "n_resamples is 1000000000000"),
        ({"n_resamples": 1e3}, TypeError, "n_resamples"),
        ({"confidence_level": 95}, ValueError, "such as 0.95"),
        ({"method": "percentil"}, ValueError, "Did you mean 'percentile'"),
        ({"n_resample": 5}, ValueError, "Did you mean 'n_resamples'"),
        ({"rng": -1}, ValueError, "rng is -1"),
        ({"workers": 0}, ValueError, "workers is 0"),
        ({"cluster": [1, 1, 1, 1]}, ValueError, "cluster has one value"),
        ({"cluster": [1, 1, 2, 2], "strata": [1, 2, 1, 2]}, ValueError, "several strata"),
        ({"strata": [1, 1, None, 2]}, ValueError, "strata has a missing value .* row 2"),
        ({"method": "studentized"}, ValueError, "made of sums"),
    ],
)
def test_bad_settings_are_named(options, error, words):
    with pytest.raises(error, match=words):
        pf.bootstrap("median", [1, 2, 3, 4], **options)


def test_one_row_has_no_interval():
    with pytest.raises(ValueError, match="one row"):
        pf.bootstrap("mean", [1])


def test_the_bar_is_drawn_only_when_wanted(capsys):
    pf.bootstrap("mean", SKEWED)
    assert capsys.readouterr().err == ""
    pf.bootstrap("mean", SKEWED, progress=True)
    assert "mean [" in capsys.readouterr().err


def test_the_tightest_cgroup_quota_counts(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "self").write_text("0::/a/b\n")
    for folder, limit in {".": "max", "a": "250000", "a/b": "800000"}.items():
        (tmp_path / folder / "cpu.max").write_text(f"{limit} 100000\n")
    assert cpu_quota(str(tmp_path), str(tmp_path / "self")) == 3


@pytest.mark.parametrize("mount", ["cpu", "cpu,cpuacct"])
@pytest.mark.parametrize(("tightest", "cpus"), [("a/b c", 2), ("a", 2), (".", 2), ("other", 8)])
def test_a_nested_quota_of_version_1_counts(tmp_path, mount, tightest, cpus):
    (tmp_path / "self").write_text("5:cpuset:/other\n4:cpu,cpuacct:/a/b c\n0::/\n")
    quotas = {".": -1, "a": 800_000, "a/b c": -1, "other": -1} | {tightest: 150_000}
    for folder, quota in quotas.items():
        (group := tmp_path / mount / folder).mkdir(parents=True)
        (group / "cpu.cfs_quota_us").write_text(f"{quota}\n")
        (group / "cpu.cfs_period_us").write_text("100000\n")
    assert cpu_quota(str(tmp_path), str(tmp_path / "self")) == cpus


def test_sa_resamples_the_errors_of_a_trained_baseline():
    rng = np.random.default_rng(0)
    train, y = rng.choice([1, 2, 3, 5, 8, 40.0], (2, 200))
    p, rows = y + rng.normal(size=200), rng.integers(200, size=(3000, 200))
    exact = 1 - np.abs(y - p)[rows].mean(1) / np.abs(y[:, None] - train).mean(1)[rows].mean(1)
    found = pf.bootstrap("sa", y, p, train=train, rng=0)
    assert found.standard_error == pytest.approx(exact.std(), rel=0.06)


def test_a_calibrated_model_may_have_no_calibration_error():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.9, (40, 300))
    lows = [ends("ece", rng.random(300) < row, row, n_resamples=199)[0] for row in p]
    assert lows.count(0) >= 36


def test_a_thin_tail_is_near_the_order_statistics_interval():
    values = np.arange(1.0, 201)
    expected = stats.quantile_test(values, p=0.95).confidence_interval()
    # SciPy's ends are whole ranks, rounded outward.
    np.testing.assert_allclose(ends("p95", values), expected, atol=1.5)
    assert any("it takes 368 rows" in note for note in pf.bootstrap("p99", values).notes)


@pytest.mark.parametrize("extra", ["strata", "cluster", "sample_weight"])
def test_a_perfect_score_is_uncertain_under_any_design(extra):
    y, options = np.arange(200) % 2, {extra: 1 + np.arange(200) // 10}
    # The rule of three: no error in 200 rows leaves room for 3 in 200.
    assert ends("accuracy", y, y, **options)[0] <= 1 - 2.9 / 200
    assert ends("f1_macro", y, y, **options)[0] < 0.99


def test_a_users_metric_cannot_go_silently_wrong():
    y, p = np.array([1.0, 1, 1, 2, 9]), np.array([1.0, 1, 1, 3, 6])
    tally = pf.Tally()
    tally.update(y, p)
    with pytest.raises(ValueError, match="depend on other rows"):
        pf.score(pf.Metric("spread", rows=lambda y, p: (y - y.mean()) ** 2), tally)
    with pytest.raises(ValueError, match="read-only"):
        pf.score(pf.Metric("in place", rows=lambda y, p: np.subtract(y, p, out=y)), y, p)
    with pytest.raises(ValueError, match="outside bounds"):
        pf.score(pf.Metric("share", rows=lambda y: y, bounds=(0, 1)), y)


def test_mismatched_columns_are_not_scored_in_silence():
    with pytest.warns(UserWarning, match="No prediction is among the classes"):
        assert pf.score("accuracy", ["a", "b"], ["x", "y"]) == 0
    scores = pd.DataFrame(np.eye(3), columns=["c", "b", "a"])
    with pytest.raises(ValueError, match="read in sorted order"):
        pf.score("roc_auc_ovr", ["c", "b", "a"], scores)
    assert pf.score("roc_auc_ovr", ["c", "b", "a"], scores, labels=list(scores.columns)) == 1


def test_strata_of_two_get_their_unbiased_variance():
    values = np.random.default_rng(0).normal(size=(100, 2))
    error = np.sqrt(values.var(axis=1, ddof=1).mean() / 200)
    low, high = ends("mean", values.ravel(), strata=np.arange(200) // 2, n_resamples=10**5)
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, 100) * error, rel=0.03)


def test_a_binary_brier_interval_stays_within_one():
    assert ends("brier", [0, 1, 1, 0, 1], [0.1, 0.9, 0.05, 0.1, 0.95])[1] <= 1


def test_a_missing_score_from_0_to_1_can_count_as_0():
    scores = [1, 0.5, None, 1]
    found = pf.bootstrap("mean", scores, missing="wrong", rng=0)
    assert (found.estimate, found.n) == (2.5 / 4, 4)
    assert found.confidence_interval == ends("mean", [1, 0.5, 0, 1])
    with pytest.raises(ValueError, match="only scores from 0 to 1, but there is a value of 5"):
        pf.score("mean", [1, 5, None], missing="wrong")
    with pytest.raises(ValueError, match="median has no way to count it as wrong"):
        pf.score("median", scores, missing="wrong")


@pytest.mark.parametrize("timeouts", [4, 5])
@pytest.mark.parametrize("sign", [1, -1])
def test_timeouts_cannot_push_a_quantile_past_the_other_values(timeouts, sign):
    latencies = np.r_[np.linspace(2000, 7000, 400 - timeouts), np.full(timeouts, 120_000)]
    options = {"cluster": np.arange(400) // 2, "n_resamples": 199, "rng": 0}
    found = pf.bootstrap("quantile", sign * latencies, q=0.5 + sign * 0.49, **options)
    inner = sign * (found.low if sign > 0 else found.high)
    # Under one sample in a million has 10% of its 200 items beyond the true p99.
    assert np.quantile(latencies, 0.9) < inner <= 7000
