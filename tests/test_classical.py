"""Wilcoxon's test, the tests of normality, Cohen's d and the mean's interval."""

import csv
import re
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.diagnostic import lilliefors

import puma_fast as pf

ALTERNATIVES = ["two-sided", "less", "greater"]
ZERO_METHODS = ["wilcox", "pratt", "zsplit"]


def test_ties_and_zeros_use_the_actual_ranks():
    d = np.array([1, 1, 2, 2, 3, -1, 0, 0])
    found = pf.wilcoxon(d)
    assert (tuple(found), found.n, found.method) == ((2, 0.125), 6, "exact")
    assert (found.zstatistic, found.effect_size) == approx((1.807080, 0.737737), abs=1e-6)
    assert found.magnitude == "large"
    assert tuple(pf.wilcoxon(d, alternative="greater")) == (19, 0.0625)
    assert (pf.wilcoxon(-d).pvalue, pf.wilcoxon(-d).zstatistic) == (0.125, -found.zstatistic)


@pytest.mark.parametrize(
    ("columns", "pvalue"),
    [
        (([1] * 9 + [-1] * 3 + [2] * 2,), 301 / 8192),
        ((range(1, 61),), 2.0**-59),
        ((range(1, 501),), 2.0**-499),
        (([1] * 6 + [-1] * 6 + [0] * 30,), 1),
        (([0.1 + 0.2] * 6, [0.3] * 6), 1),
        (([0.3, 0.2, 0.8, 0.4, 0.9, 0.7], [0.2, 0.3, 0.7, 0.2, 0.6, 0.8]), 0.375),
        (([2**52 + 1] * 6, [2**52] * 6), 2.0**-5),
    ],
)
def test_known_p_values(columns, pvalue):
    assert pf.wilcoxon(*columns).pvalue == approx(pvalue, rel=1e-12, abs=0)


@pytest.mark.parametrize("method", ["auto", "exact", "asymptotic"])
@pytest.mark.parametrize("n", [5, 20, 2000])
def test_no_difference_at_all(n, method):
    found = pf.wilcoxon(np.ones(n), np.ones(n), method=method)
    assert (found.pvalue, found.notes) == (1, ["Every difference is zero, so p = 1."])


def test_five_pairs_cannot_reach_significance():
    found = pf.wilcoxon([1, 2, 3, 4, 5])
    assert found.pvalue == 0.0625
    assert "no outcome can reach 0.05" in found.notes[0]
    assert not pf.wilcoxon([1, 2, 3, 4, 5], alternative="greater").notes


@pytest.mark.parametrize(("alternative", "zero_method"), list(product(ALTERNATIVES, ZERO_METHODS)))
def test_exact_p_values_agree_with_full_enumeration(alternative, zero_method):
    for seed in range(15):
        d = np.random.default_rng(seed).integers(-3, 5, 10)
        ranked = d[d != 0] if zero_method == "wilcox" else d
        ranks = stats.rankdata(np.abs(ranked))[ranked != 0]
        null, observed = (
            np.array(list(product([0, 1], repeat=len(ranks)))) @ ranks,
            ranks @ (d[d != 0] > 0),
        )
        less, greater = (null <= observed).mean(), (null >= observed).mean()
        expected = {"less": less, "greater": greater}.get(
            alternative, min(1, 2 * min(less, greater))
        )
        assert pf.wilcoxon(d, None, zero_method, alternative=alternative).pvalue == approx(expected)


def test_500_equal_differences_give_the_sign_test():
    found = pf.wilcoxon([1] * 280 + [-1] * 220 + [0] * 99)
    assert (found.method, found.pvalue) == ("exact", approx(stats.binomtest(280, 500).pvalue))


@pytest.mark.parametrize("correction", [False, True])
@pytest.mark.parametrize(("alternative", "zero_method"), list(product(ALTERNATIVES, ZERO_METHODS)))
def test_asymptotic_reproduces_scipy(alternative, zero_method, correction):
    for n in (15, 9000):
        x, y = np.random.default_rng(n).normal(size=(2, n)).round(1)
        arguments = x, y, zero_method, correction, alternative, "asymptotic"
        assert tuple(pf.wilcoxon(*arguments)) == approx(
            tuple(stats.wilcoxon(*arguments)), rel=1e-10
        )


def test_published_p_values(shared):
    with open(shared / "story_points/five_methods/Alloy_Framework.csv") as file:
        rows = list(csv.DictReader(file))

    def errors(method):
        return [abs(float(row["y_true"]) - float(row[method])) for row in rows]

    for a, b, published in [
        ("mean_baseline", "median_baseline", 0.24918470526149716),
        ("mean_baseline", "tfidf_ridge", 0.05468224441966407),
        ("median_baseline", "tfidf_ridge", 0.7492461631027094),
        ("sbert_ridge", "median_baseline", 0.9627618611730695),
        ("sbert_ridge", "tfidf_ridge", 0.6075537352365319),
    ]:
        assert pf.wilcoxon(errors(a), errors(b), method="asymptotic").pvalue == approx(
            published, rel=1e-12
        )


