"""The decisions that rest on a difference: its p-value, its verdict and its power."""

import math

import naive
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import puma_fast as pf

PAIR = ("a", "b")
ALTERNATIVES = ["two-sided", "less", "greater"]


def difference(metric, *data, **options):
    *shared, a, b = data
    return pf.compare(metric, *shared, {"a": a, "b": b}, **{"rng": 0, **options})[PAIR]


def outcomes(wins, losses, n):
    """Two systems' 0/1 scores. On half of the items where they agree, both are right."""
    a = np.arange(n) % 2.0
    b = a.copy()
    a[: wins + losses] = np.arange(wins + losses) < wins
    b[: wins + losses] = 1 - a[: wins + losses]
    return a, b


def normal_pair(n, gap=0.0, seed=0):
    rng = np.random.default_rng(seed)
    b = rng.normal(10, 2, n)
    return b + rng.normal(gap, 1, n), b


def errors_needed(tail=0.025, power=0.8):
    return stats.norm.isf(tail) + stats.norm.ppf(power)


def excludes_zero(found):
    low, high = found.confidence_interval
    return (low > 0) | (high < 0)


def designed(metric, design, seed):
    """The arguments and the keywords of a comparison on 60 rows."""
    y, a, b = naive.data(metric, 60, seed=seed)
    if design == "unpaired":
        return ((y[:35], a[:35]), (y[10:], b[10:])), {"paired": False}
    options = {
        "plain": {},
        "weights": {"sample_weight": np.random.default_rng(seed).uniform(0.5, 3, 60)},
        "strata": {"strata": np.arange(60) % 3},
        "clusters": {"cluster": np.arange(60) % 8},
    }
    return (y, a, b), options[design]


@pytest.mark.parametrize("design", ["plain", "weights", "strata", "clusters", "unpaired"])
@pytest.mark.parametrize("metric", ["accuracy", "f1_macro", "mae", "rmse", "mdae", "roc_auc"])
def test_the_interval_leaves_zero_at_the_level_of_the_p_value(metric, design):
    checked = 0
    for seed, alternative in np.ndindex(3, 3):
        data, options = designed(metric, design, seed)
        options.update(alternative=ALTERNATIVES[alternative], n_resamples=499)
        found = difference(metric, *data, **options)
        assert excludes_zero(found) == (found.pvalue < 0.05)
        if 1e-6 < found.pvalue < 0.45:
            checked += 1
            for factor in (0.999, 1.001):
                level = 1 - factor * found.pvalue
                near = difference(metric, *data, confidence_level=level, **options)
                assert (near.pvalue, excludes_zero(near)) == (found.pvalue, factor > 1)
    assert checked


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_p_and_the_interval_agree_on_a_few_discordant_items(alternative):
    seen = set()
    for wins, losses in np.ndindex(9, 9):
        data = outcomes(wins, losses, 50)
        found = difference("mean", *data, alternative=alternative, n_resamples=999)
        assert excludes_zero(found) == (found.pvalue < 0.05)
        seen.add(bool(excludes_zero(found)))
    assert seen == {False, True}


def test_p_and_the_interval_agree_for_each_class():
    y, a, _ = naive.data("accuracy", 300)
    found = difference("f1_per_class", y, a, np.where(a == 0, 3, a), labels=[0, 1, 2])
    assert list(excludes_zero(found)) == list(found.pvalue < 0.05) == [True, False, False]


