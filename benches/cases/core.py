"""Exact intervals and bare scores, beside the fastest packages."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats
from sklearn import metrics

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Case, Peer
from benches.cases import by_hand
from benches.cases.data import NAMES, K, labels, pairs, scores

EXACT = {"exact": True, "method": "percentile", "rng": 0, "progress": False}


def interval(name, title, metric, inputs, expected, *peers, rows=MILLION, **settings):
    ours, settings = partial(pf.bootstrap, metric, **EXACT), {"resamples": 1000, **settings}
    return Case(name, f"Exact {title} interval", rows, inputs, ours, expected, peers, **settings)


def errors(truth, predicted):
    return (by_hand.errors(truth, predicted),)


def mae_interval(truth, predicted):
    return by_hand.mean_interval(by_hand.errors(truth, predicted))


def mdae_interval(truth, predicted):
    """The resampled median's rank is binomial about the middle."""
    shares = by_hand.normal_interval(0.5, 0.25 / len(truth))
    return np.quantile(by_hand.errors(truth, predicted), shares)


def scipy_bootstrap(statistic, **settings):
    def call(*data, n_resamples):
        # Batches that fit the cache show scipy at its fastest.
        batch = max(1, 100_000 // len(data[0]))
        options = {"paired": len(data) > 1, "method": "percentile", "batch": batch, "rng": 1}
        return stats.bootstrap(data, statistic, n_resamples=n_resamples, **options)

    return Peer("scipy", call, **settings)


def rapidstats(method, read=lambda found: found, **settings):
    def call(*data, n_resamples):
        # Version 0.4.2 crashes at 5,000 resamples, so it is never asked for more than 1,000.
        bootstrap = import_module("rapidstats").Bootstrap(iterations=n_resamples, seed=1)
        return read(getattr(bootstrap, method)(*data))[::2]

    return Peer("rapidstats", call, **settings)


# rapidstats has no macro-F1, so it scores the first class against the rest.
binary_f1 = partial(
    rapidstats,
    "confusion_matrix",
    lambda found: found.fbeta,
    work="binary F1",
    prepare=lambda truth, predicted: (truth == 0, predicted == 0),
    expected=lambda *data: np.quantile(by_hand.resampled_f1(*data, 100_000)[:, 0], by_hand.TAILS),
)
sklearn_f1 = partial(metrics.f1_score, average="macro")
our_f1 = partial(pf.f1_score, average="macro")


def correlation(module, name):
    return lambda x, y: getattr(import_module(module), name)(x, y)[0]


def polars_spearman(frame):
    return frame.select(pl.corr("x", "y", method="spearman")).item()


def strings(container, rng, rows):
    # Splitting makes every string an object of its own, as a parser does.
    columns = (",".join(NAMES[code] for code in codes.tolist()) for codes in labels(rng, rows))
    return tuple(container(column.split(",")) for column in columns)


def codes_by_dict(column):
    code = {name: index for index, name in enumerate(NAMES)}
    return np.fromiter(map(code.__getitem__, column), np.intp, len(column))


def codes_by_arrow(column):
    return pc.index_in(column, pa.array(NAMES)).to_numpy()


def string_case(name, title, container, codes):
    def expected(*columns):
        both = pd.factorize(np.concatenate([np.asarray(own, object) for own in columns]))[0]
        return by_hand.macro_f1(*both.reshape(2, -1))

    peers = (
        Peer("scikit-learn", sklearn_f1, must=100, aim=500, numba_must=10),
        Peer(BY_HAND, lambda *columns: by_hand.macro_f1(*map(codes, columns))),
    )
    title, inputs = f"Macro-F1 of strings in {title}", partial(strings, container)
    settings = {"peers": peers, "numba_limits": (None, None)}
    return Case(f"f1_strings_{name}", title, MILLION, inputs, our_f1, expected, **settings)


CASES = [
    interval(
        "f1_interval_large",
        "macro-F1",
        "f1_macro",
        labels,
        by_hand.f1_bootstrap,
        binary_f1(must=10_000, aim=30_000, scaled_from=(10, 60)),
        Peer(BY_HAND, by_hand.f1_bootstrap, must=1.5, aim=6),
        resamples=9999,
        time_first_call=True,
    ),
    interval(
        "f1_interval_small",
        "macro-F1",
        "f1_macro",
        labels,
        by_hand.f1_bootstrap,
        binary_f1(scaled_from=(200, 1000)),
        Peer(BY_HAND, by_hand.f1_bootstrap, must=5, aim=20),
        rows=500,
        resamples=MILLION,
    ),
    interval(
        "mae_interval_large",
        "MAE",
        "mae",
        pairs,
        mae_interval,
        # Not scaled: it keeps every resample (7.5 GB), so its time is not linear in them.
        rapidstats("mean", must=25, aim=60, prepare=errors),
        Peer(BY_HAND, by_hand.mae_bootstrap, scaled_from=(5, 35)),
    ),
    interval(
        "mae_interval_small",
        "MAE",
        "mae",
        pairs,
        by_hand.mae_bootstrap,
        scipy_bootstrap(np.mean, must=12, aim=25, prepare=errors),
        Peer(BY_HAND, by_hand.mae_bootstrap),
        rows=500,
        resamples=MILLION,
    ),
    interval(
        "auc_interval",
        "AUC",
        "roc_auc",
        scores,
        by_hand.auc_interval,
        rapidstats("roc_auc", must=120, aim=300, scaled_from=(4, 24)),
        Peer(BY_HAND, by_hand.auc_bootstrap, scaled_from=(4, 24)),
        sorts=True,
    ),
    interval(
        "spearman_interval",
        "Spearman",
        "spearman",
        pairs,
        by_hand.spearman_interval,
        scipy_bootstrap(
            correlation("scipy.stats", "spearmanr"), must=150, aim=400, scaled_from=(2, 7)
        ),
        Peer(BY_HAND, by_hand.spearman_bootstrap, scaled_from=(2, 12)),
        sorts=True,
    ),
    interval(
        "mdae_interval",
        "MdAE",
        "mdae",
        pairs,
        mdae_interval,
        scipy_bootstrap(np.median, must=2500, aim=10_000, scaled_from=(4, 24), prepare=errors),
        Peer(BY_HAND, by_hand.mdae_bootstrap),
        sorts=True,
    ),
    Case(
        "confusion_matrix",
        "Confusion matrix of int64 labels",
        MILLION,
        labels,
        pf.confusion_matrix,
        metrics.confusion_matrix,
        (Peer(BY_HAND, lambda y, p: np.bincount(y * K + p).reshape(K, K), must=2, aim=6),),
    ),
    string_case("object", "an object array", partial(np.array, dtype=object), codes_by_dict),
    string_case("list", "a list", list, codes_by_dict),
    string_case("arrow", "Arrow", pa.array, codes_by_arrow),
    Case(
        "f1_call_overhead",
        "Macro-F1, the call's overhead",
        200,
        labels,
        our_f1,
        sklearn_f1,
        (Peer("scikit-learn", sklearn_f1, must=20, aim=100), Peer(BY_HAND, by_hand.macro_f1)),
    ),
    Case(
        "auc_value",
        "AUC",
        MILLION,
        scores,
        pf.roc_auc_score,
        metrics.roc_auc_score,
        (
            Peer("scors", lambda *data: import_module("scors").roc_auc(*data), must=4, aim=12),
            Peer(
                "rapidstats",
                lambda *data: import_module("rapidstats.metrics").roc_auc(*data),
                must=4,
                aim=12,
            ),
            Peer(BY_HAND, by_hand.auc),
        ),
        sorts=True,
    ),
    Case(
        "spearman_value",
        "Spearman",
        MILLION,
        pairs,
        correlation("puma_fast", "spearmanr"),
        correlation("scipy.stats", "spearmanr"),
        (
            Peer(
                "polars",
                polars_spearman,
                must=4,
                aim=12,
                prepare=lambda x, y: (pl.DataFrame({"x": x, "y": y}),),
            ),
            Peer("hyper-corr", correlation("hyper_corr", "spearmanr"), must=4, aim=12),
            Peer(BY_HAND, by_hand.spearman),
        ),
        sorts=True,
    ),
    Case(
        "kendall_value",
        "Kendall",
        MILLION,
        pairs,
        correlation("puma_fast", "kendalltau"),
        correlation("scipy.stats", "kendalltau"),
        (
            Peer("scipy", correlation("scipy.stats", "kendalltau"), must=6, aim=15),
            Peer("hyper-corr", correlation("hyper_corr", "kendalltau"), must=6, aim=15),
        ),
        sorts=True,
        time_first_call=True,
    ),
]
