"""The metrics of predicted labels, against scikit-learn and hand-worked cases."""

import unicodedata

import numpy as np
import pytest
from sklearn import metrics as sk

import puma_fast as pf

pytestmark = pytest.mark.filterwarnings("error::puma_fast.UndefinedMetricWarning")

AVERAGES = {"macro": "macro", "micro": "micro", "weighted": "weighted", "per_class": None}
NAMES = np.array(["bug", "feature", "question", "ошибка", "文档", "a much longer label", "x"])


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-12, nan_ok=True)


def synthetic(seed, weighted, k=None):
    """Labels in which every class is both true and predicted at least once."""
    rng = np.random.default_rng(seed)
    k = k or int(rng.integers(2, 8))
    n = int(rng.choice([k + 3, 50, 1025, 3000]))
    y = rng.choice(k, n, p=rng.dirichlet(np.ones(k)))
    p = np.where(rng.random(n) < rng.random(), y, rng.integers(0, k, n))
    y[:k], p[:k] = np.arange(k), rng.permutation(k)
    return y, p, rng.exponential(size=n) if weighted else None


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weighted(request):
    return request.param


@pytest.mark.parametrize("seed", range(6))
def test_multiclass_metrics_match_scikit_learn(seed, weighted):
    y, p, w = synthetic(seed, weighted)
    if seed % 2:
        y, p = NAMES[y], NAMES[p]
    expected = {
        "accuracy": sk.accuracy_score(y, p, sample_weight=w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, p, sample_weight=w),
        "mcc": sk.matthews_corrcoef(y, p, sample_weight=w),
        "cohen_kappa": sk.cohen_kappa_score(y, p, sample_weight=w),
    }
    for suffix, average in AVERAGES.items():
        precision, recall, fbeta, _ = sk.precision_recall_fscore_support(
            y, p, beta=0.7, average=average, sample_weight=w
        )
        expected[f"precision_{suffix}"] = precision
        expected[f"recall_{suffix}"] = recall
        expected[f"fbeta_{suffix}"] = fbeta
        expected[f"f1_{suffix}"] = sk.f1_score(y, p, average=average, sample_weight=w)
    precision, recall = expected["precision_macro"], expected["recall_macro"]
    expected["f1_of_means"] = 2 * precision * recall / (precision + recall)

    together = pf.score(list(expected), y, p, beta=0.7, sample_weight=w)
    assert list(together) == list(expected)
    for name, value in expected.items():
        options = {"beta": 0.7} if name.startswith("fbeta") else {}
        assert together[name] == close(value), name
        assert pf.score(name, y, p, sample_weight=w, **options) == close(value), name


@pytest.mark.parametrize("seed", range(4))
def test_binary_metrics_match_scikit_learn(seed, weighted):
    y, p, w = synthetic(seed, weighted, k=2)
    precision, recall, fbeta, _ = sk.precision_recall_fscore_support(
        y, p, beta=2, average="binary", sample_weight=w
    )
    f1 = sk.f1_score(y, p, sample_weight=w)
    expected = {"precision": precision, "recall": recall, "f1": f1, "fbeta": fbeta}
    for truth, guess in [(y, p), (y == 1, p == 1), (2 * y - 1, 2 * p - 1)]:
        assert pf.score(list(expected), truth, guess, beta=2, sample_weight=w) == close(expected)


def test_pos_label_is_one_class_against_the_rest(weighted):
    y, p, w = synthetic(0, weighted, k=4)
    for label in range(4):
        score = pf.score("f1", NAMES[y], NAMES[p], pos_label=NAMES[label], sample_weight=w)
        assert score == close(sk.f1_score(y == label, p == label, sample_weight=w))


@pytest.mark.parametrize("y", [[1, 2, 1, 2], ["a", "b", "a", "b"], [0, 1, 2, 1]])
def test_the_positive_label_is_never_guessed(y):
    with pytest.raises(ValueError, match="pos_label"):
        pf.score("f1", y, y)


def test_an_unknown_positive_label_is_an_error():
    with pytest.raises(ValueError, match=r"pos_label.*Bug"):
        pf.score("f1", ["bug", "task"], ["bug", "task"], pos_label="Bug")


