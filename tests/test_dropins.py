"""The drop-ins against their namesakes, and each difference that docs/migrating.md lists."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import puma_fast as pf

FRACTIONS = ["precision_score", "recall_score", "f1_score", "precision_recall_fscore_support"]
ERRORS = ["mean_absolute_error", "median_absolute_error", "root_mean_squared_error"]
CORRELATIONS = ["spearmanr", "kendalltau"]
OF_LABELS = [*FRACTIONS, "accuracy_score", "confusion_matrix", "classification_report"]
ALL = [*OF_LABELS, *ERRORS, *CORRELATIONS, "fbeta_score", "roc_auc_score", "roc_curve"]
ALTERNATIVES = ["two-sided", "less", "greater"]
WORDS = np.array(["task", "bug", "ошибка", "epic", "question", "story"])


def namesake(name):
    return getattr(stats if name in CORRELATIONS else sk, name)


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(tuple(ours.values()), tuple(theirs.values()))
    elif isinstance(theirs, tuple):
        assert isinstance(ours, tuple)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert isinstance(ours, np.ndarray if np.ndim(theirs) else float)
        assert np.shape(ours) == np.shape(theirs)
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)


def check(name, *data, **options):
    """Both give the same answer, and both warn or neither does."""
    answers, warned = [], []
    for function in [getattr(pf, name), namesake(name)]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            answers.append(function(*data, **options))
        warned.append([str(warning.message) for warning in caught])
    assert_same(*answers)
    assert bool(warned[0]) == bool(warned[1]), warned


def synthetic(seed, k):
    """Labels and weights. The short samples leave classes out of one side or both."""
    rng = np.random.default_rng(seed)
    n = [7, 9, 200, 3000][seed % 4]
    y = rng.integers(0, k, n)
    p = np.where(rng.random(n) < 0.5, y, rng.integers(0, k, n))
    y[:2] = p[:2] = 0, 1
    return y, p, [None, rng.random(n), rng.integers(1, 4, n)][seed % 3]


@pytest.mark.parametrize("name", ALL)
def test_signatures_match(name):
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert parameters(getattr(pf, name)) == parameters(namesake(name))


@pytest.mark.parametrize("seed", range(6))
def test_confusion_matrix_and_accuracy(seed):
    y, p, w = synthetic(seed, 6)
    for names in [np.arange(6), WORDS, np.array([5, -3, 10**12, 0, 7, 8])]:
        data = names[y], names[p]
        for labels in [None, names[[4, 0, 1]], names[::-1]]:
            for normalize in [None, "true", "pred", "all"]:
                check(
                    "confusion_matrix", *data, labels=labels, sample_weight=w, normalize=normalize
                )
        check("accuracy_score", *data, sample_weight=w)
        check("accuracy_score", *data, sample_weight=w, normalize=False)


def test_confusion_matrix_of_one_label_or_of_many():
    check("confusion_matrix", [1, 1], [1, 1])
    check("confusion_matrix", [True, False], [True, True])
    check("confusion_matrix", *np.random.default_rng(0).integers(0, 700, (2, 100_000)))
    replies = [f"reply {row}" for row in range(200_000)]
    matrix = pf.confusion_matrix(["a", "b"] * 100_001, ["b", "b", *replies], labels=["a", "b"])
    assert matrix.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted"])
def test_precision_recall_and_f(seed, average):
    y, p, w = synthetic(seed, 5)
    options = {"average": average, "sample_weight": w}
    for name in FRACTIONS:
        check(name, WORDS[y], WORDS[p], **options)
    for beta in [0, 0.5, np.inf]:
        check("fbeta_score", y, p, beta=beta, zero_division=0, **options)
    for zero_division in ["warn", 1, np.nan]:
        for labels in [[5, 3, 0], [5]]:
            check(FRACTIONS[-1], y, p, labels=labels, zero_division=zero_division, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", FRACTIONS)
def test_the_positive_label(name, seed):
    y, p, w = synthetic(seed, 2)
    options = {"average": "binary", "sample_weight": w}
    check(name, y, p, **options)
    check(name, y == 1, p == 1, **options)
    check(name, y + 1, p + 1, **options)
    check(name, y, p, pos_label=0, labels=[1], **options)
    check(name, WORDS[y], WORDS[p], pos_label="task", **options)
    check(name, [0, 0], [0, 0], average="binary")
    check(name, ["a"], ["a"], average="binary")
    check(name, y, p, pos_label=0, average="macro")


def test_undefined_fractions():
    for name in FRACTIONS:
        check(name, [1, 1, 0], [0, 0, 0], average="binary")
        check(name, [0, 0, 0], [1, 1, 0], average="binary")
        check(name, [0, 0], [1, 2], labels=[1, 2], average="weighted", zero_division=1)
        check(name, [0, 1, 2], [0, 1, 2], sample_weight=[1, 1, 0], average="macro")
    check(FRACTIONS[-1], [1, 1, 0], [0, 0, 0], warn_for=("recall",))


def test_macro_f1_is_over_the_union_of_labels():
    assert pf.f1_score(list("aabbc"), list("aabxc"), average="macro") == pytest.approx(2 / 3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("output_dict", [False, True])
def test_classification_report(seed, output_dict):
    y, p, w = synthetic(seed, 4)
    options = {"sample_weight": w, "output_dict": output_dict}
    check("classification_report", WORDS[y], WORDS[p], **options)
    check("classification_report", y == 1, p == 1, digits=4, **options)
    check("classification_report", y * 1.0, p * 1.0, **options)
    check("classification_report", y, p, labels=[4, 3, 2, 1, 0], zero_division=np.nan, **options)
    names = ["a name longer than the others", "{b}"]
    check("classification_report", y, p, labels=[1, 0], target_names=names, **options)


@pytest.mark.parametrize("seed", range(8))
def test_binary_roc(seed):
    y, p, w = synthetic(seed, 2)
    s = p + np.random.default_rng(seed).normal(size=len(y)).round(1 if seed % 2 else 15)
    for truth in [y, y + 1, WORDS[y]]:
        for max_fpr in [None, 0.3, 1]:
            check("roc_auc_score", truth, s, sample_weight=w, max_fpr=max_fpr)
    check("roc_curve", y, s, sample_weight=w, drop_intermediate=False)
    check("roc_curve", 2 * y - 1, s, sample_weight=None if w is None else np.floor(2 * w))
    check("roc_curve", WORDS[y + p], s, pos_label="task")


def test_roc_of_one_class():
    for y in [[0, 0, 0], [1, 1, 1]]:
        check("roc_auc_score", y, [0.1, 0.5, 0.5])
        check("roc_auc_score", y, [0.1, 0.5, 0.5], max_fpr=0.5)
        check("roc_curve", y, [0.1, 0.5, 0.5])


@pytest.mark.parametrize("seed", [2, 6, 7])
def test_multiclass_roc_auc(seed):
    y, p, w = synthetic(seed, 4)
    odds = np.random.default_rng(seed).integers(1, 9, (len(y), 4)) + 3 * np.eye(4)[p]
    data = WORDS[y], odds / odds.sum(axis=1, keepdims=True)
    for average in ["macro", "weighted", "micro", None]:
        check("roc_auc_score", *data, multi_class="ovr", average=average, sample_weight=w)
    for average in ["macro", "weighted"]:
        check("roc_auc_score", *data, multi_class="ovo", average=average)
    absent = np.minimum(y, 2), data[1]
    for scheme in ["ovr", "ovo"]:
        for average in ["macro", "weighted"]:
            check(
                "roc_auc_score", *absent, multi_class=scheme, average=average, labels=[0, 1, 2, 3]
            )


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize("shape", [(1,), (8,), (101, 1), (2000, 3)])
def test_errors(name, shape):
    rng = np.random.default_rng(shape)
    y, p = rng.normal(size=(2, *shape))
    for w in [None, rng.random(len(y)), rng.integers(1, 3, len(y))]:
        for multioutput in ["uniform_average", "raw_values"]:
            check(name, y, p, sample_weight=w, multioutput=multioutput)
    if shape[1:] == (3,):
        check(name, pd.DataFrame(y), p.tolist(), multioutput=[0.2, 0, 3])


def pairs(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = rng.normal(size=n) + rng.choice([-2, 2]) * x / np.sqrt(n)
    return x.round() if seed % 2 else x, y.round() if seed % 3 else y


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n", [10, 33, 34, 5000])
def test_correlations(seed, n):
    x, y = pairs(seed, n)
    for alternative in ALTERNATIVES:
        check("spearmanr", x, y, alternative=alternative)
        check("kendalltau", x, y, alternative=alternative)
    check("kendalltau", x, y, variant="c", method="asymptotic")


def test_kendall_p_values_far_in_the_tail():
    one_swap = [1, 0, *range(2, 60)]
    cases = [(one_swap, "auto"), (one_swap[::-1], "auto"), (np.roll(range(60), 5), "exact")]
    for y, method in [*cases, (range(5), "auto"), (range(200), "auto")]:
        for alternative in ALTERNATIVES:
            options = {"method": method, "alternative": alternative}
            expected = stats.kendalltau(range(len(y)), y, **options).pvalue
            pvalue = pf.kendalltau(range(len(y)), y, **options).pvalue
            assert pvalue == pytest.approx(expected, rel=1e-12, abs=0)


def test_correlations_of_tables():
    a, b = np.random.default_rng(0).normal(size=(2, 30, 3))
    check("spearmanr", a)
    check("spearmanr", a[:, :2])
    check("spearmanr", a, b[:, 0])
    check("spearmanr", a.T, b.T, axis=1)
    check("spearmanr", a, b, axis=None)
    check("kendalltau", a, b)
    check("kendalltau", a[:, 0], b[:, 0], axis=0)


@pytest.mark.parametrize("name", CORRELATIONS)
def test_correlation_results_unpack_and_pickle(name):
    result = getattr(pf, name)(*pairs(0, 20))
    statistic, pvalue = pickle.loads(pickle.dumps(result))
    assert (result.statistic, result.correlation, result.pvalue) == (statistic, statistic, pvalue)


@pytest.mark.parametrize("name", CORRELATIONS)
def test_nan_policy(name):
    x, y = pairs(1, 40)
    x[3] = y[7] = np.nan
    check(name, x, y, nan_policy="omit")
    with pytest.raises(ValueError, match="row 3"):
        getattr(pf, name)(x, y, nan_policy="raise")


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("f1_score", ([0, 1, 2], [0, 1, 1]), {}, "average"),
        ("f1_score", ([0, 1], [0, 2]), {}, "average"),
        ("f1_score", (["a", "b"], ["a", "b"]), {}, "pos_label"),
        ("f1_score", ([0, 1], [0, 1]), {"average": "mean"}, "average"),
        ("f1_score", ([0, 1], [0, 1]), {"zero_division": 2}, "zero_division"),
        ("fbeta_score", ([0, 1], [0, 1]), {"beta": -1}, "beta"),
        ("accuracy_score", ([0, 1], [0.2, 0.9]), {}, "y_pred"),
        ("accuracy_score", ([0, 1], [0]), {}, "y_pred"),
        ("confusion_matrix", ([0, 1], [0, 1]), {"normalize": "rows"}, "normalize"),
        ("confusion_matrix", ([0, 1], [0, 2]), {"labels": [2]}, "labels"),
        ("confusion_matrix", ([0, 1], [0, 1]), {"labels": []}, "labels"),
        ("classification_report", ([0, 1], [0, 1]), {"target_names": ["a"]}, "target_names"),
        ("classification_report", ([0, 1], [0, 1]), {"digits": -1}, "digits"),
        ("roc_curve", ([1, 2], [0.1, 0.2]), {}, "pos_label"),
        ("roc_auc_score", ([0, 1], [0.1, np.nan]), {}, "y_score.*row 1"),
        ("roc_auc_score", ([0, 1], np.eye(2)), {}, "y_score"),
        ("roc_auc_score", ([0, 1], [0, 1]), {"max_fpr": 0}, "max_fpr"),
        ("roc_auc_score", ([0, 1, 2], np.eye(3)), {}, "multi_class"),
        ("roc_auc_score", ([0, 1, 2], [0, 1, 2]), {"multi_class": "ovr"}, "y_score"),
        ("roc_auc_score", ([0, 1, 2], np.tri(3)), {"multi_class": "ovr"}, "y_score.*row 1"),
        (
            "roc_auc_score",
            ([0, 1, 2], np.eye(3)),
            {"multi_class": "ovr", "max_fpr": 0.5},
            "max_fpr",
        ),
        ("mean_absolute_error", ([1, 2], [1, 2]), {"multioutput": "sum"}, "multioutput"),
        ("mean_absolute_error", (np.eye(2), np.eye(2)), {"multioutput": [1]}, "multioutput"),
        ("mean_absolute_error", (np.eye(2), [1, 2]), {}, "y_pred"),
        ("mean_absolute_error", ([1, 2], [1, np.nan]), {}, "y_pred.*row 1"),
        ("spearmanr", ([1, 2, 3],), {}, "two"),
        ("spearmanr", ([1, 2, 3], [1, 2]), {}, r"\bb\b"),
        ("spearmanr", ([1, 2, 3], [1, 3, 2]), {"alternative": "two_sided"}, "alternative"),
        ("spearmanr", ([1, 2, 3], [1, 3, 2]), {"nan_policy": "drop"}, "nan_policy"),
        ("kendalltau", ([1, 2, 3], [1, 3, 2]), {"variant": "a"}, "variant"),
        ("kendalltau", ([1, 2, 3], [1, 3, 2]), {"method": "fast"}, "method"),
        ("kendalltau", ([1, 2] * 5, range(10)), {"method": "exact"}, "ties"),
    ],
)
def test_input_that_both_reject(name, data, options, message):
    with pytest.raises(ValueError):
        namesake(name)(*data, **options)
    with pytest.raises(ValueError, match=message):
        getattr(pf, name)(*data, **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("accuracy_score", (["a", np.nan], ["a", np.nan]), {}, "y_true.*row 1"),
        ("accuracy_score", ([1, "1", "a"], ["1", 1, "a"]), {}, "y_true"),
        ("accuracy_score", (pd.Series([0, 1]), pd.Series([1, 0], [1, 0])), {}, "index"),
        ("accuracy_score", ([0, 1], [0, 1]), {"sample_weight": [2, -1]}, "sample_weight.*row 1"),
        ("f1_score", ([0, 1], [0, 1]), {"labels": [0, 0], "average": "macro"}, "labels"),
        ("f1_score", ([0, 1], [0, 1]), {"labels": ["0"], "average": "macro"}, "labels"),
        ("classification_report", ([0], [1]), {"labels": [0, 1], "target_names": ["a"]}, "names"),
        ("roc_curve", (["a", "b"], [0, 1]), {"pos_label": "B"}, "pos_label"),
        ("mean_absolute_error", (np.ma.array([1, 9], mask=[0, 1]), [1, 2]), {}, "y_true.*row 1"),
        ("mean_absolute_error", (np.array(["1"], object), [1]), {}, "y_true"),
        ("spearmanr", ([1, 2, np.inf], [1, 2, 3]), {}, "row 2"),
        ("kendalltau", (["a", "b", "c"], [1, 2, 3]), {}, r"\bx\b"),
        ("kendalltau", ([], []), {}, r"\bx\b"),
        ("spearmanr", ([2**53 + 1, 2, 3], [1, 2, 3]), {}, "row 0"),
        ("classification_report", (["accuracy", "b"],) * 2, {"output_dict": True}, "accuracy"),
        # Options that we lack.
        ("kendalltau", (np.eye(3), np.eye(3)), {"axis": 0}, "axis"),
        ("kendalltau", ([1, 2, 3], [1, 3, 2]), {"keepdims": True}, "keepdims"),
    ],
)
def test_input_that_only_we_reject(name, data, options, message):
    namesake(name)(*data, **options)
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(pf, name)(*data, **options)


def test_arithmetic_is_in_float64_and_does_not_overflow():
    y, p = np.array([3, 200], np.uint8), np.array([5, 100], np.uint8)
    assert pf.median_absolute_error(y, p) == 51
    assert pf.root_mean_squared_error([1e200, 1e200], [0, 0]) == pytest.approx(1e200, rel=1e-12)
    errors = np.full(1_000_000, 0.1, np.float32)
    mae = pf.mean_absolute_error(errors, 0 * errors, multioutput="raw_values")
    assert mae.dtype == np.float64
    assert mae[0] == pytest.approx(float(errors[0]), rel=1e-12)


def test_support_stays_whole_when_nothing_is_right():
    assert pf.precision_recall_fscore_support([0, 1], [1, 0])[3].dtype == np.int64


def test_the_columns_of_y_score_follow_labels_in_any_order():
    s = [[0.1, 0.3, 0.6], [0.2, 0.7, 0.1], [0.5, 0.3, 0.2]]
    assert pf.roc_auc_score([0, 1, 2], s, multi_class="ovr", labels=[2, 1, 0]) == 1


def test_fractional_labels_are_classes_if_the_truth_has_them():
    assert pf.confusion_matrix([0.5, 1, 1], [0.5, 0.5, 1]).tolist() == [[1, 0], [1, 1]]


def test_a_weighted_median_does_not_depend_on_the_scale_of_the_weights():
    assert pf.median_absolute_error(range(1000), [0] * 1000, sample_weight=[0.1] * 1000) == 499.5


def test_warnings_are_our_own():
    with pytest.warns(pf.UndefinedMetricWarning, match="predicted"):
        assert pf.fbeta_score([0, 1], [0, 0], beta=0) == 0
    with pytest.warns(pf.UndefinedMetricWarning, match="zero_division"):
        assert pf.precision_score([0, 1], [0, 0]) == 0
    with pytest.warns(UserWarning, match="Bug"):
        assert pf.accuracy_score(["bug", "task"], ["Bug", "task"]) == 0.5


@pytest.mark.parametrize("name", CORRELATIONS)
@pytest.mark.parametrize("data", [([1, 2, 3], [4, 4, 4]), ([1, 2, 3], [1, np.nan, 2]), ([1], [2])])
def test_an_undefined_correlation_always_warns(name, data):
    with pytest.warns(pf.UndefinedMetricWarning):
        assert np.isnan(getattr(pf, name)(*data)).all()


def test_a_constant_column_spoils_only_its_own_correlations():
    table = np.array([[5, 1, 2], [5, 2, 1], [5, 3, 3]])
    with pytest.warns(pf.UndefinedMetricWarning):
        rho = pf.spearmanr(table).statistic
    np.testing.assert_allclose(rho, [[np.nan] * 3, [np.nan, 1, 0.5], [np.nan, 0.5, 1]])


def test_exact_p_values_by_hand():
    assert pf.spearmanr([1, 2, 3], [2, 4, 6]) == pytest.approx((1, 1 / 3))
    assert pf.spearmanr(range(9), range(9)) == pytest.approx((1, 2 / 362_880))
    assert pf.spearmanr([1, 2], [2, 1]) == pytest.approx((-1, 1))
    assert pf.kendalltau([1, 2, 3, 4], [2, 4, 1, 3]) == pytest.approx((0, 1))
    assert pf.kendalltau([1, 1, 2, 2], [1, 1, 2, 2], method="exact") == pytest.approx((1, 1 / 3))
    check("kendalltau", [1, 1, 2, 2], [1, 1, 2, 2], method="asymptotic")


@pytest.mark.parametrize("name", CORRELATIONS)
@pytest.mark.parametrize("seed", range(4))
def test_small_samples_get_the_permutation_p_value(name, seed):
    x, y = pairs(seed, 5)
    for alternative in ALTERNATIVES:
        expected = stats.permutation_test(
            (x,),
            lambda shuffled: namesake(name)(shuffled, y).statistic,
            permutation_type="pairings",
            alternative=alternative,
        )
        result = getattr(pf, name)(x, y, alternative=alternative)
        assert result == pytest.approx((expected.statistic, expected.pvalue), abs=1e-12)


@pytest.mark.parametrize("name", ["accuracy_score", "confusion_matrix", "classification_report"])
@pytest.mark.parametrize("odd", [[np.inf, 1, 2], np.array([1, 2, -np.inf], object)])
def test_infinity_is_no_label(name, odd):
    for columns in ((odd, [1, 2, 3]), ([1, 2, 3], odd)):
        with pytest.raises(ValueError, match=r"inf at row \d, which is no label"):
            getattr(pf, name)(*columns)
