import json
from itertools import product

import naive
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import puma_fast as pf

PAIR = ("a", "b")


def difference(metric, y, a, b, **options):
    return pf.compare(metric, y, {"a": a, "b": b}, **{"rng": 0, **options})[PAIR]


def enumerated(metric, y, a, b, units, alternative):
    """The permutation p-value, from every way of swapping the units."""
    score = naive.METRICS[metric]
    swaps = [np.array(coins)[units] for coins in product([False, True], repeat=units.max() + 1)]
    null = np.array([score(y, np.where(s, b, a)) - score(y, np.where(s, a, b)) for s in swaps])
    turn = {"two-sided": np.abs, "less": np.negative, "greater": np.positive}[alternative]
    return np.mean(turn(null) >= turn(null[0]) - 1e-12)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("metric", ["f1_macro", "accuracy", "mae", "rmse", "sa"])
def test_permutation_p_values_agree_with_full_enumeration(metric, alternative):
    y, a, b = naive.data(metric, 9, seed=3)
    options = {"alternative": alternative, "test": "permutation"}
    found = difference(metric, y, a, b, **options)
    assert found.test == "exact permutation"
    assert found.pvalue == enumerated(metric, y, a, b, np.arange(9), alternative)
    y, a, b = naive.data(metric, 200, seed=3, ties=True)
    cluster = np.arange(200) % 7
    found = difference(metric, y, a, b, cluster=cluster, **options)
    assert found.pvalue == enumerated(metric, y, a, b, cluster, alternative)


@pytest.mark.parametrize("n", [100, 5000])
def test_random_swaps_of_accuracy_estimate_the_sign_test(n):
    rng = np.random.default_rng(5)
    a, b = rng.random((2, n)) < 0.7
    expected = stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue
    found = difference("accuracy", np.ones(n, bool), a, b, n_resamples=10**5, test="permutation")
    assert (found.test, found.pvalue) == ("permutation", pytest.approx(expected, abs=0.007))


def test_random_swaps_of_mae_agree_with_scipy():
    y, a, b = naive.data("mae", 80)
    gaps = (np.abs(y - a) - np.abs(y - b),)
    expected = stats.permutation_test(gaps, np.mean, permutation_type="samples", rng=0).pvalue
    found = difference("mae", y, a, b, test="permutation")
    assert found.pvalue == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("metric", naive.METRICS)
def test_paired_differences_spread_as_naive_resampling_has_it(metric):
    y, a, b = naive.data(metric, 120)
    score, rows = naive.METRICS[metric], np.random.default_rng(1).integers(120, size=(800, 120))
    expected = [score(y[r], a[r]) - score(y[r], b[r]) for r in rows]
    found = difference(metric, y, a, b, n_resamples=4000, method="percentile")
    assert found.difference == pytest.approx(score(y, a) - score(y, b), abs=1e-12)
    assert found.standard_error == pytest.approx(np.std(expected), rel=0.1)
    ends = np.quantile(expected, [0.025, 0.975])
    np.testing.assert_allclose(found.confidence_interval, ends, atol=0.45 * np.std(expected))
    default = difference(metric, y, a, b, n_resamples=4000)
    assert default.test == "paired unseen-row bootstrap"
    # The default allows for an unseen row, which matters most where errors are squared.
    most = 2.5 if metric == "rmse" else 1.3
    assert 0.9 < default.minimum_detectable / (2.8 * np.std(expected)) < most


@pytest.mark.parametrize("extra", [None, "cluster", "strata", "sample_weight"])
@pytest.mark.parametrize("metric", naive.METRICS)
def test_identical_systems_give_p_of_one(metric, extra):
    y, a, _ = naive.data(metric, 90)
    options = {extra: 1 + np.arange(90) % 9} if extra else {}
    found = difference(metric, y, a, a.copy(), n_resamples=199, **options)
    assert (found.pvalue, found.difference) == (1, 0)
    assert found.confidence_interval.low <= 0 <= found.confidence_interval.high
    found = difference(metric, y, a, a.copy(), n_resamples=199, method="percentile", **options)
    assert found.confidence_interval == (0, 0)