@pytest.mark.parametrize("seed", range(4))
def test_stray_predictions_are_misses(seed, weighted):
    y, p, w = synthetic(seed, weighted)
    classes = np.unique(y)
    p[len(classes) :: 3] = 100 + np.arange(len(p[len(classes) :: 3])) % 4
    for suffix, average in AVERAGES.items():
        expected = sk.precision_recall_fscore_support(
            y, p, labels=classes, average=average, sample_weight=w
        )
        for name, value in zip(["precision", "recall", "f1"], expected[:3], strict=True):
            assert pf.score(f"{name}_{suffix}", y, p, sample_weight=w) == close(value)
    lumped = np.minimum(p, 100)
    for name, peer in [
        ("accuracy", sk.accuracy_score),
        ("mcc", sk.matthews_corrcoef),
        ("cohen_kappa", sk.cohen_kappa_score),
    ]:
        assert pf.score(name, y, p, sample_weight=w) == close(peer(y, lumped, sample_weight=w))


def test_labels_choose_and_order_the_classes(weighted):
    y, p, w = synthetic(1, weighted, k=5)
    for labels in [[4, 2, 0, 1, 3], [3, 1]]:
        for suffix, average in AVERAGES.items():
            expected = sk.f1_score(y, p, labels=labels, average=average, sample_weight=w)
            score = pf.score(f"f1_{suffix}", y, p, labels=labels, sample_weight=w)
            assert score == close(expected)


def test_the_two_definitions_of_macro_f1():
    y, p = [0, 0, 0, 1], [0, 1, 1, 1]
    assert pf.score("f1_macro", y, p) == close(0.5)
    assert pf.score("f1_of_means", y, p) == close(2 / 3)
    assert pf.score("fbeta", y, p, beta=2) == close(5 / 7)


def test_a_label_found_only_in_predictions():
    y, p = list("aabbc"), list("aabxc")
    assert pf.score("f1_macro", y, p) == close(8 / 9)
    assert pf.score("f1_micro", y, p) == close(8 / 9)
    assert pf.score("accuracy", y, p) == close(0.8)
    result = pf.bootstrap("f1_macro", y * 10, p * 10, rng=0)
    assert list(result.labels) == ["a", "b", "c"]
    assert any("10" in note and "x" in note for note in result.notes)


def test_a_declared_class_without_rows():
    y = [0, 1, 1]
    with pytest.warns(pf.UndefinedMetricWarning, match="2"):
        assert pf.score("f1_macro", y, y, labels=[0, 1, 2]) == 1
    assert pf.score("f1_macro", y, y, labels=[0, 1, 2], zero_division=0) == close(2 / 3)
    assert pf.score("f1_macro", y, y, labels=[0, 1, 2], zero_division=1) == 1


@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
def test_zero_division_follows_scikit_learn(zero_division):
    # Class 2 is never predicted, 3 is never true, and 4 is neither.
    y, p = [0, 0, 1, 1, 2, 2], [0, 1, 1, 3, 0, 1]
    options = {"labels": [0, 1, 2, 3, 4], "zero_division": zero_division}
    for suffix, average in AVERAGES.items():
        expected = sk.precision_recall_fscore_support(y, p, average=average, **options)
        for name, value in zip(["precision", "recall", "f1"], expected[:3], strict=True):
            assert pf.score(f"{name}_{suffix}", y, p, **options) == close(value), (name, suffix)


@pytest.mark.parametrize("p", [[0, 0, 1], [0, 0, 0]])
@pytest.mark.parametrize("options", [{}, {"zero_division": 1}, {"zero_division": np.nan}])
def test_f1_without_a_hit_is_zero(p, options):
    assert pf.score("f1", [1, 1, 0], p, **options) == 0


def test_precision_of_a_class_that_is_never_predicted():
    y, p = [1, 1, 0], [0, 0, 0]
    for name, expected in [
        ("precision", np.nan),
        ("precision_per_class", [1 / 3, np.nan]),
        ("precision_macro", 1 / 6),
        ("precision_weighted", 1 / 9),
    ]:
        with pytest.warns(pf.UndefinedMetricWarning):
            assert pf.score(name, y, p) == close(expected)


@pytest.mark.parametrize("name", ["mcc", "cohen_kappa"])
def test_agreement_on_a_single_class_is_undefined(name):
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(pf.score(name, ["a", "a"], ["a", "a"]))


