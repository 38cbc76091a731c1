"""What a competent user would write in NumPy. It is a peer, and often gives the expected answer.

It checks no input, and is free to know that the labels are 0 to K - 1 and that scores do not tie.
"""

from functools import partial

import numpy as np

from benches.case import Z95
from benches.cases.data import K

TAILS = [0.025, 0.975]
# Waking BLAS's threads for one inner product can cost more than they save.
_dot = partial(np.einsum, "i,i")

# Scores


def errors(truth, predicted):
    gaps = truth - predicted
    return np.abs(gaps, out=gaps)


def table(truth, predicted, weights=None):
    return np.bincount(truth * K + predicted, weights, K * K).reshape(K, K)


def f1_of_tables(tables):
    return 2 * np.einsum("...ii->...i", tables) / (tables.sum(-1) + tables.sum(-2))


def macro_f1(truth, predicted, weights=None):
    return f1_of_tables(table(truth, predicted, weights)).mean()


def sorted_classes(truth, score):
    return np.sort(score.compress(truth)), np.sort(score.compress(~truth))


def auc(truth, score):
    positive, negative = sorted_classes(truth, score)
    return negative.searchsorted(positive).mean() / len(negative)


def average_precision(truth, score):
    positive, negative = sorted_classes(truth, score)
    hits = np.arange(len(positive), 0, -1)
    return np.mean(hits / (hits + len(negative) - negative.searchsorted(positive)))


def calibration(truth, score):
    """Each of ten bins' frequency, mean probability and rows."""
    bins = (10 * score).astype(np.intp)
    sizes = np.bincount(bins)
    return np.bincount(bins, truth) / sizes, np.bincount(bins, score) / sizes, sizes


def ece(truth, score):
    return np.abs(np.bincount((10 * score).astype(np.intp), truth - score)).sum() / len(score)


def ranks(order):
    places = np.empty(len(order))
    places[order] = np.arange(len(order))
    return places


def spearman(x, y):
    gaps, n = ranks(x.argsort()) - ranks(y.argsort()), len(x)
    return 1 - 6 * _dot(gaps, gaps) / (n * (n**2 - 1))


# Intervals by formula, which hold on so many rows


def normal_interval(estimate, variance):
    return estimate + Z95 * np.sqrt(variance) * np.array([-1, 1])


def mean_interval(values):
    return normal_interval(values.mean(), values.var() / len(values))


def auc_interval(truth, score):
    """DeLong's."""
    positive, negative = sorted_classes(truth, score)
    beaten = negative.searchsorted(positive)
    beating = np.bincount(beaten, minlength=len(negative))[: len(negative)].cumsum()
    wins, losses = beaten / len(negative), beating / len(positive)
    return normal_interval(wins.mean(), wins.var() / len(wins) + losses.var() / len(losses))


def auc_influence(truth, score):
    """The AUC, and each row's first-order share in its error."""
    order = score.argsort()
    positive = truth[order]
    positives, negatives = positive.cumsum(), (~positive).cumsum()
    m, n = positives[-1], negatives[-1]
    area, influence = negatives.compress(positive).mean() / n, np.empty(len(order))
    influence[order] = np.where(
        positive, (negatives / n - area) / m, (1 - positives / m - area) / n
    )
    return area, influence


def spearman_interval(x, y):
    """From the influence function."""
    n, orders = len(x), (x.argsort(), y.argsort())
    rank_x, rank_y = map(ranks, orders)
    influence = rank_x * rank_y
    rho = (influence.mean() - (n - 1) ** 2 / 4) * 12 / (n**2 - 1)
    for order, other in zip(orders, (rank_y, rank_x), strict=True):
        influence[order] -= other[order].cumsum()
    return normal_interval(rho, (12 * influence / n**2).var() / n)


# Resampling


def resampled_f1(truth, predicted, n_resamples):
    shares = table(truth, predicted).ravel() / len(truth)
    tables = np.random.default_rng(1).multinomial(len(truth), shares, n_resamples)
    return f1_of_tables(tables.reshape(-1, K, K))


def f1_bootstrap(truth, predicted, n_resamples=100_000):
    return np.quantile(resampled_f1(truth, predicted, n_resamples).mean(-1), TAILS)


def resampled_means(values, n_resamples):
    """In batches that fit the cache."""
    rng, n = np.random.default_rng(1), len(values)
    batch = max(1, 50_000 // n)
    sizes = (min(batch, n_resamples - start) for start in range(0, n_resamples, batch))
    return np.concatenate([values.take(rng.integers(n, size=(k, n))).mean(1) for k in sizes])


def mae_bootstrap(truth, predicted, n_resamples=100_000):
    return np.quantile(resampled_means(errors(truth, predicted), n_resamples), TAILS)


def mdae_bootstrap(truth, predicted, n_resamples):
    """A resample's median is a row whose place in the sorted data is a Beta variate."""
    ordered, n = np.sort(errors(truth, predicted)), len(truth)
    places = n * np.random.default_rng(1).beta((n + 1) / 2, (n + 1) / 2, n_resamples)
    return np.quantile(ordered[places.astype(np.intp)], TAILS)


def counts(units, n_resamples):
    """How often each resample draws each unit. This is several times faster than `multinomial`."""
    rng = np.random.default_rng(1)
    for _ in range(n_resamples):
        yield np.bincount(rng.integers(units, size=units), minlength=units)


def auc_bootstrap(truth, score, n_resamples):
    """One sort, and then a running sum for each resample."""
    positive, negative = sorted_classes(truth, score)
    beaten, below, areas = negative.searchsorted(positive), np.zeros(len(negative) + 1, int), []
    for drawn in counts(len(truth), n_resamples):
        own = drawn[: len(positive)]
        np.cumsum(drawn[len(positive) :], out=below[1:])
        areas.append(own @ below.take(beaten) / (own.sum() * below[-1]))
    return np.quantile(areas, TAILS)


def spearman_bootstrap(x, y, n_resamples):
    """The rows are sorted once, and a resample's ranks are running sums of its counts."""
    n, order, rhos = len(x), y[x.argsort()].argsort(), []
    for drawn in counts(n, n_resamples):
        by_y = drawn.take(order)
        rank_x, rank_y = (2.0 * own.cumsum() - (own + n) for own in (drawn, by_y))
        rank_x = rank_x.take(order)
        weighted = by_y * rank_x
        spread = _dot(weighted, rank_x) * _dot(by_y * rank_y, rank_y)
        rhos.append(_dot(weighted, rank_y) / np.sqrt(spread))
    return np.quantile(rhos, TAILS)


def resampled_totals(matrix, n_resamples):
    """Counts times a matrix with a row for each unit."""
    drawn, totals = counts(len(matrix), n_resamples), []
    batch = np.empty((128, len(matrix)), matrix.dtype)
    for start in range(0, n_resamples, len(batch)):
        some = batch[: n_resamples - start]
        for row in some:
            row[:] = next(drawn)
        totals.append(some @ matrix)
    return np.concatenate(totals)


def swapped_totals(matrix, n_resamples):
    """The totals over a random half of the units, for a permutation test."""
    rng, units, totals = np.random.default_rng(2), len(matrix), []
    batch = max(1, min(1000, 2_000_000 // units))
    for start in range(0, n_resamples, batch):
        shape = min(batch, n_resamples - start), units // 8 + 1
        coins = np.unpackbits(rng.integers(256, size=shape, dtype=np.uint8), axis=1, count=units)
        totals.append(coins.astype(matrix.dtype) @ matrix)
    return np.concatenate(totals)