@pytest.mark.parametrize("method", ["BCa", "studentized", "basic", "normal"])
def test_a_difference_of_maes_has_the_interval_of_the_mean_gap(method):
    y, a, b = naive.data("mae", 70)
    expected = pf.bootstrap("mean", np.abs(y - a) - np.abs(y - b), method=method, rng=0)
    found = difference("mae", y, a, b, method=method)
    assert found.confidence_interval == pytest.approx(expected.confidence_interval, rel=1e-5)


def test_tests_on_items_match_their_references():
    y, a, b = naive.data("mae", 40)
    x, z = np.abs(y - a), np.abs(y - b)
    t = difference("mae", y, a, b, test="t", alternative="less")
    assert t.pvalue == pytest.approx(stats.ttest_rel(x, z, alternative="less").pvalue)
    assert t.effect_size == pytest.approx((x - z).mean() / (x - z).std(ddof=1))
    assert difference("mdae", y, a, b, test="wilcoxon").pvalue == pytest.approx(
        stats.wilcoxon(x, z).pvalue
    )
    for test in ("t", "wilcoxon"):
        errors = difference("mae", y, a, b, test=test, alternative="less")
        gains = difference("sa", y, a, b, test=test, alternative="greater")
        assert (gains.pvalue, gains.effect_size) == (errors.pvalue, -errors.effect_size)
    y, a, b = naive.data("accuracy", 400)
    table = np.bincount(2 * (y == a) + (y == b)).reshape(2, 2)
    assert difference("f1_macro", y, a, b, test="mcnemar").pvalue == pytest.approx(
        mcnemar(table).pvalue
    )
    expected = stats.ttest_rel(1.0 * (y == a), 1.0 * (y == b)).pvalue
    assert difference("accuracy", y, a, b, test="t").pvalue == pytest.approx(expected)


def test_too_few_classes_or_clusters_are_said_to_be_hopeless():
    y = np.arange(500) % 5
    worse = np.where(np.arange(500) < 100, (y + 1) % 5, y)
    by_cluster = {"test": "permutation", "cluster": np.arange(500) % 5}
    for options in ({"test": "wilcoxon_per_class"}, by_cluster):
        found = difference("f1_macro", y, y, worse, **options)
        assert found.pvalue == 0.0625
        assert any("no outcome can reach 0.05" in note for note in found.notes)