@pytest.mark.parametrize(
    ("wins", "losses", "margin", "verdict"),
    [
        # The standard error is 0.01 in each case.
        (70, 30, 0, "passed"),
        (50, 50, 0, "inconclusive"),
        (30, 70, 0, "regressed"),
        (50, 50, 0.015, "inconclusive"),
        (50, 50, 0.025, "passed"),
        (30, 70, 0.015, "regressed"),
        (30, 70, 0.025, "inconclusive"),
        (30, 70, 0.055, "inconclusive"),
        (30, 70, 0.065, "passed"),
    ],
)
def test_verdicts_in_either_direction(wins, losses, margin, verdict):
    a, b = outcomes(wins, losses, 1000)
    assert difference("accuracy", np.ones(1000), a, b).verdict(margin) == verdict
    assert difference("mean", a, b).verdict(margin) == verdict
    assert difference("mae", np.ones(1000), a, b).verdict(margin) == verdict
    assert difference("mean", 1 - a, 1 - b, higher_is_better=False).verdict(margin) == verdict


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_first_system_of_the_pair_is_the_new_one(higher_is_better, paired):
    high, low = normal_pair(400, gap=2)
    systems = {"high": high, "low": low}
    found = pf.compare("p50", systems, higher_is_better=higher_is_better, paired=paired, rng=0)
    better, worse = ("high", "low") if higher_is_better else ("low", "high")
    assert found.higher_is_better is higher_is_better
    assert found[better, worse].verdict(0) == "passed"
    verdicts = [found[worse, better].verdict(margin) for margin in (1, 2, 3)]
    assert verdicts == ["regressed", "inconclusive", "passed"]


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("n", [50, 200, 2000])
def test_equal_answers_rule_out_only_what_clopper_and_pearson_do(n, level):
    possible = stats.binomtest(0, n).proportion_ci(level).high
    found = difference("accuracy", np.ones(n), *outcomes(0, 0, n), confidence_level=level)
    assert found.verdict(0.9 * possible) == "inconclusive"
    assert found.verdict(1.1 * possible) == "passed"


def test_a_loss_as_large_as_the_margin_seldom_passes():
    n, margin = 50, 0.05
    passes = [
        difference("mean", *outcomes(0, losses, n)).verdict(margin) == "passed"
        for losses in range(10)
    ]
    assert stats.binom.pmf(range(10), n, margin) @ passes <= 0.035


def test_only_a_mean_of_shares_has_a_direction_of_its_own():
    a, b = outcomes(40, 0, 200)
    assert pf.compare("mean", {"a": a, "b": b}).higher_is_better is True
    assert pf.compare("mean", {"a": a, "b": 2 * b}).higher_is_better is None
    with pytest.raises(ValueError, match="higher_is_better=True or higher_is_better=False"):
        difference("mean", 2 * a, 2 * b).verdict(0.1)
    assert difference("mae", b, a, b, higher_is_better=False).verdict(0.1) == "regressed"


@pytest.mark.parametrize(
    ("options", "tail"),
    [
        ({}, 0.025),
        ({"confidence_level": 0.99}, 0.005),
        ({"alternative": "greater"}, 0.05),
        ({"alternative": "less"}, 0.05),
    ],
)
def test_power_follows_the_normal_formula(options, tail):
    a, b = normal_pair(1000)
    found, deviation = difference("mean", a, b, **options), np.std(a - b, ddof=1)
    detectable = errors_needed(tail) * deviation / math.sqrt(1000)
    assert found.minimum_detectable == pytest.approx(detectable, rel=0.05)
    for gap, power in [(0.02, 0.8), (-0.02, 0.8), (0.05, 0.95), (0.1, 0.5)]:
        expected = (errors_needed(tail, power) * deviation / gap) ** 2
        assert found.items_needed(gap, power) == pytest.approx(expected, rel=0.08)
    assert found.items_needed(found.minimum_detectable) == 1000
    assert isinstance(found.items_needed(0.02), int)


def test_items_needed_for_accuracy_follow_from_the_share_of_discordant_items():
    found = difference("accuracy", np.ones(1000), *outcomes(100, 100, 1000))
    assert found.items_needed(0.02) == pytest.approx(errors_needed() ** 2 * 0.2 / 0.02**2, rel=0.08)


