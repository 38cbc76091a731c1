"""Exact resampling with weights, clusters, slices and several systems."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy import special, stats
from sklearn import metrics

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Case, Peer, check_answer, unchecked
from benches.cases import by_hand
from benches.cases.by_hand import TAILS
from benches.cases.core import EXACT, sklearn_f1
from benches.cases.data import K, labels
from benches.cases.defaults import clustered_f1_interval, weighted_f1_interval

CLUSTERS, SYSTEMS, SLICE_ROWS = 5000, 100, 1000


def our_exact_mae(must, aim):
    def prepare(truth, *_):
        return tuple(np.random.default_rng(1).normal(size=(2, len(truth))))

    call = partial(pf.bootstrap, "mae", **EXACT)
    settings = {"as_cost": True, "yardstick": True, "prepare": prepare, "check": unchecked}
    return Peer("our exact MAE interval", call, must=must, aim=aim, **settings)


def f1_with(keyword):
    def ours(truth, predicted, column, n_resamples):
        options = {keyword: column, "n_resamples": n_resamples, **EXACT}
        return pf.bootstrap("f1_macro", truth, predicted, **options)

    return ours


def f1_ends(totals):
    tables = np.reshape(totals, (-1, K, K)).astype(float)
    return np.quantile(by_hand.f1_of_tables(tables).mean(-1), TAILS)


def weighted_f1_by_hand(truth, predicted, weights, n_resamples):
    cells, drawn = truth * K + predicted, by_hand.counts(len(truth), n_resamples)
    return f1_ends([np.bincount(cells, weights * own, K * K) for own in drawn])


def clustered_labels(rng, rows):
    return *labels(rng, rows), rng.permutation(rows) % CLUSTERS


def clustered_f1_by_hand(truth, predicted, cluster, n_resamples):
    tables = np.bincount((cluster * K + truth) * K + predicted, minlength=CLUSTERS * K * K)
    matrix = tables.reshape(CLUSTERS, -1).astype(np.float32)
    return f1_ends(by_hand.resampled_totals(matrix, n_resamples))


def error_gaps(truth, a, b):
    return by_hand.errors(truth, a) - by_hand.errors(truth, b)


def mae_test_by_theory(*data):
    gaps = error_gaps(*data)
    return by_hand.mean_interval(gaps), stats.ttest_1samp(gaps, 0).pvalue


def mae_test_by_hand(*data, n_resamples):
    gaps = error_gaps(*data)
    signed = gaps.sum() - 2 * by_hand.swapped_totals(gaps, n_resamples)
    ends = np.quantile(by_hand.resampled_means(gaps, n_resamples), TAILS)
    return ends, np.mean(np.abs(signed) >= abs(gaps.sum()))


def check_test(found, expected, resamples):
    """The interval of the difference and the p-value, each within its Monte Carlo error."""
    if isinstance(found, pf.Comparison):
        found = found["a", "b"].confidence_interval, found["a", "b"].pvalue
    check_answer(found[0], expected[0], resamples)
    np.testing.assert_allclose(found[1], expected[1], rtol=0, atol=3 / resamples**0.5 + 0.01)


def compare_two(metric, truth, a, b, n_resamples):
    return pf.compare(metric, truth, {"a": a, "b": b}, n_resamples=n_resamples, **EXACT)


def right_answers(rng, items):
    skill, difficulty = rng.normal(0.5, 0.1, (SYSTEMS, 1)), rng.normal(size=items)
    return ((rng.random((SYSTEMS, items)) < special.expit(skill - difficulty)).astype(float),)


def leaderboard(right, n_resamples):
    systems = {f"system {number}": items for number, items in enumerate(right)}
    return pf.compare("mean", systems, n_resamples=n_resamples, exact=True, rng=0, progress=False)


def leaderboard_by_hand(right, n_resamples):
    """The totals are small whole numbers: float32 holds them, and int16 sorts by radix."""
    matrix, totals = np.ascontiguousarray(right.T, np.float32), right.sum(axis=1)
    drawn = by_hand.resampled_totals(matrix, n_resamples).T.astype(np.int16, order="C")
    signed = (totals - 2 * by_hand.swapped_totals(matrix, n_resamples)).T.astype(
        np.int16, order="C"
    )
    places, ends, pvalues = (np.array(TAILS) * (n_resamples - 1)).round().astype(int), [], []
    for a in range(SYSTEMS - 1):
        ends.append(np.sort(drawn[a] - drawn[a + 1 :], kind="stable")[:, places] / len(matrix))
        observed = np.abs(totals[a] - totals[a + 1 :, None]).astype(np.int16)
        extreme = np.count_nonzero(np.abs(signed[a] - signed[a + 1 :]) >= observed, axis=1)
        pvalues.append((extreme + 1) / (n_resamples + 1))
    return np.concatenate(ends), np.concatenate(pvalues), stats.rankdata(-totals, "min")


def leaderboard_by_theory(right):
    """Every pair's difference, its standard error, the sign test's mid-p and p, and ranks."""
    a, b = np.triu_indices(SYSTEMS, 1)
    only = right @ (1 - right).T
    wins, losses, items = only[a, b], only[b, a], right.shape[1]
    errors = np.sqrt(wins + losses - (wins - losses) ** 2 / items) / items
    tails = stats.binom.cdf(np.minimum(wins, losses) - [[1], [0]], wins + losses, 0.5)
    pvalues = tails.sum(axis=0), (2 * tails[1]).clip(max=1)
    return (wins - losses) / items, errors, pvalues, stats.rankdata(-right.sum(axis=1), "min")


def check_leaderboard(found, expected, resamples):
    if isinstance(found, pf.Comparison):
        ranks = [found.ranks[f"system {number}"].rank for number in range(SYSTEMS)]
        found = [pair.confidence_interval for pair in found], [pair.pvalue for pair in found], ranks
    (ends, pvalues, ranks), (differences, errors, (mid_p, p), exact_ranks) = found, expected
    deviates, noise = (ends - differences[:, None]) / errors[:, None], resamples**-0.5
    np.testing.assert_allclose(deviates - special.ndtri(TAILS), 0, atol=15 * noise + 0.1)
    np.testing.assert_allclose(pvalues, np.clip(pvalues, mid_p, p), rtol=0, atol=4 * noise)
    np.testing.assert_array_equal(ranks, exact_ranks)


def sa_by_hand(truth, estimates):
    n = len(truth)
    guessing = 2 * np.einsum("i,i", np.sort(truth), np.arange(1.0 - n, n, 2)) / n**2
    return 1 - by_hand.errors(truth, estimates).mean() / guessing


def sa_case(name, title, draw):
    def inputs(rng, rows):
        truth = draw(rng, rows)
        return truth, truth + rng.normal(size=rows)

    settings = {"as_cost": True, "yardstick": True, "check": unchecked}
    mae = Peer("scikit-learn's MAE", metrics.mean_absolute_error, must=5, aim=2, **settings)
    peers = mae, Peer(BY_HAND, sa_by_hand, check=unchecked)
    return Case(
        name, title, MILLION, inputs, partial(pf.score, "sa"), sa_by_hand, peers, sorts=True
    )


def sliced_labels(rng, rows):
    return *labels(rng, rows), rng.permutation(rows) % (rows // SLICE_ROWS)


def our_slices(truth, predicted, keys, n_resamples):
    options = {"by": keys, "n_resamples": n_resamples, "rng": 0, "progress": False}
    return pf.bootstrap("f1_macro", truth, predicted, **options)


def slice_tables(truth, predicted, keys):
    cells = (keys * K + truth) * K + predicted
    return np.bincount(cells, minlength=(keys.max() + 1) * K * K).reshape(-1, K * K)


def slices_by_hand(*data, n_resamples, most=None):
    """Every slice's score, and the intervals of the first `most`."""
    rng, tables = np.random.default_rng(1), slice_tables(*data)
    drawn = (rng.multinomial(own.sum(), own / own.sum(), n_resamples) for own in tables[:most])
    return by_hand.f1_of_tables(tables.reshape(-1, K, K)).mean(-1), list(map(f1_ends, drawn))