@pytest.mark.parametrize("absent", [None, np.nan])
def test_missing_predictions(absent):
    y, p = ["a", "a", "b", "b"], ["a", absent, "b", "a"]
    with pytest.raises(ValueError, match=r"y_pred.*row 1.*missing="):
        pf.score("accuracy", y, p)
    assert pf.score("accuracy", y, p, missing="wrong") == close(1 / 2)
    assert pf.score("accuracy", y, p, missing="drop") == close(2 / 3)
    assert pf.score("f1_macro", y, p, missing="wrong") == close((1 / 2 + 2 / 3) / 2)
    weights = [1, 10, 2, 4]
    assert pf.score("accuracy", y, p, missing="drop", sample_weight=weights) == close(3 / 7)
    assert pf.score("accuracy", y, p, missing="wrong", sample_weight=weights) == close(3 / 17)


@pytest.mark.parametrize("missing", ["raise", "drop", "wrong"])
@pytest.mark.parametrize("absent", [None, np.nan])
def test_missing_truth_is_always_an_error(absent, missing):
    with pytest.raises(ValueError, match=r"y_true.*row 1"):
        pf.score("accuracy", ["a", absent], ["a", "a"], missing=missing)


@pytest.mark.parametrize(
    ("y", "p"), [([1, "1", "a"], ["1", 1, "a"]), ([1, 2], ["1", "2"]), (["1", "2"], [1, 2])]
)
def test_mixed_label_types_are_an_error(y, p):
    with pytest.raises(TypeError) as caught:
        pf.score("accuracy", y, p)
    assert isinstance(caught.value, ValueError)


def test_equal_numbers_of_different_types_are_one_label():
    assert pf.score("accuracy", [True, False], [1.0, 0]) == 1
    assert pf.score("accuracy", np.array([3, 200], np.uint8), np.array([3.0, 200.0])) == 1


def test_labels_are_never_used_as_indices():
    assert pf.score("f1_macro", [0, 10**12, -1], [0, 10**12, 0]) == close(5 / 9)
    ends = np.array([-(2**63), 2**63 - 1, 0])
    assert pf.score("f1_macro", ends, ends[[0, 1, 0]]) == close(5 / 9)


def test_large_integers_stay_distinct():
    assert pf.score("accuracy", [2**53, 2**53 + 1], [2**53 + 1, 2**53 + 1]) == 0.5
    unsigned = np.array([2**64 - 1, 5], np.uint64)
    assert pf.score("accuracy", unsigned, np.array([-1, 5])) == 0.5


def test_many_classes_need_no_square_table():
    # A table of 100,000 classes squared would take 80 GB.
    y = np.arange(200_000) // 2
    p = np.where(np.arange(200_000) % 2, y, (y + 1) % 100_000)
    assert pf.score("f1_macro", y, p) == close(0.5)
    result = pf.bootstrap("f1_micro", y, p, n_resamples=20, method="percentile", rng=0)
    assert result.bootstrap_distribution == pytest.approx(0.5, abs=0.01)


def test_every_reply_may_be_a_new_label():
    y = ["bug", "task"] * 50_000
    p = [label if row % 4 < 2 else f"reply {row}" for row, label in enumerate(y)]
    assert pf.score("f1_macro", y, p) == close(2 / 3)


def test_agreement_does_not_overflow_at_millions_of_rows():
    y, p, _ = synthetic(3, False, k=3)
    copies = 4_000_000 // len(y)
    scores = pf.score(["mcc", "cohen_kappa"], np.tile(y, copies), np.tile(p, copies))
    assert scores["mcc"] == close(sk.matthews_corrcoef(y, p))
    assert scores["cohen_kappa"] == close(sk.cohen_kappa_score(y, p))


@pytest.mark.parametrize("twin", [unicodedata.normalize("NFD", "café"), "Café", "café "])
def test_near_duplicates_are_flagged_and_not_merged(twin):
    with pytest.warns(UserWarning, match="caf"):
        assert pf.score("accuracy", ["café", "tea"], [twin, "tea"]) == 0.5


@pytest.mark.parametrize(
    ("metric", "options", "name"),
    [
        ("fbeta_macro", {"beta": -1}, "beta"),
        ("fbeta_macro", {"beta": np.nan}, "beta"),
        ("f1_macro", {"zero_division": 2}, "zero_division"),
        ("f1_macro", {"labels": []}, "labels"),
        ("f1_macro", {"labels": [0, 1, 1]}, "labels"),
        ("f1_macro", {"labels": ["0", "1"]}, "labels"),
        ("f1_macro", {"missing": "skip"}, "missing"),
    ],
)
def test_bad_options_are_named(metric, options, name):
    with pytest.raises(ValueError, match=name):
        pf.score(metric, [0, 1, 1], [0, 1, 0], **options)