@pytest.mark.parametrize(
    ("options", "tests"), [({}, 15), ({"against": "0"}, 5), ({"correction": "none"}, 1)]
)
def test_power_allows_for_the_correction(options, tests):
    columns = np.random.default_rng(1).normal(size=(6, 1000))
    found = pf.compare("mean", dict(zip("012345", columns, strict=True)), rng=0, **options)[
        "1", "0"
    ]
    needed = errors_needed(0.025 / tests) * np.std(columns[1] - columns[0])
    assert found.minimum_detectable == pytest.approx(needed / math.sqrt(1000), rel=0.05)
    assert found.items_needed(0.05) == pytest.approx((needed / 0.05) ** 2, rel=0.08)


def test_items_needed_unpaired_are_those_of_both_systems():
    a, b = normal_pair(800)
    found = difference("mean", a, b, paired=False)
    each = errors_needed() ** 2 * (a.var() + b.var()) / 0.1**2
    assert found.items_needed(0.1) == pytest.approx(2 * each, rel=0.08)


@pytest.mark.parametrize("wins", [0, 1, 2])
def test_the_detectable_difference_is_honest_with_hardly_a_discordant_item(wins):
    n = 200
    detectable = difference("mean", *outcomes(wins, 0, n)).minimum_detectable
    counts = np.arange(1, 40)
    significant = [stats.binomtest(k, k).pvalue < 0.05 for k in counts]
    assert 0.7 <= stats.binom.pmf(counts, n, detectable) @ significant < 0.99


@pytest.mark.parametrize("copies", [2, 8])
@pytest.mark.parametrize("units", [60, 300])
def test_effect_sizes_and_items_needed_count_clusters(units, copies):
    a, b = normal_pair(units, gap=0.4)
    cluster = np.tile(np.arange(units), copies)
    found = difference("mean", np.tile(a, copies), np.tile(b, copies), cluster=cluster)
    deviation = np.std(a - b, ddof=1)
    assert found.effect_size == pytest.approx(np.mean(a - b) / deviation, rel=0.04)
    expected = (errors_needed() * deviation / 0.05) ** 2
    assert found.items_needed(0.05) == pytest.approx(expected, rel=0.1)


def test_only_cohens_d_gets_a_word():
    a, b = normal_pair(300, gap=1)
    assert difference("mean", a, b).magnitude == "large"
    assert difference("f1_macro", *naive.data("f1_macro", 300)).magnitude is None


def test_ratings_at_the_ceiling_allow_for_one_at_the_floor():
    # The mid-p bound on the share of a rating that none of 50 has.
    share = 1 - 0.05 ** (1 / 50)
    found = pf.bootstrap("mean", np.full(50, 5), bounds=(1, 5), rng=0)
    assert found.confidence_interval.high == 5
    assert 5 - found.confidence_interval.low == pytest.approx(4 * share, rel=0.1)


def test_bounds_scale_with_the_ratings():
    ratings = np.random.default_rng(0).choice([3, 4, 5], 50, p=[0.02, 0.08, 0.9])
    found = pf.bootstrap("mean", ratings, bounds=(1, 5), rng=0)
    shares = pf.bootstrap("mean", (ratings - 1) / 4, rng=0)
    assert found.estimate == pytest.approx(ratings.mean())
    assert found.confidence_interval.high <= 5
    expected = 1 + 4 * np.array(shares.confidence_interval)
    np.testing.assert_allclose(found.confidence_interval, expected, atol=0.02)


def test_equal_ratings_do_not_rule_out_a_loss_of_the_whole_scale():
    ratings, possible = np.full(50, 5), 4 * stats.binomtest(0, 50).proportion_ci().high
    found = difference("mean", ratings, ratings, bounds=(1, 5), higher_is_better=True)
    assert found.verdict(0.9 * possible) == "inconclusive"
    assert found.verdict(1.1 * possible) == "passed"


