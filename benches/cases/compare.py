"""Default comparisons of classifiers, and Wilcoxon's test."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import special, stats
from sklearn import metrics

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Case, Peer
from benches.cases import by_hand
from benches.cases.data import K, labels

FOUR = {
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "f1_weighted": partial(metrics.f1_score, average="weighted"),
    "accuracy": metrics.accuracy_score,
    "mcc": metrics.matthews_corrcoef,
}
P_VALUES_ONLY = "p-values only"


def our_comparison(metric, truth, *systems, n_resamples):
    named = dict(zip("abcdef", systems, strict=False))
    return pf.compare(metric, truth, named, n_resamples=n_resamples, rng=0, progress=False)


def f1_test_by_hand(truth, a, b, n_resamples=40_000):
    counts = np.bincount((truth * K + a) * K + b, minlength=K**3).reshape(K, K, K)
    swapped = np.random.default_rng(n_resamples).binomial(counts, 0.5, (n_resamples, K, K, K))
    mixed = np.concatenate([[counts], counts - swapped + swapped.swapaxes(-1, -2)])
    gaps = (by_hand.f1_of_tables(mixed.sum(-1)) - by_hand.f1_of_tables(mixed.sum(-2))).mean(-1)
    return gaps[0], np.mean(np.abs(gaps) >= abs(gaps[0]))


def check_test(found, expected, resamples):
    """The difference exactly, and the p-value within 4.5 of its largest Monte Carlo errors."""
    if isinstance(found, pf.Comparison):
        found = found["a", "b"].difference, found["a", "b"].pvalue
    np.testing.assert_allclose(found[0], expected[0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(found[1], expected[1], rtol=0, atol=4.5 / resamples**0.5 + 0.01)


def four_of_tables(tables):
    """The tables are on the first two axes, so that each sum runs along the resamples."""
    hits, true, given = np.einsum("ii...->i...", tables), tables.sum(1), tables.sum(0)
    n, f1 = true.sum(0), 2 * hits / (true + given)
    spread = (n**2 - (true**2).sum(0)) * (n**2 - (given**2).sum(0))
    mcc = (n * hits.sum(0) - (true * given).sum(0)) / np.sqrt(spread)
    return np.array([f1.mean(0), (f1 * true).sum(0) / n, hits.sum(0) / n, mcc])


def table_by_hand(truth, *systems, n_resamples):
    matrix = np.hstack([np.eye(K * K, dtype=np.float32)[truth * K + own] for own in systems])
    # The first column swaps nothing, and so gives the observed differences.
    swapped = np.vstack([0 * matrix[0], by_hand.swapped_totals(matrix, n_resamples)])
    swapped = swapped.T.astype(float, order="C").reshape(len(systems), K, K, -1)
    kept = matrix.sum(0).reshape(len(systems), K, K, 1) - swapped
    gaps = np.stack(
        [
            four_of_tables(kept[a] + swapped[b]) - four_of_tables(kept[b] + swapped[a])
            for a, b in combinations(range(len(systems)), 2)
        ],
        axis=1,
    )
    return gaps[..., 0].ravel(), np.mean(np.abs(gaps) >= np.abs(gaps[..., :1]), axis=-1)


def differences(truth, *systems):
    found = [[score(truth, own) for own in systems] for score in FOUR.values()]
    return [a - b for own in found for a, b in combinations(own, 2)]


def check_differences(found, expected, _):
    if isinstance(found, dict):
        found = ([pair.difference for comparison in found.values() for pair in comparison],)
    np.testing.assert_allclose(found[0], expected, atol=1e-12)


def wilcoxon_by_hand(x, y):
    gaps, n = x - y, len(x)
    plus = np.flatnonzero((gaps > 0)[np.abs(gaps).argsort()]).sum() + np.count_nonzero(gaps > 0)
    least, mean = min(plus, n * (n + 1) / 2 - plus), n * (n + 1) / 4
    return least, 2 * special.ndtr((least - mean) / np.sqrt(mean * (2 * n + 1) / 6))


CASES = [
    Case(
        "compare_f1",
        "Default comparison of two macro-F1s",
        MILLION,
        partial(labels, systems=2),
        partial(our_comparison, "f1_macro"),
        f1_test_by_hand,
        (Peer(BY_HAND, f1_test_by_hand, P_VALUES_ONLY),),
        9999,
        check_test,
    ),
    Case(
        "compare_table",
        "Default comparison of six systems on four metrics",
        500,
        partial(labels, systems=6),
        partial(our_comparison, list(FOUR)),
        differences,
        (Peer(BY_HAND, table_by_hand, P_VALUES_ONLY),),
        9999,
        check_differences,
    ),
    Case(
        "wilcoxon",
        "Wilcoxon's test",
        MILLION,
        lambda rng, rows: tuple(rng.normal(size=(2, rows))),
        pf.wilcoxon,
        stats.wilcoxon,
        (Peer("scipy", stats.wilcoxon, must=3), Peer(BY_HAND, wilcoxon_by_hand)),
        # Two differences may be equal within rounding, which moves W by a half.
        check=lambda found, expected, _: np.testing.assert_allclose([*found], [*expected], 1e-7),
    ),
]
