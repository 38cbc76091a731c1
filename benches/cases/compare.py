"""Comparisons of systems. We also find every interval, where the peers find only the p-values.

The peers permute, and we use the default test, whose p-value is near theirs on so many rows.
"""

from functools import partial
from importlib import import_module
from itertools import combinations

import numpy as np

import puma_fast as pf
from benches.case import Case, Peer
from benches.cases.core import MILLION, K, f1_of_tables, labels, sklearn_f1, table_by_hand

FOUR = ["f1_macro", "f1_weighted", "accuracy", "mcc"]


def estimating_systems(rng, rows):
    truth = rng.normal(size=rows)
    return truth, *(truth + rng.normal(size=(2, rows)))


def check_test(answer, expected, resamples):
    """The difference exactly, and the p-value within 4.5 of its largest Monte Carlo errors."""
    np.testing.assert_allclose(answer[0], expected[0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(answer[1], expected[1], rtol=0, atol=4.5 / resamples**0.5 + 0.01)


def f1_test_by_hand(truth, a, b):
    counts = np.bincount((truth * K + a) * K + b, minlength=K**3).reshape(K, K, K)
    swapped = np.random.default_rng(0).binomial(counts, 0.5, (40_000, K, K, K))
    mixed = counts - swapped + swapped.swapaxes(-1, -2)
    null = (f1_of_tables(mixed.sum(-1)) - f1_of_tables(mixed.sum(-2))).mean(-1)
    gap = (f1_of_tables(table_by_hand(truth, a)) - f1_of_tables(table_by_hand(truth, b))).mean()
    return gap, (np.abs(null) >= abs(gap)).mean()


def error_gaps(truth, a, b):
    return (np.abs(truth - a) - np.abs(truth - b),)


def mae_test_by_theory(*data):
    (gaps,) = error_gaps(*data)
    return gaps.mean(), import_module("scipy.stats").ttest_1samp(gaps, 0).pvalue


def our_test(metric, truth, a, b, **options):
    found = pf.compare(metric, truth, {"a": a, "b": b}, rng=0, progress=False, **options)["a", "b"]
    return found.difference, found.pvalue


def scipy_test(statistic, *data, n_resamples, vectorized=False):
    options = {"permutation_type": "samples", "vectorized": vectorized, "batch": 1, "rng": 0}
    found = import_module("scipy.stats").permutation_test(
        data, statistic, n_resamples=n_resamples, **options
    )
    return found.statistic, found.pvalue


def scipy_with_sklearn(score, truth, a, b, n_resamples):
    return scipy_test(lambda a, b: score(truth, a) - score(truth, b), a, b, n_resamples=n_resamples)


def four_scores():
    metrics = import_module("sklearn.metrics")
    weighted = partial(metrics.f1_score, average="weighted")
    return sklearn_f1, weighted, metrics.accuracy_score, metrics.matthews_corrcoef


def our_table(truth, *systems, **options):
    named = {str(number): answers for number, answers in enumerate(systems)}
    found = pf.compare(FOUR, truth, named, rng=0, progress=False, **options)
    return [d.difference for comparison in found.values() for d in comparison.differences]


def scipy_table(truth, *systems, n_resamples):
    pairs = list(combinations(systems, 2))
    return [scipy_with_sklearn(f, truth, *p, n_resamples)[0] for f in four_scores() for p in pairs]


def differences(truth, *systems):
    return [f(truth, a) - f(truth, b) for f in four_scores() for a, b in combinations(systems, 2)]


def scipy_wilcoxon(x, y):
    return tuple(import_module("scipy.stats").wilcoxon(x, y))


CASES = [
    Case(
        "compare_f1",
        "Compare two systems, macro-F1",
        rows=MILLION,
        resamples=9999,
        inputs=partial(labels, systems=2),
        ours=partial(our_test, "f1_macro"),
        expected=f1_test_by_hand,
        check=check_test,
        peers=(
            Peer(
                "scipy + scikit-learn",
                partial(scipy_with_sklearn, sklearn_f1),
                must=10_000,
                scaled_from=(1, 5),
            ),
        ),
        # Two words for each of the cells: one to resample it, and one to swap it.
        random_bits=lambda rows: 2 * 64 * K**3,
    ),
    Case(
        "compare_mae",
        "Compare two systems, MAE",
        rows=MILLION,
        resamples=999,
        inputs=estimating_systems,
        ours=partial(our_test, "mae"),
        expected=mae_test_by_theory,
        check=check_test,
        peers=(
            Peer(
                "scipy",
                partial(scipy_test, np.mean, vectorized=True),
                must=20,
                scaled_from=(1, 3),
                prepare=error_gaps,
            ),
        ),
        random_bits=lambda rows: 11 * rows,
    ),
    Case(
        "compare_table",
        "Compare six systems, four metrics",
        rows=500,
        resamples=9999,
        inputs=partial(labels, systems=6),
        ours=our_table,
        expected=differences,
        check=lambda answer, expected, _: np.testing.assert_allclose(answer, expected, atol=1e-12),
        peers=(Peer("scipy + scikit-learn", scipy_table, must=100, scaled_from=(1, 5)),),
        random_bits=lambda rows: 11 * rows,
    ),
    Case(
        "wilcoxon",
        "Wilcoxon",
        rows=MILLION,
        inputs=lambda rng, rows: tuple(rng.normal(size=(2, rows))),
        ours=lambda x, y: tuple(pf.wilcoxon(x, y)),
        expected=scipy_wilcoxon,
        # Two differences may be equal within rounding, which moves W by a half.
        check=lambda answer, expected, _: np.testing.assert_allclose(answer, expected, rtol=1e-7),
        peers=(Peer("scipy", scipy_wilcoxon, must=3),),
        sorts=True,
    ),
]