@pytest.mark.parametrize(
    ("metric", "q", "options", "tail", "least"),
    [
        ("p99", 0.99, {}, 0.025, 368),
        ("p99", 0.99, {"alternative": "less"}, 0.05, 299),
        ("p99", 0.99, {"confidence_level": 0.99}, 0.005, 528),
        ("p95", 0.95, {}, 0.025, 72),
    ],
)
def test_a_quantile_has_no_upper_end_while_every_row_may_lie_below(metric, q, options, tail, least):
    assert stats.binom.pmf(least, least, q) <= tail < stats.binom.pmf(least - 1, least - 1, q)
    values = np.random.default_rng(0).lognormal(size=least)
    few, enough = (pf.bootstrap(metric, v, rng=0, **options) for v in (values[1:], values))
    assert few.confidence_interval.high == math.inf
    assert enough.estimate < enough.confidence_interval.high < math.inf
    assert len(few.notes) > 0


def test_a_low_quantile_has_no_lower_end():
    values = np.random.default_rng(0).normal(size=368)
    few, enough = (pf.bootstrap("quantile", v, q=0.01, rng=0) for v in (values[1:], values))
    assert few.confidence_interval.low == -math.inf < enough.confidence_interval.low
    assert few.confidence_interval.high < math.inf


@pytest.mark.parametrize("paired", [True, False])
def test_a_p99_that_has_no_upper_end_passes_no_margin(paired):
    found = difference("p99", *normal_pair(100), paired=paired, higher_is_better=False)
    assert found.verdict(1000) == "inconclusive"


def test_a_clear_gap_is_significant_among_40_systems():
    chances = np.r_[0.9, np.full(39, 0.6)]
    right = np.random.default_rng(0).random((40, 400)) < chances[:, None]
    found = pf.compare("mean", {f"s{k}": row for k, row in enumerate(right)}, rng=0)
    significant = {(d.first, d.second) for d in found if d.adjusted_pvalue < 0.05}
    assert significant == {("s0", f"s{k}") for k in range(1, 40)}
    expected = multipletests([d.pvalue for d in found], method="holm")[1]
    np.testing.assert_allclose([d.adjusted_pvalue for d in found], expected)


@pytest.mark.parametrize("design", ["plain", "weights", "clusters", "unpaired"])
@pytest.mark.parametrize("metric", ["accuracy", "mae", "mdae", "roc_auc"])
def test_a_differences_resamples_are_those_of_its_scores(metric, design):
    (*shared, a, b), options = designed(metric, design, seed=0)
    found = pf.compare(metric, *shared, {"a": a, "b": b}, n_resamples=499, rng=0, **options)
    first, second = (found.scores[name].bootstrap_distribution for name in PAIR)
    assert first.shape == (499,) and np.std(first - second) > 0
    np.testing.assert_allclose(found[PAIR].bootstrap_distribution, first - second, atol=1e-12)
    np.testing.assert_allclose(found["b", "a"].bootstrap_distribution, second - first, atol=1e-12)


