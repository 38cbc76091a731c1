"""Slow, obvious metrics on plain arrays, and data to run them on."""

import numpy as np
from scipy import stats


def f1_macro(y, p):
    return np.mean(
        [2 * ((y == k) & (p == k)).sum() / ((y == k).sum() + (p == k).sum()) for k in set(y)]
    )


def roc_auc(y, s):
    y = y.astype(bool)
    return (np.sign(s[y][:, None] - s[~y]).mean() + 1) / 2


def average_precision(y, s):
    return np.mean([y[s >= score].mean() for score in s[y]])


METRICS = {
    "f1_macro": f1_macro,
    "accuracy": lambda y, p: (y == p).mean(),
    "mae": lambda y, p: np.abs(y - p).mean(),
    "rmse": lambda y, p: np.sqrt(((y - p) ** 2).mean()),
    "mdae": lambda y, p: np.median(np.abs(y - p)),
    "sa": lambda y, p: 1 - np.abs(y - p).mean() / np.abs(y[:, None] - y).mean(),
    "spearman": lambda y, p: np.corrcoef(stats.rankdata(y), stats.rankdata(p))[0, 1],
    "kendall": lambda y, p: stats.kendalltau(y, p).statistic,
    "roc_auc": roc_auc,
    "average_precision": average_precision,
}


def data(metric, n, seed=0, ties=False):
    """Synthetic truth, and two systems' answers, of the kind that the metric takes."""
    rng = np.random.default_rng(seed)
    if metric in ("f1_macro", "accuracy"):
        y = rng.integers(3, size=n)
        return y, *(np.where(rng.random(n) < q, y, rng.integers(4, size=n)) for q in (0.7, 0.6))
    y = rng.random(n) < 0.4 if metric in ("roc_auc", "average_precision") else rng.lognormal(size=n)
    shared = rng.normal(size=n)
    columns = y, y + shared + 0.5 * rng.normal(size=n), y + shared + 0.7 * rng.normal(size=n)
    return tuple(c if c.dtype == bool or not ties else np.rint(c) for c in columns)