@pytest.mark.parametrize(("correction", "name"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_corrections_match_statsmodels(correction, name):
    rng = np.random.default_rng(0)
    systems = {str(k): rng.normal(k / 8, size=100) for k in range(5)}
    found = pf.compare("mean", systems, correction=correction, rng=0).differences
    assert len(found) == 10
    expected = multipletests([d.pvalue for d in found], method=name)[1]
    np.testing.assert_allclose([d.adjusted_pvalue for d in found], expected)


def test_against_and_reversed_pairs():
    y, a, b = naive.data("mae", 50)
    found = pf.compare("mae", y, {"a": a, "b": b, "c": a + 1}, against="a", correction="none")
    assert [(d.first, d.second) for d in found] == [("b", "a"), ("c", "a")]
    forward, back = found["b", "a"], found["a", "b"]
    assert back.difference == found.scores["a"].estimate - found.scores["b"].estimate
    assert back.confidence_interval.low == -forward.confidence_interval.high
    assert back.adjusted_pvalue == forward.pvalue
    with pytest.raises(KeyError, match="not compared"):
        found["b", "c"]


def test_unpaired_samples_are_resampled_apart():
    rng = np.random.default_rng(2)
    x, z = rng.normal(0.5, 2, 150), rng.normal(0, 1, 60)
    welch = stats.ttest_ind(x, z, equal_var=False)
    found = pf.compare("mean", {"a": x, "b": z}, paired=False, rng=0, n_resamples=10**5)[PAIR]
    np.testing.assert_allclose(found.confidence_interval, welch.confidence_interval(), atol=0.015)
    assert found.pvalue == pytest.approx(welch.pvalue, abs=0.01)
    assert found.effect_size == pytest.approx(pf.cohens_d(x, z).estimate)
    exact = pf.compare("mean", {"a": x, "b": z}, paired=False, test="t")[PAIR]
    assert exact.pvalue == pytest.approx(welch.pvalue)
    assert pf.compare("p95", {"a": x, "b": x}, paired=False)[PAIR].standard_error > 0.1
    own = pf.compare("mae", {"a": (x, 0 * x), "b": (z, z)}, paired=False)
    assert (own[PAIR].difference, own.scores["b"].n) == (pytest.approx(np.abs(x).mean()), 60)


def test_a_row_that_one_system_lacks_is_dropped_for_all():
    found = pf.compare("mae", [1, 2, 3], {"a": [1, None, 4], "b": [1, 9, 3]}, missing="drop")
    assert [(s.estimate, s.n) for s in found.scores.values()] == [(0.5, 2), (0, 2)]
    assert "a: 1 missing prediction dropped." in found.notes
    with pytest.raises(ValueError, match=r"In system 'a': y_pred has a missing value .* row 1"):
        pf.compare("mae", [1, 2, 3], {"a": [1, None, 4], "b": [1, 9, 3]})


def test_per_class_metrics_and_lists():
    y, a, b = naive.data("f1_macro", 300)
    found = pf.compare(["recall_per_class", "accuracy"], y, {"a": a, "b": b}, rng=0)
    expected = [(a[y == k] == k).mean() - (b[y == k] == k).mean() for k in range(3)]
    np.testing.assert_allclose(found["recall_per_class"][PAIR].difference, expected)
    assert "a - b: 2" in str(found["recall_per_class"])
    assert json.dumps(found["recall_per_class"].to_dict(), allow_nan=False)


def test_threads_change_nothing():
    y, a, b = naive.data("mae", 3000)
    runs = [difference("mae", y, a, b, workers=w, n_resamples=999).to_dict() for w in (1, 2, 7)]
    assert runs[0] == runs[1] == runs[2]


def test_names_stay_text_in_every_export():
    found = pf.compare("mean", {"<b>x</b>|\x1b[2J": [1, 2, 4], "50%_$\\input": [2, 2, 3]})
    assert "&lt;b&gt;x&lt;/b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    assert r"\<b\>x\</b\>\|" in found.to_markdown()
    assert r"50\%\_\$\textbackslash{}input" in found.to_latex()
    assert "\x1b" not in str(found)


@pytest.mark.parametrize(
    ("metric", "options", "words"),
    [
        ("mdae", {"test": "permutation"}, "no sum over rows"),
        ("mae", {"test": "mcnemar"}, "right-or-wrong"),
        ("spearman", {"test": "t"}, "score per item"),
        ("mae", {"test": "wilcoxon_per_class"}, "no classes"),
        ("mae", {"test": "wilcoxon", "paired": False}, "needs pairs"),
        ("mae", {"test": "t", "cluster": [1, 1, 2]}, "independent"),
        ("mae", {"against": "A"}, "Did you mean 'a'"),
        ("mae", {"correction": "sidak"}, "correction is 'sidak'"),
    ],
)
def test_impossible_requests_are_explained(metric, options, words):
    with pytest.raises(ValueError, match=words):
        pf.compare(metric, [1, 2, 3], {"a": [2, 5, 3], "b": [1, 2, 7]}, **options)


def test_pairs_need_one_truth():
    with pytest.raises(ValueError, match=r"different y_true.*paired=False"):
        pf.compare("f1_macro", {"a": ([0, 1, 2], [0, 1, 2]), "b": ([0, 1, 1], [0, 1, 1])})
    assert pf.compare("mae", {"a": ([0, 1], [1, 1]), "b": ([0, 1], [0, 1])})[PAIR].difference == 0.5


def test_a_result_says_which_hypothesis_was_tested():
    y, a, b = naive.data("f1_macro", 100)
    assert "not the mean" in difference("f1_macro", y, a, b, test="mcnemar").notes[-1]
    assert not difference("accuracy", y, a, b, test="mcnemar").notes
    one_sided = pf.compare("accuracy", y, {"a": a, "b": b}, alternative="greater")
    assert (one_sided["a", "b"].alternative, one_sided["b", "a"].alternative) == ("greater", "less")