def test_the_resamples_of_large_values_keep_their_difference():
    a, b = normal_pair(100, gap=500)
    found = pf.compare("mean", {"a": a + 1e9, "b": b + 1e9}, rng=0)
    first, second = (found.scores[name].bootstrap_distribution for name in PAIR)
    np.testing.assert_allclose(found[PAIR].bootstrap_distribution, first - second, atol=1e-5)
    assert found[PAIR].bootstrap_distribution.mean() == pytest.approx(np.mean(a - b), abs=0.01)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        *(("verdict", [m], "margin is .* from 0 up") for m in (-0.1, np.nan, np.inf, "1", None)),
        *(("items_needed", [d], "difference is .* other than 0") for d in (0, np.nan, "1", True)),
        *(("items_needed", [0.1, p], "power is .* under 1") for p in (0.2, 1, 80, None)),
    ],
)
def test_bad_arguments_to_a_difference(method, arguments, message):
    found = difference("mean", *outcomes(5, 3, 30), n_resamples=99)
    with pytest.raises(ValueError, match=message):
        getattr(found, method)(*arguments)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (5, r"bounds is 5; it must be \(least, greatest\)"),
        ((1, 3, 5), r"must be \(least, greatest\)"),
        ((1, 4), "the values run from 1 to 5"),
        ((2, 5), "the values run from 1 to 5"),
        ((5, 1), "the least and the greatest"),
        ((1, np.nan), "bounds"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises(ValueError, match=message):
        difference("mean", [1, 2, 3, 4], [2, 3, 4, 5], bounds=bounds)


def test_a_direction_is_true_or_false():
    with pytest.raises(TypeError, match="higher_is_better is 'lower'; it must be True or False"):
        difference("mean", [1, 2, 3], [2, 3, 4], higher_is_better="lower")


@pytest.mark.parametrize(("metric", "wrong"), [("accuracy", False), ("mae", True)])
def test_a_metrics_own_direction_cannot_be_turned(metric, wrong):
    with pytest.raises(ValueError, match=f"{metric} improves the other way"):
        difference(metric, *naive.data(metric, 30), higher_is_better=wrong)


def test_a_score_for_each_class_has_items_needed_but_no_verdict():
    found = difference("f1_per_class", *naive.data("f1_macro", 600), labels=[0, 1, 2])
    # The three classes share the level.
    needed = errors_needed(0.025 / 3) * found.bootstrap_distribution.std(axis=1)
    expected = 600 * (needed / 0.02) ** 2
    np.testing.assert_allclose(found.items_needed(0.02), expected, rtol=0.1)
    with pytest.raises(ValueError, match="one for each class"):
        found.verdict(0.01)


@pytest.mark.parametrize(("clusters", "size"), [(30, 100), (10, 8)])
def test_a_verdict_allows_for_a_whole_cluster_that_fails(clusters, size):
    right, ids = np.ones(clusters * size), np.arange(clusters * size) // size
    found = difference("mean", right, right, cluster=ids)
    clopper_pearson = 1 - 0.025 ** (1 / clusters)
    assert found.verdict(0.9 * clopper_pearson) == "inconclusive"
    assert found.verdict(1.5 * clopper_pearson) == "passed"


@pytest.mark.parametrize("positives", [1, 3, 8])
def test_a_difference_of_aucs_is_no_surer_than_a_sign_test_on_the_positives(positives):
    rows = np.arange(40)
    found = difference("roc_auc", rows < positives, -rows, rows)
    assert found.pvalue == pytest.approx(2 * 0.5**positives)
    assert excludes_zero(found) == (positives >= 6)
    assert any("it takes 6" in note for note in found.notes) == (positives < 6)


def test_no_difference_of_p99_is_detectable_until_both_can_be_bounded():
    x = np.random.default_rng(0).lognormal(size=100)
    found = difference("p99", x + 1e4, x[::-1])
    assert math.isnan(found.minimum_detectable)
    assert found.items_needed(1e4) == math.ceil(math.log(0.025) / math.log(0.99))


@pytest.mark.parametrize("paired", [True, False])
def test_unbounded_values_that_never_vary_earn_no_pass(paired):
    found = difference("mean", [7.0] * 3, [3.0] * 3, paired=paired, higher_is_better=True)
    assert found.verdict(0) == "inconclusive"


def test_the_direction_does_not_depend_on_the_order_of_the_systems():
    systems = {"a": [0.1, 0.2, 0.9], "b": [2, 3, 4]}
    for ordered in (systems, dict(reversed(systems.items()))):
        assert pf.compare("mean", ordered, paired=False).higher_is_better is None


def test_the_alternative_does_not_change_a_verdict():
    found = [difference("mean", *outcomes(3, 4, 50), alternative=side) for side in ALTERNATIVES]
    verdicts = [[one.verdict(margin) for margin in np.arange(0, 0.3, 0.005)] for one in found]
    assert verdicts[0] == verdicts[1] == verdicts[2]
    assert set(verdicts[0]) == {"inconclusive", "passed"}
