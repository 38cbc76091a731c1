"""The first-order forms of the ranks reducers, against derivatives of other implementations."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import puma_fast as pf
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import Concordance, Curves, RankProducts, rank
from puma_fast._kernels.threads import using_threads
from puma_fast._metrics.regression import correlation
from puma_fast._metrics.scores import areas


def signs(values):
    return np.sign(values[:, None] - values)


def spearman(x, y, weights):
    covariance = np.cov(signs(x) @ weights, signs(y) @ weights, aweights=weights, ddof=0)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def kendall(x, y, weights):
    xy, xx, yy = (weights @ (signs(a) * signs(b)) @ weights for a, b in [(x, y), (x, x), (y, y)])
    return xy / np.sqrt(xx * yy)


def one_vs_rest(x, y, weights):
    curves = [(x > 0.5, y), (x <= 0.5, -y), (x > -0.5, x + y)]
    return np.mean([metrics.roc_auc_score(*curve, sample_weight=weights) for curve in curves])


# Each has a reducer of x and y, a formula of its totals, and an oracle.
CASES = {
    "roc_auc": (
        lambda x, y: Curves([rank(y)], [x > 0.5]),
        lambda totals: areas(totals)[:, 0],
        lambda x, y, weights: metrics.roc_auc_score(x > 0.5, y, sample_weight=weights),
    ),
    "roc_auc_ovr": (
        lambda x, y: Curves([rank(y), rank(-y), rank(x + y)], [x > 0.5, x <= 0.5, x > -0.5]),
        lambda totals: areas(totals).mean(axis=1),
        one_vs_rest,
    ),
    "average_precision": (
        lambda x, y: Curves([rank(y)], [x > -0.5], share=True),
        lambda totals: totals[:, 2] / totals[:, 0],
        lambda x, y, weights: metrics.average_precision_score(x > -0.5, y, sample_weight=weights),
    ),
    "spearman": (lambda x, y: RankProducts(rank(x), rank(y)), correlation, spearman),
    "kendall": (lambda x, y: Concordance(rank(x), rank(y)), correlation, kendall),
}
every_metric = pytest.mark.parametrize("metric", CASES)


def data(cells, decimals=12):
    rng = np.random.default_rng(cells)
    x = rng.normal(size=cells)
    return x.round(decimals), (x + rng.normal(size=cells)).round(decimals)


def design_of(kind, cells):
    rng = np.random.default_rng(1)
    counts = rng.integers(1, 5, cells) if "counts" in kind else None
    weights = rng.lognormal(size=cells) * (rng.random(cells) < 0.8) if "weights" in kind else None
    return Design(cells, cells if counts is None else int(counts.sum()), counts, weights)


def first_order(linear, weights):
    sums = [weights @ column for column in linear.columns]
    return linear.totals(np.column_stack([*sums, weights.sum(axis=1)]))


def test_the_weighted_oracles_agree_with_scipy_on_repeated_rows():
    (x, y), counts = data(30, 0), design_of("counts", 30).counts
    repeated = x.repeat(counts), y.repeat(counts)
    assert spearman(x, y, counts) == pytest.approx(stats.spearmanr(*repeated).statistic)
    assert kendall(x, y, counts) == pytest.approx(stats.kendalltau(*repeated).statistic)


@every_metric
@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("kind", ["plain", "counts", "weights", "counts and weights"])
def test_the_score_and_its_derivatives_are_exact(metric, decimals, kind):
    (build, formula, oracle), (x, y) = CASES[metric], data(40, decimals)
    design = design_of(kind, 40)
    linear, weights = build(x, y).linearised(design), design.cell_weights()
    assert formula(first_order(linear, weights[None])) == pytest.approx(oracle(x, y, weights))
    # A wrong derivative for any one cell shows in a random direction.
    for step in 1e-5 * weights * np.random.default_rng(2).normal(size=(2, 40)):
        up, down = formula(first_order(linear, np.array([weights + step, weights - step])))
        expected = oracle(x, y, weights + step) - oracle(x, y, weights - step)
        assert up - down == pytest.approx(expected, rel=1e-6, abs=1e-14)


@every_metric
@pytest.mark.parametrize("decimals", [1, 4, 12])
@pytest.mark.parametrize("kind", ["plain", "weights"])
def test_large_resamples_are_close_on_any_number_of_threads(metric, decimals, kind):
    cells, (build, formula, _) = 70_000, CASES[metric]
    reducer, design = build(*data(cells, decimals)), design_of(kind, cells)
    with using_threads(1):
        alone = reducer.linearised(design)
    with using_threads(3):
        linear = reducer.linearised(design)
    np.testing.assert_array_equal(linear.columns, alone.columns)
    weights = np.random.default_rng(3).poisson(size=(8, cells)) * design.cell_weights()
    exact = formula(reducer.totals(weights))
    assert np.abs(formula(first_order(linear, weights)) - exact).max() < 0.05 * exact.std()


@every_metric
def test_an_undefined_score_has_no_first_order_form(metric):
    reducer = CASES[metric][0](np.full(9, -1.0), np.arange(9.0))
    assert reducer.linearised(Design(9, 9)) is None


@pytest.mark.parametrize("rare", [True, False])
def test_a_resample_without_the_rare_class_is_undefined(rare):
    marked = (np.arange(40) < 2) == rare
    linear = Curves([rank(data(40)[1])], [marked]).linearised(Design(40, 40))
    with np.errstate(invalid="ignore"):
        assert np.isnan(areas(first_order(linear, 0.1 * (marked != rare)[None])))


def test_a_weightless_top_score_has_a_finite_influence():
    design = Design(4, 4, None, np.array([1.0, 1.0, 0.0, 0.0]))
    curves = Curves([rank(np.arange(4.0))], [np.array([True, False, True, False])], share=True)
    assert np.isfinite(curves.linearised(design).columns).all()


@pytest.mark.parametrize("positives", [100, 2000, 3900])
@pytest.mark.parametrize(("gap", "decimals"), [(0, 12), (1, 0), (3, 12)])
def test_the_bound_on_an_aucs_error_holds(positives, gap, decimals):
    rng, marked, design = np.random.default_rng(0), np.arange(4000) < positives, Design(4000, 4000)
    curves = Curves([rank((rng.normal(size=4000) + gap * marked).round(decimals))], [marked])
    linear, weights = curves.linearised(design), design.sampler().counts(0, slice(0, 400))
    errors = areas(first_order(linear, weights)) - areas(curves.totals(weights))
    assert 0.5 < np.sqrt(np.mean(errors**2)) / linear.most_error < 1.1


@pytest.mark.parametrize("strata", [2, 50, 1000])
def test_the_bound_holds_within_strata_that_follow_the_scores(strata):
    x, y = data(4000)
    design = Design(4000, 4000, strata=y.argsort().argsort() * strata // 4000)
    curves = Curves([rank(y)], [x > 0])
    linear, weights = curves.linearised(design), design.sampler().counts(0, slice(0, 400))
    errors = areas(first_order(linear, weights)) - areas(curves.totals(weights))
    assert np.sqrt(np.mean(errors**2)) < linear.most_error


def test_a_resample_of_clusters_may_outgrow_32_bits():
    design = Design(3, 3, cluster=np.array([0, 0, 1]))
    assert design.weights(np.array([[2, 0]], np.uint32)).dtype == np.uint32
    assert design.weights(np.array([[2**30, 0]], np.uint32)).dtype == np.float64


def outlying_weight(rows):
    return {"sample_weight": np.where(np.arange(rows) == 0, 150.0, 1.0)}


@pytest.mark.parametrize(
    ("design", "resamples"),
    [
        (lambda rows: {}, 0),
        (lambda rows: {"strata": np.arange(rows) % 3}, 0),
        (lambda rows: {"cluster": np.arange(rows) // 2}, 2),
        (outlying_weight, 8),
    ],
)
def test_a_large_sample_is_checked_as_far_as_it_needs(design, resamples, monkeypatch):
    (x, y), checked, totals = data(500_000), [], Curves.totals

    def counted(self, weights):
        checked.append(len(weights))
        return totals(self, weights)

    monkeypatch.setattr(Curves, "totals", counted)
    assert not pf.bootstrap("roc_auc", x > 0, y, n_resamples=99, rng=0, **design(len(x))).exact
    assert sum(checked) == 1 + resamples
