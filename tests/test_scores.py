"""The metrics of scores and probabilities, against scikit-learn and naive versions."""

import numpy as np
import pytest
from sklearn import metrics as sk

import puma_fast as pf

pytestmark = pytest.mark.filterwarnings("error::puma_fast.UndefinedMetricWarning")


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-12)


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weighted(request):
    return request.param


def synthetic(seed, weighted, k):
    """Classes, their probabilities (tied for odd seeds) and weights, some of them zero."""
    rng = np.random.default_rng(seed)
    n = [12, 100, 1023, 1025, 5000, 70_000][seed]
    y = rng.integers(0, k, n)
    y[:k] = np.arange(k)
    odds = rng.integers(1, 6, (n, k)) if seed % 2 else rng.exponential(size=(n, k))
    odds[np.arange(n), y] += 1
    # The offset keeps probabilities off the edges of the calibration bins.
    odds = odds + np.sqrt(np.arange(2, k + 2)) / 97
    w = rng.exponential(size=n)
    w[k::5] = 0
    return y, odds / odds.sum(axis=1, keepdims=True), w if weighted else None


def naive_ece(hit, confidence, w, n_bins):
    w = np.ones(len(hit)) if w is None else w
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    gaps = [abs(np.sum((w * (hit - confidence))[bins == b])) for b in range(n_bins)]
    return sum(gaps) / w.sum()


@pytest.mark.parametrize("seed", range(6))
def test_binary_metrics_match_their_references(seed, weighted):
    y, probabilities, w = synthetic(seed, weighted, k=2)
    s = probabilities[:, 1]
    expected = {
        "roc_auc": sk.roc_auc_score(y, s, sample_weight=w),
        "average_precision": sk.average_precision_score(y, s, sample_weight=w),
        "brier": sk.brier_score_loss(y, s, sample_weight=w),
        "ece": naive_ece(y, s, w, 10),
    }
    assert pf.score(list(expected), y, s, sample_weight=w) == close(expected)
    named = np.array(["ok", "bug"])[y]
    assert pf.score(list(expected), named, s, pos_label="bug", sample_weight=w) == close(expected)
    assert pf.score("ece", y, s, n_bins=7, sample_weight=w) == close(naive_ece(y, s, w, 7))


@pytest.mark.parametrize("seed", range(5))
def test_multiclass_metrics_match_their_references(seed, weighted):
    y, s, w = synthetic(seed, weighted, k=3 + seed % 3)
    expected = {
        "roc_auc_ovr": sk.roc_auc_score(y, s, multi_class="ovr", sample_weight=w),
        "brier": sk.brier_score_loss(y, s, sample_weight=w),
        "ece": naive_ece(s.argmax(axis=1) == y, s.max(axis=1), w, 10),
    }
    assert pf.score(list(expected), y, s, sample_weight=w) == close(expected)
    labels = list(range(s.shape[1]))[::-1]
    assert pf.score(list(expected), y, s[:, ::-1], labels=labels, sample_weight=w) == close(
        expected
    )


def test_scores_of_any_sign_and_size(weighted):
    rng = np.random.default_rng(0)
    s = rng.normal(size=3000) * 10.0 ** rng.integers(-300, 300, 3000)
    y = rng.random(3000) < 0.3
    w = rng.random(3000) if weighted else None
    expected = sk.roc_auc_score(y, s, sample_weight=w)
    assert pf.score("roc_auc", y, s, sample_weight=w) == close(expected)


@pytest.mark.parametrize(
    ("y", "s", "expected"),
    [
        ([0, 0, 1, 1], [0.2, 0.5, 0.5, 0.9], 0.875),
        ([0, 1], [-0.0, 0.0], 0.5),
        ([0, 1, 0, 1], [40, 41, 42, 43], 0.75),
        ([0, 1], [1, 1 + 1e-12], 1),
        ([0, 1], [1, np.nextafter(1, 2)], 1),
        ([0, 1], [0, 5e-324], 1),
        ([0, 1, 1], [7, 7, 7], 0.5),
        ([-1, 1], [0.9, 0.1], 0),
    ],
)
def test_auc_keeps_scores_exact_and_counts_ties_as_half(y, s, expected):
    assert pf.score("roc_auc", y, s) == expected


def test_scores_that_differ_only_in_their_last_bits():
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 50_000, 100_000)
    y = rng.random(100_000) < steps / 50_000
    s = 1 + steps * 2.0**-52
    s[:2] = -1e300, 1e300
    assert pf.score("roc_auc", y, s) == close(sk.roc_auc_score(y, s))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "brier", "ece"])
@pytest.mark.parametrize("bad", [np.nan, None, np.inf])
def test_a_score_must_be_a_finite_number(metric, bad):
    with pytest.raises(ValueError, match=r"y_score.*row 1"):
        pf.score(metric, [0, 1, 1], [0.1, bad, 0.9])


def test_missing_scores_can_be_dropped_but_not_called_wrong():
    y, s = [0, 1, 1, 0], [0.1, None, 0.3, 0.5]
    assert pf.score("roc_auc", y, s, missing="drop") == 0.5
    with pytest.raises(ValueError, match="missing"):
        pf.score("roc_auc", y, s, missing="wrong")


@pytest.mark.parametrize("y", [[1, 1, 1], [0, 0, 0]])
def test_auc_of_one_class_is_undefined(y):
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.score("roc_auc", y, [0.1, 0.5, 0.9]))


def test_one_against_the_rest_with_an_absent_class_is_undefined():
    s = [[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.3, 0.4, 0.3]]
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.score("roc_auc_ovr", [0, 1, 1], s, labels=[0, 1, 2]))


def test_auc_asks_for_the_positive_label():
    y, s = [1, 2, 1, 2], [0.1, 0.4, 0.5, 0.9]
    with pytest.raises(ValueError, match="pos_label"):
        pf.score("roc_auc", y, s)
    assert pf.score("roc_auc", y, s, pos_label=2) == 0.75
    assert pf.score("roc_auc", y, s, pos_label=1) == 0.25
    assert pf.score("roc_auc", [1, 2, 3, 2], s, pos_label=2) == 0.75


def test_there_is_one_column_for_each_class():
    with pytest.raises(ValueError, match=r"y_score.*column"):
        pf.score("roc_auc_ovr", [0, 1, 2], [[0.5, 0.5]] * 3)
    with pytest.raises(ValueError, match="y_score"):
        pf.score("roc_auc", [0, 1, 1], [[0.5, 0.5]] * 3)


@pytest.mark.parametrize("metric", ["brier", "ece"])
@pytest.mark.parametrize("bad", [-0.1, 1.5])
def test_calibration_needs_probabilities(metric, bad):
    with pytest.raises(ValueError, match=r"y_score.*row 2"):
        pf.score(metric, [0, 1, 1], [0.1, 0.9, bad])


def test_the_edges_of_calibration_bins():
    # Bins are closed on the right, so 0.5 shares one with 0.45.
    assert pf.score("ece", [0, 1], [0.5, 0.45]) == close(0.025)
    assert pf.score("ece", [0, 1], [0.0, 1.0]) == 0
    assert pf.score("ece", [1, 0], [0.0, 1.0]) == 1
    assert pf.score("ece", [0, 1], [1.0, 0.95]) == close(0.475)


def test_auc_at_millions_of_rows():
    # Alternating classes in rising order: the j-th positive beats j negatives.
    half = 1_500_000
    rows = np.arange(2 * half)
    assert pf.score("roc_auc", rows % 2, rows) == close((half + 1) / (2 * half))