def fairlearn(truth, predicted, keys, n_resamples):
    frame = import_module("fairlearn.metrics").MetricFrame(
        metrics={"f1": sklearn_f1},
        y_true=truth,
        y_pred=predicted,
        sensitive_features=keys,
        n_boot=n_resamples,
        ci_quantiles=TAILS,
    )
    return frame.by_group["f1"], []


def check_slices(found, expected, resamples):
    if isinstance(found, pf.Slices):
        results = [found[key] for key in range(len(found))]
        found = [result.estimate for result in results], results
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-12)
    for ends, wanted in zip(found[1], expected[1], strict=False):
        # The default method moves the ends a little from the percentiles.
        check_answer(ends, wanted, min(resamples, 500))


CASES = [
    Case(
        "exact_f1_weights",
        "Exact macro-F1 interval with weights",
        MILLION,
        lambda rng, rows: (*labels(rng, rows), rng.lognormal(0, 0.5, rows)),
        f1_with("sample_weight"),
        weighted_f1_interval,
        (our_exact_mae(3, 1.5), Peer(BY_HAND, weighted_f1_by_hand, scaled_from=(4, 24))),
        999,
    ),
    Case(
        "exact_compare_mae",
        "Exact comparison of two MAEs",
        MILLION,
        lambda rng, rows: tuple(rng.normal(size=(3, rows))),
        partial(compare_two, "mae"),
        mae_test_by_theory,
        (
            our_exact_mae(6, 3),
            Peer(BY_HAND, mae_test_by_hand, "the difference only", scaled_from=(4, 24)),
        ),
        999,
        check_test,
    ),
    *(
        Case(
            f"exact_f1_clusters_of_{size}",
            "Exact macro-F1 interval, 5,000 clusters",
            CLUSTERS * size,
            clustered_labels,
            f1_with("cluster"),
            clustered_f1_interval,
            (Peer(BY_HAND, clustered_f1_by_hand, must=3, aim=10),),
            9999,
        )
        for size in (20, 200)
    ),
    Case(
        "exact_100_systems",
        "Exact comparison of 100 systems, with ranks",
        14_000,
        right_answers,
        leaderboard,
        leaderboard_by_theory,
        (Peer(BY_HAND, leaderboard_by_hand, "no intervals for the ranks", must=1, aim=5),),
        9999,
        check_leaderboard,
        unit="items",
    ),
    sa_case("sa_points", "SA of story points", lambda rng, n: rng.choice([1.0, 2, 3, 5, 8, 13], n)),
    sa_case("sa_continuous", "SA of a continuous truth", lambda rng, n: rng.lognormal(size=n)),
    Case(
        "slices",
        "Macro-F1 intervals of slices of 1,000",
        MILLION,
        sliced_labels,
        our_slices,
        partial(slices_by_hand, n_resamples=9999, most=10),
        (
            Peer("fairlearn", fairlearn, must=300, aim=3000, scaled_from=(1, 3)),
            Peer(BY_HAND, slices_by_hand, scaled_from=(20, 220)),
        ),
        9999,
        check_slices,
    ),
]