def test_gaps_and_limits_are_errors():
    with pytest.raises(ValueError, match=r"y has a missing value .* row 1"):
        pf.wilcoxon([1, 2, 3], [0, None, 0])
    assert pf.wilcoxon([1, 2, 3], [0, None, 0], nan_policy="omit").n == 2
    with pytest.raises(ValueError, match="up to 1,000 non-zero pairs"):
        pf.wilcoxon(np.arange(1, 2000), method="exact")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e12), (1e-25, 0)])
def test_shapiro_at_any_scale(scale, offset):
    values = np.array([1, 2, 3, 5, 8, 13, 40]) * scale + offset
    assert tuple(pf.shapiro(values)) == approx((0.709860, 0.004745), abs=1e-6)


def test_shapiro_at_its_edges():
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.shapiro([4, 4, 4, 4]).pvalue)
    statistic, pvalue = pf.shapiro([1, 1, 7])
    assert statistic == approx(0.75)
    assert 0 <= pvalue < 1e-6
    with pytest.raises(ValueError, match="at least 3"):
        pf.shapiro([1, 2])
    with pytest.warns(UserWarning, match="unreliable"):
        pf.shapiro(np.arange(5001))


@pytest.mark.parametrize("n", [51, 120, 900])
def test_kolmogorov_smirnov_allows_for_estimated_parameters(n):
    for seed in range(25):
        values = np.random.default_rng(seed).standard_t(12, n)
        distance, pvalue = lilliefors(values)
        found = pf.normality(values).ks
        assert found.statistic == approx(distance)
        assert found.pvalue == approx(pvalue, abs=0.015 if pvalue < 0.1 else 0.06)


def test_normality_advises_a_test():
    bell = stats.norm.ppf((np.arange(1, 51) - 0.375) / 50.25)
    found = pf.normality(bell + 3, np.ones(50))
    assert (found.normal, found.recommended_test, found.ks) == (True, "t", None)
    np.testing.assert_allclose(found.qq, [bell, bell + 2])
    assert pf.normality(np.exp(bell)).recommended_test == "wilcoxon"


def test_cohens_d():
    assert pf.cohens_d([2, 4, 6, 8], [1, 2, 3]).estimate == approx(1.430194, abs=1e-6)
    assert pf.cohens_d(1e9 + np.array([1, 2, 3]), 1e9 + np.array([0, 1, 2])).estimate == 1
    paired = pf.cohens_d([2, 4, 7], [1, 2, 4], paired=True)
    assert (paired.estimate, paired.magnitude) == (2, "large")
    for x, y, options in (([1, 1], [2, 2], {}), ([0.3, 0.8], [0.2, 0.7], {"paired": True})):
        with pytest.warns(pf.UndefinedMetricWarning):
            assert np.isnan(pf.cohens_d(x, y, **options).estimate)


@pytest.mark.parametrize(("n", "shift"), [(4, 1), (30, -0.4), (10, 6), (5000, 0.1)])
def test_cohens_d_interval_inverts_the_noncentral_t(n, shift):
    x, y = np.random.default_rng(0).normal([[shift], [0]], size=(2, n))
    ends = np.array(pf.cohens_d(x, y).confidence_interval) * np.sqrt(n / 2)
    found = stats.nct.cdf(stats.ttest_ind(x, y).statistic, 2 * n - 2, ends)
    np.testing.assert_allclose(found, [0.975, 0.025], atol=1e-6)


def test_mean_ci(shared):
    assert pf.mean_ci([1, 2, 3, 5, 8]).confidence_interval == approx((0.3545, 7.2455), abs=1e-4)
    normal = pf.mean_ci([1, 2, 3, 5, 8], method="normal")
    assert normal.confidence_interval == approx((1.3677, 6.2323), abs=1e-4)
    for name, deviation in {
        "Lew": 277.332168044316,
        "Mavro": 0.000429123454003053,
        "NumAcc4": 0.1,
    }.items():
        values = np.array(
            re.findall(r"(?m)^ *(-?[\d.]+) *$", (shared / "nist_strd" / f"{name}.txt").read_text()),
            float,
        )
        assert pf.mean_ci(values).standard_deviation == approx(deviation, rel=1e-8)


@pytest.mark.parametrize(
    ("p", "word"),
    [([3, 1, 4, 5, 2], "weak"), ([3, 1, 2, 5, 4], "moderate"), ([2, 1, 3, 4, 5], "strong")],
)
def test_correlations_carry_a_word(p, word):
    y = [1, 2, 3, 4, 5]
    assert pf.spearmanr(y, p).magnitude == pf.bootstrap("spearman", y, p).magnitude == word


@pytest.mark.parametrize("mode", ["exact", "approx"])
def test_wilcoxon_takes_scipys_older_name_for_the_method(mode):
    x = [1.5, -0.2, 2.1, 3.3, 0.7, -1.1, 2.8, 4.0, 0.9, 1.3]
    assert pf.wilcoxon(x, mode=mode).pvalue == pytest.approx(stats.wilcoxon(x, mode=mode).pvalue)
    with pytest.raises(TypeError, match="pass only method"):
        pf.wilcoxon(x, method="asymptotic", mode="exact")
