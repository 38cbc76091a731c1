"""Log loss and top-k accuracy, against scikit-learn."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import puma_fast as pf


def synthetic(seed, classes, rows=300):
    rng = np.random.default_rng(seed)
    truth = np.array([f"c{k:03}" for k in range(classes)])[rng.permutation(rows) % classes]
    return truth, rng.dirichlet(np.ones(classes), rows), rng.random(rows) if seed % 2 else None


@pytest.mark.parametrize("classes", [2, 3, 260])
@pytest.mark.parametrize("seed", range(2))
def test_log_loss_equals_scikit_learns(seed, classes):
    truth, table, weights = synthetic(seed, classes)
    expected = pytest.approx(metrics.log_loss(truth, table, sample_weight=weights), rel=1e-12)
    assert pf.score("log_loss", truth, table, sample_weight=weights) == expected
    backward = {"labels": sorted(set(truth), reverse=True), "sample_weight": weights}
    assert pf.score("log_loss", truth, table[:, ::-1], **backward) == expected
    found = pf.score("log_loss", truth, table[:, 0], pos_label="c000", sample_weight=weights)
    against_the_rest = metrics.log_loss(truth == "c000", table[:, 0], sample_weight=weights)
    assert found == pytest.approx(against_the_rest, rel=1e-12)


@pytest.mark.parametrize("chances", [[0, 1, 0.5, 1], [[1, 0], [0, 1], [0.5, 0.5], [0, 1]]])
def test_a_probability_of_zero_is_clipped_with_a_warning(chances):
    with pytest.warns(UserWarning, match="probability of 0, or nearly, in 2 rows"):
        found = pf.score("log_loss", [1, 0, 1, 1], chances)
    assert found == pytest.approx(metrics.log_loss([1, 0, 1, 1], chances), rel=1e-12)


def test_rows_that_do_not_add_up_are_used_as_they_are():
    with pytest.warns(UserWarning, match="do not add up to 1 in 40 rows"):
        found = pf.score("log_loss", [0, 1] * 40, [[0.5, 0.5], [0.1, 0.25]] * 40)
    assert found == pytest.approx(math.log(8) / 2)


@pytest.mark.parametrize("digits", [1, 15])
@pytest.mark.parametrize(("classes", "k"), [(3, 1), (3, 2), (8, 5), (260, 258)])
@pytest.mark.parametrize("seed", range(2))
def test_top_k_equals_scikit_learns_with_and_without_ties(seed, classes, k, digits):
    truth, table, weights = synthetic(seed, classes)
    scores = np.log(table).round(digits)
    expected = metrics.top_k_accuracy_score(truth, scores, k=k, sample_weight=weights)
    found = pf.score("top_k_accuracy", truth, scores, k=k, sample_weight=weights)
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shift", [0, 0.5])
def test_top_one_of_a_single_column_equals_scikit_learns(shift):
    truth, table, _ = synthetic(0, 2)
    scores = table[:, 1].round(1) - shift
    expected = metrics.top_k_accuracy_score(truth, scores, k=1)
    assert pf.score("top_k_accuracy", truth, scores, k=1) == pytest.approx(expected, rel=1e-12)


def test_top_k_is_a_proportion_that_counts_its_ties_and_failures():
    scores = [[1, 1, 0], [1, 1, 0], [0, 0, 1], [9, None, 0]] * 10
    found = pf.bootstrap("top_k_accuracy", [0, 1, 2, 0] * 10, scores, k=1, missing="wrong")
    assert (found.estimate, found.method) == (0.5, "Wilson")
    assert "A tie decides 20 rows; the later column ranks first." in found.notes
    expected = stats.binomtest(20, 40).proportion_ci(method="wilson")
    assert found.confidence_interval == pytest.approx(expected)


def test_a_k_that_takes_in_every_class_warns():
    with pytest.warns(pf.UndefinedMetricWarning, match="pass k=1 or less"):
        assert pf.score("top_k_accuracy", [0, 1], [[0, 1], [1, 0]]) == 1


def test_tests_of_the_items():
    truth, a, _ = synthetic(0, 4)
    systems, own = {"a": a, "b": synthetic(2, 4)[1]}, truth[:, None] == np.unique(truth)
    found = pf.compare("log_loss", truth, systems, test="t", n_resamples=99)["a", "b"]
    losses = [-np.log(table[own]) for table in systems.values()]
    assert found.pvalue == pytest.approx(stats.ttest_rel(*losses).pvalue)
    found = pf.compare("top_k_accuracy", truth, systems, test="mcnemar", n_resamples=99)["a", "b"]
    x, y = (table[own] >= np.sort(table)[:, -2] for table in systems.values())
    assert found.pvalue == pytest.approx(stats.binomtest((x & ~y).sum(), (x != y).sum()).pvalue)


@pytest.mark.parametrize(
    ("metric", "truth", "scores", "options", "message"),
    [
        ("log_loss", [0, 1], [0.2, 1.5], {}, "1.5 at row 1; log_loss needs probabilities"),
        ("log_loss", [0, 1, 2], [0.2, 0.5, 0.1], {}, "give each class a column"),
        ("log_loss", [0, 1], [0.2, None], {"missing": "wrong"}, "log_loss has no way"),
        ("log_loss", [0, 1], [[0.2, 0.3, 0.5]] * 2, {}, "3 columns"),
        ("top_k_accuracy", [0, 1, 2], [0.2, 0.5, 0.1], {}, "a column per class"),
        ("top_k_accuracy", [1, 1], [0.2, 0.9], {"k": 1}, "two classes, not 1"),
        ("top_k_accuracy", [0, 1, 2], np.eye(3), {"k": 0}, "k is 0"),
    ],
)
def test_bad_input(metric, truth, scores, options, message):
    with pytest.raises(ValueError, match=message):
        pf.score(metric, truth, scores, **options)
